"""Shards on a Dask cluster. Dask schedules them, and runs them again if a worker dies."""

import tempfile
from pathlib import Path
from typing import Any

from . import _core
from ._tables import Data, floats


def _run_shard(shard: str, words: list[str], data: Data, adapter: str | None) -> dict[str, bytes]:
    """Workers need share no disk with the client, so a shard's checkpoints come back as bytes."""
    if isinstance(data, tuple):
        # Arrays come off the network unaligned.
        data = data[0], [floats(block) for block in data[1]], data[2]
    with tempfile.TemporaryDirectory() as folder:
        _core.Run.start([*words, f"--shard={shard}"], data, folder, False, adapter, False)
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.bin")}


def _unpack(parcel: dict[str, Data]) -> Data:
    return parcel["data"]


def run_shards(
    client: Any, count: int | None, words: list[str], data: Data, adapter: str | None, scratch: str
) -> list[Path]:
    """Runs `count` shards, or one for each worker, and returns their folders under `scratch`."""
    count = count or max(len(client.nthreads()), 1)
    # A task, unlike scattered data, can be run again when the worker that held it is lost.
    shared = client.submit(_unpack, {"data": data}, pure=False)
    futures = [
        client.submit(_run_shard, f"{index}/{count}", words, shared, adapter, pure=False)
        for index in range(count)
    ]
    folders = [Path(scratch, str(index)) for index in range(count)]
    try:
        for folder, future in zip(folders, futures, strict=True):
            folder.mkdir()
            for name, content in future.result().items():
                (folder / name).write_bytes(content)
    finally:
        client.cancel(futures)
    return folders
