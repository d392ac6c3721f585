"""Shards on a Dask cluster. Dask schedules them, and runs them again if a worker dies."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import _core
from ._options import Execution, Keywords
from ._tables import Data, floats


def _aligned(keywords: Keywords, data: Data) -> tuple[Keywords, Data]:
    """Arrays come off the network unaligned."""
    settings = [
        (name, values if isinstance(values, str | list) else floats(values))
        for name, values in keywords.settings
    ]
    if isinstance(data, tuple):
        data = (data[0], [floats(block) for block in data[1]], *data[2:])
    return replace(keywords, settings=settings), data


def _count_learners(job: dict[str, Any]) -> int:
    return _core.count_learners(*_aligned(job["keywords"], job["data"]))


def _run_shard(shard: str, job: dict[str, Any]) -> dict[str, bytes]:
    """Workers need share no disk with the client, so a shard's checkpoints come back as bytes."""
    keywords, data = _aligned(job["keywords"], job["data"])
    keywords = replace(keywords, options=[*keywords.options, ("shard", [shard])])
    with tempfile.TemporaryDirectory() as folder:
        _core.Run.start(keywords, data, replace(job["execution"], out=folder, second_pass=False))
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.bin")}


class _Parcel:
    """Dask would look into a list, a tuple or a dict for keys of its own."""

    def __init__(self, **job: Any) -> None:
        self.job = job

    def open(self) -> dict[str, Any]:
        return self.job


def _absolute(path: Any) -> Any:
    """Workers have working directories of their own."""
    return os.path.abspath(path) if os.path.exists(path) else path


def run_on_cluster(
    client: Any, count: int | None, keywords: Keywords, data: Data, execution: Execution
) -> _core.Run:
    """Runs up to `count` shards, or one for each worker, and merges them."""
    if any(name == "shard" for name, _ in keywords.options):
        raise ValueError("shard= runs one shard here, so it cannot go with client=; give shards=")
    if count is not None and count < 1:
        raise ValueError(f"shards= is at least 1, not {count}")
    _core.Run.check_folder(execution)
    options = [
        (name, [_absolute(value) for value in values] if name == "settings" else values)
        for name, values in keywords.options
    ]
    if isinstance(data, list):
        data = [_absolute(path) for path in data]
    elif not isinstance(data, tuple):
        data = _absolute(data)
    parcel = _Parcel(keywords=replace(keywords, options=options), data=data, execution=execution)

    # A task, unlike scattered data, can be run again when the worker that held it is lost.
    job = client.submit(_Parcel.open, parcel, pure=False)
    learners = client.submit(_count_learners, job, pure=False).result()
    count = min(count or max(len(client.nthreads()), 1), learners)
    futures = [client.submit(_run_shard, f"{index}/{count}", job, pure=False) for index in range(count)]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(index)) for index in range(count)]
            for folder, future in zip(folders, futures, strict=True):
                folder.mkdir()
                for name, content in future.result().items():
                    (folder / name).write_bytes(content)
            return _core.Run.merge(folders, data, execution)
    finally:
        client.cancel(futures)
