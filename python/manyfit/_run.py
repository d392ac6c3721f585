"""Whole runs over arrays, frames and files, as the command makes them."""

import html
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from numpy.typing import NDArray

from . import _core, _datasets, _tables
from ._cluster import run_on_cluster
from ._options import Adapter, Execution, Keywords, Path, adapters
from ._results import Results

Rows = range | slice | tuple[int, int] | None


@dataclass(repr=False)
class Report:
    """A run's report, which a notebook shows."""

    page: str

    def _repr_html_(self) -> str:
        page = html.escape(self.page)
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'


class Run(Results):
    """A sweep or an ensemble run. It pickles. Printed or in a notebook, it shows its leaderboard and findings."""

    _has_gone_on = False

    def __init__(self, run: _core.Run) -> None:
        self._concluded: _core.Run | None = run
        self._live: _core.LiveRun | None = None

    @property
    def _run(self) -> _core.Run:
        """The run as it stands, which after `learn` is worked out only once it is wanted."""
        if self._concluded is None:
            self._concluded = self._going_on().run()
        return self._concluded

    @cached_property
    def _results(self) -> _core.Results:
        return self._run.results()

    def _going_on(self) -> _core.LiveRun:
        if self._live is None:
            self._live = self._run.go_on()
        return self._live

    def learn(self, x: Any, y: Any = None) -> None:
        """Goes on with more rows: a frame, a mapping of columns, one row as a dict, or a list of those.

        The results then count these rows too, and `predict` uses the mixture. Only `save` writes anything.
        """
        live = self._going_on()
        # Every cached result is out of date, even if a later row is refused.
        self.__dict__ = {"_concluded": None, "_live": live, "_has_gone_on": True}
        live.learn(_tables.table(x, None if isinstance(y, str) else y)[0])

    def __repr__(self) -> str:
        return super().__repr__() if self.record["finished"] else f"{super().__repr__()[:-1]}. Unfinished>"

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self._run.remarks()])

    def __getstate__(self) -> tuple[bytes, bytes | None, str]:
        return self._run.pack()

    def __setstate__(self, state: tuple[bytes, bytes | None, str]) -> None:
        Run.__init__(self, _core.Run.unpack(*state))

    def show(self) -> Report:
        """The report, for a notebook. It adds about 5 MB to the notebook's file."""
        return Report(self.report())

    @cached_property
    def record(self) -> dict[str, Any]:
        """What `run.json` holds: the verdict, baselines, notes, device and timings."""
        return dict(json.loads(self._run.record()))

    def report(self) -> str:
        """The text of `report.html`."""
        return self._run.report()

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes a run folder, which the command can resume, report on and predict from."""
        self._run.save(folder, overwrite)

    def predict(
        self,
        data: Any,
        *,
        learner: int | Literal["mixture"] | None = None,
        level: float = 0.95,
        free_run: bool = False,
        warm_up: int = 0,
        rows: Rows = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        skip_lines: int | None = None,
        header: bool | None = None,
        missing: Any = None,
        encoding: str | None = None,
        keep_order: bool = False,
        day_first: bool | None = None,
    ) -> dict[str, NDArray[Any]]:
        """The columns that `manyfit predict` prints, by the learner to freeze or that of this number.

        With `learner="mixture"`, which is the default after `learn`, the rows follow those learned so far.
        """
        layout = {"delimiter": delimiter, "decimal": decimal, "skip_lines": skip_lines, "header": header}
        reading = {"rows": rows, "missing": missing, "encoding": encoding, "keep_order": keep_order}
        reading["day_first"] = day_first
        table, _ = _tables.table(data)
        if isinstance(learner, str) or learner is None and self._has_gone_on:
            if learner not in ("mixture", None):
                raise ValueError(f'learner= takes a number or "mixture", not {learner!r}')
            others = layout | reading | {"keep_order": None}
            if level != 0.95 or free_run or any(value is not None for value in others.values()):
                raise ValueError(
                    "the mixture takes no level=, free_run= or reading options; give learner= a number"
                )
            return _tables.columns(self._going_on().predict(table))
        self._warn()
        free_run_from = warm_up if free_run else None
        return _tables.columns(
            self._run.predict(table, learner, level, free_run_from, Keywords.of(layout | reading))
        )

    def coefficients(self, learner: int | None = None) -> dict[str, NDArray[Any]]:
        """A linear learner's coefficients in the input's own units."""
        self._warn()
        return _tables.columns(self._run.coefficients(learner))

    def covariance(self, learner: int | None = None) -> dict[str, NDArray[Any]]:
        """The matrix P of `rls`, `kalman` or `laplace` for those coefficients."""
        self._warn()
        return _tables.columns(self._run.covariance(learner))

    @cached_property
    def series(self) -> dict[str, NDArray[Any]]:
        """The columns of `series.csv`: each series' best learner and its scores."""
        return _tables.columns(self._run.series())

    @cached_property
    def tests(self) -> dict[str, NDArray[Any]]:
        """The columns of `tests.csv`: an ensemble's scores on each `test` as its training went on."""
        return _tables.columns(self._run.tests())

    def safetensors(self, learner: int | None = None) -> bytes:
        """The weights and normalisers of the winning ensemble, or of the one with this number."""
        self._warn()
        return self._run.safetensors(learner)

    def _warn(self) -> None:
        for warning in self._run.warnings():
            warnings.warn(warning, stacklevel=3)


