"""Whole runs over arrays, frames and files, as the command makes them."""

import html
import json
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from . import _cluster, _core, _tables, _words
from ._results import Results
from ._words import Adapter

Path = str | os.PathLike[str]


class Run(Results):
    """A finished sweep or ensemble run. In a notebook it shows its report."""

    def __init__(self, run: _core.Run, folder: Path | None = None) -> None:
        super().__init__(run.results())
        self._run, self._folder = run, folder

    def __repr__(self) -> str:
        lines = [f"{own['topic']}: {own['text']}" for own in self.record["findings"]]
        return "\n".join([super().__repr__(), *lines, *(f"note: {note}" for note in self.record["notes"])])

    def _repr_html_(self) -> str:
        page = html.escape(self.report())
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'

    @cached_property
    def record(self) -> dict[str, Any]:
        """What `run.json` holds: the verdict, baselines, notes, device and timings."""
        return dict(json.loads(self._run.record()))

    def report(self) -> str:
        """The text of `report.html`."""
        return self._run.report()

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes a run folder, which the command can resume, report on and predict from."""
        (self._run if self._folder is None else _core.Run.open(self._folder)).save(folder, overwrite)

    def predict(
        self,
        data: Any,
        *,
        learner: int | None = None,
        level: float = 0.95,
        free_run: bool = False,
        warm_up: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """The columns that `manyfit predict` prints, by the winner or the learner of this number."""
        table, _ = _tables.table(data)
        return _tables.columns(self._run.predict(table, learner, level, warm_up if free_run else None))

    def coefficients(self, learner: int | None = None) -> dict[str, NDArray[Any]]:
        """A linear learner's coefficients in the input's own units."""
        return _tables.columns(self._run.coefficients(learner))


def _start(
    words: list[str],
    data: _tables.Data,
    out: Path | None,
    overwrite: bool,
    adapter: Adapter,
    second_pass: bool,
    client: Any,
    shards: int | None,
) -> Run:
    if client is None:
        if shards is not None:
            raise ValueError("shards needs a Dask client; to run one shard here, give shard='0/4'")
        return Run(_core.Run.start(words, data, out, overwrite, _words.adapters(adapter), second_pass), out)
    if out is not None and not overwrite and os.path.exists(os.path.join(out, "checkpoint.bin")):
        raise ValueError(f"{out} already holds a run; choose another, or add overwrite=True")
    with tempfile.TemporaryDirectory() as scratch:
        folders = _cluster.run_shards(client, shards, words, data, _words.adapters(adapter), scratch)
        return merge(folders, out=out, overwrite=overwrite)


def sweep(
    x: Any,
    y: Any = None,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    adapter: Adapter = None,
    second_pass: bool = True,
    client: Any = None,
    shards: int | None = None,
    **options: Any,
) -> Run:
    """Streams rows through a grid of learners.

    `x` is an array, a pandas or Polars frame, a mapping of columns, or a path. `y` is the target, or
    its column's name. `options` are the settings of `manyfit learners`, each a value or several, and the
    flags of `manyfit sweep` with `_` for `-`. With a Dask `client`, the grid runs in `shards` on its workers.
    """
    named = isinstance(y, str)
    data, targets = _tables.table(x, None if named else y)
    words = _words.words("sweep", {"target": y if named else targets, **options})
    return _start(words, data, out, overwrite, adapter, second_pass, client, shards)


def ensemble(
    data: Any,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    adapter: Adapter = None,
    client: Any = None,
    shards: int | None = None,
    **options: Any,
) -> Run:
    """Trains ensembles of dynamics models, as `sweep` does learners.

    `data` is a path, a mapping with D4RL's keys, or a frame with `state=` and `action=`.
    """
    table, _ = _tables.table(data)
    return _start(_words.words("ensemble", options), table, out, overwrite, adapter, False, client, shards)


def load(folder: Path) -> Run:
    """The run in a run folder."""
    return Run(_core.Run.open(folder))


def resume(
    folder: Path,
    x: Any = None,
    y: Any = None,
    *,
    rows: range | slice | tuple[int, int] | None = None,
    backend: str | None = None,
    adapter: Adapter = None,
) -> Run:
    """Continues the run in a folder, in place, on the rest of its file or on new data."""
    data = None if x is None else _tables.table(x, y)[0]
    chosen = None if rows is None else _words.row_range(rows)
    return Run(_core.Run.resume(folder, data, chosen, backend, _words.adapters(adapter)), folder)


def merge(shards: Sequence[Path], *, out: Path | None = None, overwrite: bool = False) -> Run:
    """The run that the shards in these folders make."""
    return Run(_core.Run.merge(list(shards), out, overwrite), out)
