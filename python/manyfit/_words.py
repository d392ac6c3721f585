"""Keyword arguments as the command's words, so that Rust alone knows what they mean."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _core

Adapter = int | str | Iterable[int] | None
SETTINGS = frozenset(_core.setting_names())


def listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def axis(name: str, values: Any) -> str:
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return f"{name}={_core.join(values.astype(np.float64).ravel())}"
    if name == "hidden":
        # A tuple is one network's layers.
        networks = [values] if isinstance(values, tuple) else listed(values)
        values = ["x".join(map(str, listed(layers))) for layers in networks]
    return f"{name}={','.join(map(str, listed(values)))}"


def axes(settings: Mapping[str, Any]) -> list[str]:
    return [axis(name, values) for name, values in settings.items()]


def adapters(adapter: Adapter) -> str | None:
    return None if adapter is None else ",".join(map(str, listed(adapter)))


def row_range(rows: range | slice | tuple[int, int]) -> tuple[int, int]:
    start, stop = rows if isinstance(rows, tuple) else (rows.start, rows.stop)
    if getattr(rows, "step", None) not in (None, 1):
        raise ValueError("rows must be consecutive")
    return start or 0, 2**64 - 1 if stop is None else stop


def _lags(lags: Any) -> str:
    own = listed(lags)
    if len(own) > 2 and own != list(range(own[0], own[-1] + 1)):
        raise ValueError(f"lags must be consecutive, not {own}")
    return "-".join(map(str, own if len(own) <= 2 else [own[0], own[-1]]))


def words(command: str, options: Mapping[str, Any]) -> list[str]:
    """`seed` is the flag if it is one number, and the setting if it is several."""
    found = [command, "DATA"]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if name in SETTINGS and not (name == "seed" and isinstance(value, int | np.integer)):
            found += ["-p", axis(name, value)]
        elif name in ("intercept", "bootstrap", "header") and not value:
            found.append(f"--no-{name}")
        elif isinstance(value, bool):
            found += [flag] if value and name not in ("intercept", "bootstrap") else []
        elif name == "rows" and not isinstance(value, str):
            found.append("--rows={}:{}".format(*row_range(value)))
        elif name == "lags" and isinstance(value, Mapping):
            found += [f"--lags={column}={_lags(lags)}" for column, lags in value.items()]
        else:
            found += [f"{flag}={one}" for one in listed(value)]
    return found
