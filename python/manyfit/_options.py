"""Keyword arguments as the typed options and settings of a specification."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from numbers import Integral, Real
from typing import Any

import numpy as np

from . import _core
from ._tables import Array

Adapter = int | str | Iterable[int] | None
Path = str | os.PathLike[str]
# A switch, a number, text, a column's first and last lag, or a range of rows.
OptionValue = bool | float | str | tuple[str, int, int] | tuple[int, int]

SETTINGS = frozenset(_core.setting_names())
# Options that are settings when they have several values.
TERMS = ("poly", "fourier", "length_scale")


@dataclass
class Execution:
    """How a run is carried out. None of it changes a result."""

    out: Path | None = None
    overwrite: bool = False
    adapter: str | None = None
    second_pass: bool = True
    save_every: float = 60.0
    predictions: Path | None = None


@dataclass
class Keywords:
    """What defines a run, apart from its input."""

    is_ensemble: bool
    options: list[tuple[str, list[OptionValue]]] = field(default_factory=list)
    settings: list[tuple[str, Array | str | list[str]]] = field(default_factory=list)

    @classmethod
    def of(cls, keywords: Mapping[str, Any], *, is_ensemble: bool = False) -> "Keywords":
        """A keyword that is None is not given. One `seed` is the run's, and several are a setting."""
        found = cls(is_ensemble)
        for name, value in keywords.items():
            if value is None:
                continue
            if _is_setting(name, value):
                found.settings.append((name, _setting_values(name, value)))
            elif name == "lags" and isinstance(value, Mapping):
                swept = {column: sets for column, sets in value.items() if _has_sets(sets)}
                found.settings += [
                    (f"lags:{column}", _lag_sets(str(column), sets)) for column, sets in swept.items()
                ]
                fixed = [(str(column), lags) for column, lags in value.items() if column not in swept]
                found.options.append(
                    (name, [run for column, lags in fixed for run in _lag_ranges(column, lags)])
                )
            elif name.startswith("no_") and isinstance(value, bool):
                found.options.append((name.removeprefix("no_"), [False] if value else []))
            else:
                found.options.append((name, _option_values(name, value)))
        return found


def _is_setting(name: str, value: Any) -> bool:
    if name in TERMS:
        return isinstance(value, Iterable)
    return (
        name.startswith("lags:") or name in SETTINGS and not (name == "seed" and isinstance(value, Integral))
    )


def adapters(adapter: Adapter) -> str | None:
    return None if adapter is None else ",".join(map(str, _listed(adapter)))


def _listed(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return list(values.ravel().tolist())
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def _setting_values(name: str, values: Any) -> Array | str | list[str]:
    if isinstance(values, str):
        return values
    if name == "hidden":
        return _networks(values)
    if not isinstance(values, np.ndarray):
        values = _listed(values)
    array = np.asarray(values)
    if array.dtype.kind in "fiu":
        return np.ascontiguousarray(array, np.float64).ravel()
    return [str(value) for value in _listed(values)]


def _networks(values: Any) -> list[str]:
    """A tuple of sizes is one network's layers, and a list has several networks."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    networks = _listed(values)
    if all(isinstance(size, Integral) for size in networks):
        if len(networks) > 1 and not isinstance(values, tuple):
            raise ValueError(
                f"hidden={networks} is ambiguous: write hidden={tuple(networks)} for one network with "
                f"these layers, or hidden={[(size,) for size in networks]} for several with one layer each"
            )
        networks = [networks]
    return ["x".join(map(str, _listed(layers))) for layers in networks]


def _option_values(name: str, value: Any) -> list[OptionValue]:
    if name == "rows" and isinstance(value, range | slice | tuple):
        return [_row_range(value)]
    return [_plain(item) for item in _listed(value)]


def _plain(value: Any) -> bool | float | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    # A label or a column's name keeps every digit.
    if isinstance(value, Real) and abs(float(value)) < 2**53:
        return float(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _row_range(rows: range | slice | tuple[int, int]) -> tuple[int, int]:
    start, stop = rows if isinstance(rows, tuple) else (rows.start, rows.stop)
    if getattr(rows, "step", None) not in (None, 1) or (start or 0) < 0 or (stop or 0) < 0:
        raise ValueError(f"rows= takes consecutive rows, counted from 0, not {rows}")
    return start or 0, 2**64 - 1 if stop is None else stop


def _has_sets(lags: Any) -> bool:
    """Whether a column's lags are a list of sets to sweep, such as ["1", "1-2"] or [(1, 2), (1, 3)]."""
    return isinstance(lags, list) and any(isinstance(item, Iterable) for item in lags)


def _lag_sets(column: str, sets: list[Any]) -> list[str]:
    def spelt(lags: Any) -> str:
        if isinstance(lags, str):
            return lags
        runs = [run[1:] for run in _lag_ranges(column, lags) if isinstance(run, tuple)]
        return "+".join("-".join(map(str, sorted(set(run)))) for run in runs)

    return [spelt(lags) for lags in sets]


def _lag_ranges(column: str, lags: Any) -> list[OptionValue]:
    """A pair is a first and a last lag. Any other collection lists the lags themselves."""
    if isinstance(lags, str):
        return [f"{column}={lags}"]
    each = sorted(lags) if isinstance(lags, set | frozenset) else _listed(lags)
    if not each or not all(isinstance(lag, Integral) and int(lag) >= 0 for lag in each):
        raise ValueError(f"the lags of {column!r} must be whole numbers from 0, not {lags!r}")
    each = [int(lag) for lag in each]
    if len(each) == 2 and isinstance(lags, tuple):
        return [(column, each[0], each[1])]
    if len(each) == 2 and each[1] > each[0] + 1 and not isinstance(lags, set | frozenset | range):
        first, last = each
        raise ValueError(
            f"lags={{{column!r}: {each}}} is ambiguous: write ({first}, {last}) for every lag "
            f"from {first} to {last}, or {{{first}, {last}}} for those two alone"
        )
    runs = [[lag for _, lag in run] for _, run in groupby(enumerate(each), lambda pair: pair[1] - pair[0])]
    return [(column, run[0], run[-1]) for run in runs]