def _start(
    keywords: Keywords, data: _tables.Data, execution: Execution, client: Any, shards: int | None
) -> Run:
    if client is not None and execution.predictions is not None:
        raise ValueError("predictions= mixes the leaders of the whole grid, so it cannot go with client=")
    if client is not None:
        return Run(run_on_cluster(client, shards, keywords, data, execution))
    if shards is not None:
        raise ValueError("shards= needs a Dask client=; to run one shard here, give shard='0/4'")
    return Run(_core.Run.start(keywords, data, execution))


def sweep(
    x: Any,
    y: Any = None,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    adapter: Adapter = None,
    second_pass: bool = True,
    predictions: Path | None = None,
    save_every: float = Execution.save_every,
    client: Any = None,
    shards: int | None = None,
    **options: Any,
) -> Run:
    """Streams rows through a grid of learners.

    `x` is an array, a pandas or Polars frame, a mapping of columns, or paths. `y` is the target, or
    its column's name. `options` are the settings of `manyfit learners`, each a value or several, and the
    flags of `manyfit sweep` with `_` for `-`. With a Dask `client`, the grid runs in `shards` on its workers.
    """
    is_named = isinstance(y, str)
    data, targets = _tables.table(x, None if is_named else y)
    second_pass &= not options.pop("no_second_pass", False)
    keywords = Keywords.of({"target": y if is_named else targets, **options})
    execution = Execution(out, overwrite, adapters(adapter), second_pass, save_every, predictions)
    return _start(keywords, data, execution, client, shards)


def ensemble(
    data: Any,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    adapter: Adapter = None,
    save_every: float = Execution.save_every,
    client: Any = None,
    shards: int | None = None,
    **options: Any,
) -> Run:
    """Trains ensembles of dynamics models, as `sweep` does learners.

    `data` is a path, a mapping with D4RL's keys, an h5py file, a Minari dataset or a list of its
    episodes, or a frame with `state=` and `action=`. The scores `disagreement` and `noise` are variances.
    """
    tests = () if options.get("test") is None else options["test"]
    if not all(map(_tables.is_path, tests if isinstance(tests, list | tuple) else [tests])):
        raise ValueError("test= takes paths; save arrays with numpy.savez")
    options.setdefault("envs", _datasets.environments(data))
    table, _ = _tables.table(data)
    execution = Execution(out, overwrite, adapters(adapter), save_every=save_every)
    return _start(Keywords.of(options, is_ensemble=True), table, execution, client, shards)


def load(folder: Path) -> Run:
    """The run in a run folder. It warns if the run is unfinished."""
    run = Run(_core.Run.open(folder))
    run._warn()
    return run


def resume(
    folder: Path,
    x: Any = None,
    y: Any = None,
    *,
    rows: Rows = None,
    missing: Sequence[str | float] | None = None,
    backend: str | None = None,
    adapter: Adapter = None,
    predictions: Path | None = None,
) -> Run:
    """Continues the run in a folder, in place, on the rest of its file or on new data."""
    data = None if x is None else _tables.table(x, None if isinstance(y, str) else y)[0]
    keywords = Keywords.of({"rows": rows, "missing": missing, "backend": backend})
    return Run(
        _core.Run.resume(
            folder, data, keywords, Execution(adapter=adapters(adapter), predictions=predictions)
        )
    )


def merge(shards: Sequence[Path], *, out: Path | None = None, overwrite: bool = False) -> Run:
    """The run that the shards in these folders make."""
    return Run(_core.Run.merge(list(shards), None, Execution(out, overwrite)))
