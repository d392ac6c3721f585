"""Sweeps that are fed as rows come, and what ensembles share with them. They pickle."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import Any, Generic, TypeVar

from . import _core
from ._options import SETTINGS, Adapter, Keywords, adapters
from ._results import Results
from ._tables import Array, floats

_Core = TypeVar("_Core", _core.Sweep, _core.Ensemble)


def _keywords(options: dict[str, Any], settings: dict[str, Any], *, is_ensemble: bool = False) -> Keywords:
    """`settings` may hold no options, since those that describe an input would have no effect."""
    if others := [name for name in settings if name not in SETTINGS]:
        close = get_close_matches(others[0], [*SETTINGS, *options], 1)
        hint = f' Did you mean "{close[0]}"?' if close else ""
        raise ValueError(f'no option or setting of this class is named "{others[0]}".{hint}')
    return Keywords.of(options | settings, is_ensemble=is_ensemble)


def _rows(name: str, values: Any, width: int) -> Array:
    """One row or several, whose last axis is `width` long unless that is 1."""
    array = floats(values)
    if array.shape[-1] != width and (width != 1 or array.ndim > 1):
        raise ValueError(f"{name} has the shape {array.shape}, but a row has {width} values")
    return array


class _Incremental(Generic[_Core]):
    """What a sweep and an ensemble share: their results, and pickling as a snapshot."""

    _core_class: type[_Core]
    _learners: _Core
    _placing: tuple[str, str | None]
    _results: Results | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_learners": self._learners.snapshot(), "_results": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _learners=self._core_class.load(state["_learners"], *state["_placing"]))

    def results(self) -> Results:
        """The results so far, for each combination of settings."""
        if self._results is None:
            self._results = Results(self._learners.results(False))
        return self._results

    def finish(self) -> Results:
        """Ends the stream: learns late labels and a short last batch, and runs the other epochs."""
        self._results = Results(self._learners.results(True))
        return self._results


class Sweep(_Incremental[_core.Sweep]):
    """Many learners that all predict, are scored on, and then learn from the same rows.

    With `classes`, targets are class numbers from 0. `settings` are those of `manyfit learners`,
    each a value or several; with none, each family's default grid runs. The learners get each target
    `delay` rows after it is given, and the score `rank_by` chooses the best.
    """

    _core_class = _core.Sweep

    def __init__(
        self,
        features: int,
        *,
        learner: str | Sequence[str] = (),
        targets: int = 1,
        classes: int | None = None,
        loss: str | None = None,
        scale: str | None = None,
        intercept: bool = True,
        burn_in: int | None = None,
        delay: int | None = None,
        rank_by: str | None = None,
        poly: int | Sequence[int] | None = None,
        fourier: int | Sequence[int] | None = None,
        length_scale: float | Sequence[float] | None = None,
        seed: int | Sequence[int] | None = None,
        backend: str = "auto",
        adapter: Adapter = None,
        **settings: Any,
    ) -> None:
        options = {
            "learner": learner,
            "loss": loss,
            "scale": scale,
            "intercept": intercept,
            "burn_in": burn_in,
            "delay": delay,
            "rank_by": rank_by,
            "poly": poly,
            "fourier": fourier,
            "length_scale": length_scale,
            "seed": seed,
        }
        self.features = features
        self.targets = targets
        self._placing = (backend, adapters(adapter))
        self._learners = _core.Sweep(features, targets, classes, _keywords(options, settings), *self._placing)

    def __repr__(self) -> str:
        return f"<manyfit.Sweep of {self.features} features, after {self.rows:,} rows>"

    @property
    def rows(self) -> int:
        """The rows that it has been given."""
        return self._learners.rows()

    @property
    def backend(self) -> str:
        """What it runs on."""
        return self._learners.backend()

    def learn(self, x: Any, y: Any, weights: Any = None) -> None:
        """Takes one row or many. NaN is a missing feature, or a row without a target."""
        self._results = None
        x, y = _rows("x", x, self.features), _rows("y", y, self.targets)
        self._learners.learn(x, y, None if weights is None else floats(weights))

    def _shaped(self, values: Array, x: Array) -> Array:
        rows = x.shape[:-1] if x.ndim > 1 or self.features > 1 else x.shape
        outputs = len(values) // max(x.size // self.features, 1)
        return values.reshape(rows + ((outputs,) if outputs > 1 else ()))

    def predict(self, x: Any, learner: int | None = None) -> Array:
        """Targets, or the later of two classes' probability, or every class's.

        Unless `learner` names one, a mixture of the leaders predicts. The first call starts it, and the
        best learner so far stands in for the next 32 rows.
        """
        x = _rows("x", x, self.features)
        if learner is None:
            return self._shaped(self._learners.predict_by_mixture(x), x)
        return self._shaped(self._learners.predict(learner, x)[0], x)

    def variance(self, x: Any, learner: int | None = None) -> Array:
        """The variance of one learner's predictions, by default the best one's.

        `rls`, `kalman` and a Gaussian `mlp` have one, and `laplace` has the logit's.
        """
        x = _rows("x", x, self.features)
        _, found = self._learners.predict(self.results().best["learner"] if learner is None else learner, x)
        if found is None:
            raise ValueError("this learner predicts no variance")
        return self._shaped(found, x)


def __getattr__(name: str) -> Any:
    """Stored pickles look for `Ensemble` here."""
    if name != "Ensemble":
        raise AttributeError(name)
    return import_module("._ensemble", __package__).Ensemble
