"""Arrays and data frames as the tables that Rust takes."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Table = tuple[list[str], list[Array], list[list[str]]]
Data = Table | str | os.PathLike[str]


def floats(values: Any) -> Array:
    if np.iscomplexobj(values):
        raise ValueError("complex numbers cannot be learned from")
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def _is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def _numbers(values: NDArray[Any]) -> tuple[Array, list[str]]:
    """A column's numbers, or the index of each of its texts and those texts."""
    try:
        if values.dtype.kind not in "mM":
            return floats(values), []
    except (TypeError, ValueError):
        pass
    labels: dict[str, int] = {}
    texts = ("" if value is None or str(value) in ("<NA>", "NaT", "nan") else str(value) for value in values)
    codes = np.array([labels.setdefault(text, len(labels)) if text else np.nan for text in texts], np.float64)
    try:
        return np.append([float(label) for label in labels], np.nan)[
            np.nan_to_num(codes, nan=-1).astype(int)
        ], []
    except ValueError:
        return codes, list(labels)


def _parts(data: Any, name: str | None) -> Iterator[tuple[list[str], Array, list[list[str]]]]:
    """Blocks of columns. An array's are named `name.0`, `name.1`…, or by their places without a name."""
    if isinstance(data, Mapping):
        for key, values in data.items():
            yield from _parts(np.asarray(values), str(key))
    elif _is_frame(data):
        for place, column in enumerate(data.columns):
            series = data.iloc[:, place] if hasattr(data, "iloc") else data[column]
            yield from _parts(np.asarray(series), str(column))
    elif (array := np.asarray(data)).ndim == 1:
        numbers, labels = _numbers(array)
        yield [name or "0"], numbers[:, None], [labels]
    elif array.ndim == 2:
        names = [f"{name}.{place}" if name else str(place) for place in range(array.shape[1])]
        if array.dtype.kind in "fiub":
            yield names, floats(array), [[] for _ in names]
        else:
            yield from _parts(dict(zip(names, array.T, strict=True)), None)
    else:
        raise ValueError(f"{name or 'the data'} has the shape {array.shape}, not rows and columns")


def table(data: Any, y: Any = None) -> tuple[Data, list[str]]:
    """The data with `y` beside it, and the names of `y`'s columns."""
    if isinstance(data, str | os.PathLike):
        if y is not None:
            raise ValueError("with a path, name the target's column, as in target='y'")
        return data, []
    parts = list(_parts(data, None))
    targets = [] if y is None else list(_parts(y, str(getattr(y, "name", None) or "y")))
    names = [name for own, _, _ in parts for name in own]
    if len(lengths := {len(block) for _, block, _ in parts + targets}) > 1:
        raise ValueError(f"the columns have different lengths: {sorted(lengths)}")
    target_names = [name for own, _, _ in targets for name in own]
    if both := set(names) & set(target_names):
        raise ValueError(f"{sorted(both)} is among both the features and the targets")
    blocks = [block for _, block, _ in parts + targets]
    return (
        names + target_names,
        blocks,
        [own for *_, labels in parts + targets for own in labels],
    ), target_names


def columns(found: list[tuple[str, Array, list[str]]]) -> dict[str, NDArray[Any]]:
    """The columns that Rust gave, with texts in place of their indices."""
    return {
        name: np.array([*texts, None], object)[np.nan_to_num(values, nan=-1).astype(int)] if texts else values
        for name, values, texts in found
    }
