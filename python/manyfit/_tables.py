"""Arrays and data frames as the tables that Rust takes. A frame gives what its Parquet file gives."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._datasets import STATE_KEYS, as_columns

Array = NDArray[np.float64]
Path = str | os.PathLike[str]
Table = tuple[list[str], list[Array], list[list[str]], dict[int, int | None]]
Data = Table | Path | list[Path]

# Rust's `Frame::INDEX_PREFIX`.
_INDEX_PREFIX = "__index__:"
# With `STATE_KEYS`, the keys that show N + 1 states with N actions between them, as in an `.npz`.
_ACTION_KEYS = {"actions", "action", "acts", "act", "u"}


@dataclass
class _Block:
    """Columns side by side. One that has labels holds their indices."""

    names: list[str]
    values: Array
    labels: list[list[str]]
    # A column of dates holds seconds since 1970. With a zone they are in UTC, and it has an offset.
    is_dates: bool = False
    utc_offset: int | None = None


def floats(values: Any) -> Array:
    """Contiguous, aligned doubles, with NaN for each masked cell."""
    if np.iscomplexobj(values):
        raise ValueError("complex numbers cannot be learned from")
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def _is_null(cell: Any) -> bool:
    """None, NaN, NaT or pandas' NA. The last cannot be compared, and the others differ from themselves."""
    if cell is None or type(cell).__name__ == "NAType":
        return True
    return not isinstance(cell, np.ndarray) and bool(cell != cell)  # noqa: PLR0124


def _text(cell: Any) -> str:
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _labelled(texts: list[str], untyped: bool) -> tuple[Array, list[str]]:
    """The index of each text, and the distinct texts. Rust reads `untyped` ones as a CSV's cells."""
    indices = {"": 0} if untyped else {}
    values = [indices.setdefault(text, len(indices)) if text else np.nan for text in texts]
    return np.array(values, np.float64), list(indices)


def _encode(column: NDArray[Any], untyped: bool) -> tuple[Array, list[str]]:
    """A column's numbers, or the index of each of its labels and those labels."""
    kind = column.dtype.kind
    if kind in "fiubc":
        return floats(column), []
    masked = np.ma.getmaskarray(column)
    column = np.ma.getdata(column)
    if kind == "m":
        return np.where(masked | np.isnat(column), np.nan, column.astype(np.int64)), []
    if not masked.any() and set(map(type, texts := column.tolist())) == {str}:
        return _labelled(texts, untyped)
    cells = [
        None if hidden or _is_null(cell) else cell
        for cell, hidden in zip(column.tolist(), masked, strict=True)
    ]
    are_numbers = {
        issubclass(cell_type, Real | Decimal | np.bool_) for cell_type in set(map(type, cells)) - {type(None)}
    }
    if False not in are_numbers:
        return np.array([np.nan if cell is None else float(cell) for cell in cells], np.float64), []
    return _labelled(["" if cell is None else _text(cell) for cell in cells], untyped or True in are_numbers)


def _seconds(dates: NDArray[Any]) -> Array:
    """Since 1970. Whole seconds are split off first, since a double cannot count nanoseconds exactly."""
    masked, dates = np.ma.getmaskarray(dates), np.ma.getdata(dates)
    unit, _ = np.datetime_data(dates.dtype)
    # NumPy cannot convert its finest units to seconds.
    dates = dates.astype("datetime64[ns]") if unit in ("ps", "fs", "as") else dates
    whole = dates.astype("datetime64[s]")
    seconds = whole.astype(np.int64) + (dates - whole) / np.timedelta64(1, "s")
    return np.where(masked | np.isnat(dates), np.nan, seconds)


