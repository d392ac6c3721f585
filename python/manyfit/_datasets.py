"""Minari's datasets, h5py's files and vectorised environments' arrays, as their files are read."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

# As in Rust's `array_shapes`.
STATE_KEYS = {"observations", "observation", "obs", "states", "state"}
_VECTOR_KEYS = {"observations", "next_observations", "actions"}
_STEP_KEYS = ("actions", "rewards", "terminations", "truncations")


def environments(data: Any) -> int | None:
    """Their number, if the states are an array of steps × environments × values."""
    keys = STATE_KEYS.intersection(data) if isinstance(data, Mapping) else ()
    shapes: list[Any] = [getattr(data[key], "shape", None) or () for key in keys]
    return next((shape[1] for shape in shapes if len(shape) == 3), None)


def as_columns(data: Any) -> Any:
    """A path or a mapping of plain columns for any of those; anything else as it is."""
    if hasattr(data, "iterate_episodes"):
        return _end_to_end(data.iterate_episodes())
    if isinstance(data, list | tuple) and data and _field(data[0], "observations") is not None:
        return _end_to_end(data)
    if not isinstance(data, Mapping) or not STATE_KEYS.intersection(data) and "episode_0" not in data:
        return data
    if hasattr(data, "filename") and hasattr(data, "flush") and os.path.isfile(data.filename):
        data.flush()
        return data.filename
    # D4RL keeps the weights of the policy under `metadata`.
    arrays = {
        key: _vectors(values) if key in _VECTOR_KEYS and isinstance(values, Mapping) else values
        for key, values in data.items()
        if str(key).split("/")[0] != "metadata" or "observations" not in data
    }
    count = environments(data)
    if count is None:
        return arrays
    steps = max(len(values) for values in arrays.values())
    return {key: _interleaved(key, np.asarray(values), steps, count) for key, values in arrays.items()}


def _interleaved(key: str, array: NDArray[Any], steps: int, count: int) -> NDArray[Any]:
    """An array that is a step short gets a missing last step."""
    if array.shape[:2] == (steps - 1, count):
        array = np.concatenate([array, np.full((1, *array.shape[1:]), np.nan)])
    if array.shape[:2] != (steps, count):
        raise ValueError(f"{key} has the shape {array.shape}, not {steps} steps × {count} environments")
    return array.reshape(steps * count, *array.shape[2:])


def _field(episode: Any, key: str) -> Any:
    return episode.get(key) if isinstance(episode, Mapping) else getattr(episode, key, None)


def _vectors(values: Any) -> NDArray[Any]:
    """The parts of a `Dict` or `Tuple` space side by side, in the order of their keys."""
    if isinstance(values, Mapping):
        values = tuple(values[key] for key in sorted(values))
    return (
        np.column_stack([_vectors(part) for part in values])
        if isinstance(values, tuple)
        else np.asarray(values)
    )


def _end_to_end(episodes: Iterable[Any]) -> dict[str, NDArray[Any]]:
    """Episodes in which N + 1 observations go with N actions, with D4RL's `next_observations`."""
    parts: dict[str, list[NDArray[Any]]] = {}
    for number, episode in enumerate(episodes):
        states = _vectors(_field(episode, "observations"))
        steps = {key: _vectors(values) for key in _STEP_KEYS if (values := _field(episode, key)) is not None}
        for key, values in {"observations": states[:-1], "next_observations": states[1:], **steps}.items():
            if len(values) != len(states) - 1:
                raise ValueError(
                    f"episode {number} has {len(states)} observations and {len(values)} {key}; "
                    "N + 1 observations go with N of all else"
                )
            parts.setdefault(key, []).append(values)
    return {key: np.concatenate(arrays) for key, arrays in parts.items()}