def _utc_offset(column: Any, seconds: Array) -> int | None:
    """The offset at the earliest time of a pandas, Polars or Arrow column, if it has a zone."""
    dtype = getattr(column, "dtype", getattr(column, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if not (getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)) or np.isnan(seconds).all():
        return None
    earliest = getattr(column, "iloc", column)[int(np.nanargmin(seconds))]
    earliest = earliest.as_py() if hasattr(earliest, "as_py") else earliest
    return int(earliest.utcoffset().total_seconds())


def _as_array(values: Any) -> NDArray[Any]:
    """Asked plainly, NumPy would drop a mask, and turn a list of numbers and words into words alone."""
    if getattr(getattr(values, "dtype", None), "tz", None):
        # Times with a zone would become objects.
        return np.asarray(values, f"datetime64[{values.dtype.unit}]")
    array = np.asanyarray(values) if np.ma.isMaskedArray(values) else np.asarray(values)
    return np.array(values, object) if array.dtype.kind == "U" and isinstance(values, list | tuple) else array


def _index_blocks(index: Any, taken: set[str]) -> Iterator[_Block]:
    """The levels of a pandas index, apart from unnamed whole numbers, which say nothing."""
    for place, name in enumerate(index.names):
        level = index.get_level_values(place)
        if str(name) not in taken and (name is not None or level.dtype.kind not in "iu"):
            name = f"__index_level_{place}__" if name is None else name
            yield from _blocks(level, f"{_INDEX_PREFIX}{name}")


def _blocks(data: Any, name: str | None = None, untyped: bool = False) -> Iterator[_Block]:
    """An array's columns are named `name.0`, `name.1`…, or by their places if it has no name."""
    prefix = f"{name}." if name else ""
    if isinstance(data, Mapping):
        for key, values in data.items():
            yield from _blocks(values, f"{prefix}{key}")
    elif hasattr(data, "columns"):
        for place, column in enumerate(getattr(data, "column_names", data.columns)):
            yield from _blocks(data.iloc[:, place] if hasattr(data, "iloc") else data[column], str(column))
    elif (array := _as_array(data)).dtype.names:
        yield from _blocks({field: array[field] for field in array.dtype.names}, name)
    elif array.ndim == 1 and array.dtype.kind == "M":
        seconds = _seconds(array)
        yield _Block([name or "0"], seconds[:, None], [[]], True, _utc_offset(data, seconds))
    elif array.ndim == 1:
        values, labels = _encode(array, untyped)
        yield _Block([name or "0"], values[:, None], [labels])
    elif array.ndim == 2 and array.dtype.kind in "fiubc":
        names = [f"{prefix}{place}" for place in range(array.shape[1])]
        yield _Block(names, floats(array), [[] for _ in names])
    elif array.ndim == 2:
        # NumPy stores a table of numbers and words as strings alone.
        for place, column in enumerate(array.T):
            yield from _blocks(column, f"{prefix}{place}", untyped=array.dtype.kind in "SU")
    else:
        raise ValueError(f"{name or 'the data'} has the shape {array.shape}, not rows and columns")


def _pad_trajectory(blocks: list[_Block]) -> list[_Block]:
    """With N + 1 states and N actions, gives the last state a missing action, reward and so on."""
    rows = max((len(block.values) for block in blocks), default=0)

    def has(keys: set[str], length: int) -> bool:
        return any(
            len(block.values) == length and block.names[0].split(".")[0] in keys
            for block in blocks
            if block.names
        )

    def padded(block: _Block) -> _Block:
        return replace(block, values=np.pad(block.values, ((0, 1), (0, 0)), constant_values=np.nan))

    if not (has(STATE_KEYS, rows) or has(_ACTION_KEYS, rows - 1)):
        return blocks
    return [padded(block) if len(block.values) == rows - 1 else block for block in blocks]


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _rows_as_columns(data: Any) -> Any:
    """One row as a dict, or a list of such rows, becomes a mapping of columns. Other data stay as they are."""
    if isinstance(data, dict) and data and all(map(_is_cell, data.values())):
        data = [data]
    if (
        isinstance(data, list)
        and data
        and all(isinstance(row, Mapping) for row in data)
        and all(map(_is_cell, data[0].values()))
    ):
        names = dict.fromkeys(name for row in data for name in row)
        return {name: [row.get(name) for row in data] for name in names}
    return data


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def table(data: Any, y: Any = None) -> tuple[Data, list[str]]:
    """The data with `y` beside it, and the names of `y`'s columns."""
    data = as_columns(_rows_as_columns(data))
    are_paths = isinstance(data, list | tuple) and len(data) > 0 and all(map(is_path, data))
    if is_path(data) or are_paths:
        if y is not None:
            raise ValueError("with a path, name the target's column, as in target='y'")
        return list(data) if are_paths else data, []
    blocks = _pad_trajectory(list(_blocks(data)))
    targets = [] if y is None else list(_blocks(y, str(getattr(y, "name", None) or "y")))
    feature_names = {name for block in blocks for name in block.names}
    target_names = [name for block in targets for name in block.names]
    if both := feature_names.intersection(target_names):
        raise ValueError(f"{sorted(both)} is among both the features and the targets")
    blocks += targets
    if hasattr(data, "iloc"):
        blocks += _index_blocks(data.index, feature_names.union(target_names))
    if len(lengths := {len(block.values) for block in blocks}) > 1:
        raise ValueError(f"the columns have different lengths: {sorted(lengths)}")
    names = [name for block in blocks for name in block.names]
    labels = [column_labels for block in blocks for column_labels in block.labels]
    owners = [block for block in blocks for _ in block.names]
    dates = {place: block.utc_offset for place, block in enumerate(owners) if block.is_dates}
    return (names, [floats(block.values) for block in blocks], labels, dates), target_names


def columns(found: list[tuple[str, Array, list[str]]]) -> dict[str, NDArray[Any]]:
    """The columns that Rust gave, with texts in place of their indices."""
    return {
        name: np.array([*texts, None], object)[np.nan_to_num(values, nan=-1).astype(int)] if texts else values
        for name, values, texts in found
    }
