"""Sweeps and ensembles that are fed as rows come, for an agent's loop. They pickle."""

import json
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from . import _core, _words
from ._results import Results
from ._tables import Array, floats
from ._words import Adapter

_Core = TypeVar("_Core", _core.Sweep, _core.Ensemble)


def _expansion(poly: int | None, fourier: int | None, length_scale: float | None, seed: int) -> Any:
    if poly and fourier:
        raise ValueError("give poly or fourier, not both")
    if fourier:
        return {"fourier": {"count": fourier, "length_scale": length_scale, "seed": seed}}
    return {"polynomial": {"degree": poly, "of": []}} if poly else None


def _fields(**fields: Any) -> str:
    """The fields that are given, as JSON; Rust has the defaults of the rest."""
    return json.dumps(
        {name: value for name, value in fields.items() if value is not None}, default=lambda own: own.tolist()
    )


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
    each a value or several; with none, each family's default grid runs.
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
        poly: int | None = None,
        fourier: int | None = None,
        length_scale: float | None = None,
        backend: str = "auto",
        adapter: Adapter = None,
        **settings: Any,
    ) -> None:
        expansion = _expansion(poly, fourier, length_scale, 0)
        task = _fields(
            features=features,
            targets=targets,
            loss=loss,
            scale=scale,
            intercept=intercept,
            burn_in=burn_in,
            expansion=expansion,
        )
        self.features, self.targets, self._placing = features, targets, (backend, _words.adapters(adapter))
        self._learners = _core.Sweep(
            classes, task, _words.listed(learner), _words.axes(settings), *self._placing
        )

    @property
    def rows(self) -> int:
        """The rows that it has been given."""
        return self._learners.status()[1]

    @property
    def backend(self) -> str:
        """What it runs on."""
        return self._learners.status()[0]

    def learn(self, x: Any, y: Any, weights: Any = None) -> None:
        """Takes one row or many. NaN is a missing feature, or a row without a target."""
        self._results = None
        x, y = _rows("x", x, self.features), _rows("y", y, self.targets)
        self._learners.learn(x, y, None if weights is None else floats(weights))

    def _predict(self, x: Any, learner: int | None) -> list[Array | None]:
        x = _rows("x", x, self.features)
        found = self._learners.predict(self.results().best["learner"] if learner is None else learner, x)
        rows = x.shape[:-1] if x.ndim > 1 or self.features > 1 else x.shape
        outputs = len(found[0]) // max(x.size // self.features, 1)
        return [
            None if own is None else own.reshape(rows + ((outputs,) if outputs > 1 else ())) for own in found
        ]

    def predict(self, x: Any, learner: int | None = None) -> Array:
        """Targets, or the later of two classes' probability, or every class's; by the best learner so far."""
        return np.asarray(self._predict(x, learner)[0])

    def variance(self, x: Any, learner: int | None = None) -> Array:
        """The variance of those predictions, for `rls`, `kalman` and a Gaussian `mlp`; the logit's for `laplace`."""
        if (found := self._predict(x, learner)[1]) is None:
            raise ValueError("this learner predicts no variance")
        return found


class Forecast(NamedTuple):
    """Arrays whose last axis is the state's, but for `rewards`, which lack it and may be None."""

    next_states: Array
    rewards: Array | None
    disagreement: Array
    noise: Array


class Ensemble(_Incremental[_core.Ensemble]):
    """An ensemble of dynamics models for each combination of `settings`, all fed the same transitions.

    The first `burn_in` transitions set the normalisers, and it predicts only after them. With `holdout`
    they are a training set, and later ones are scored but not learned.
    """

    _core_class = _core.Ensemble

    def __init__(
        self,
        states: int,
        actions: int,
        *,
        learner: str | Sequence[str] = "mlp",
        heads: int | None = None,
        reward: bool = False,
        angles: Sequence[int] = (),
        burn_in: int | None = None,
        holdout: bool = False,
        early_stop: int | None = None,
        elites: int | None = None,
        bootstrap: bool = True,
        seed: int = 0,
        poly: int | None = None,
        fourier: int | None = None,
        length_scale: float | None = None,
        backend: str = "auto",
        adapter: Adapter = None,
        **settings: Any,
    ) -> None:
        dynamics = _fields(
            states=states,
            actions=actions,
            heads=heads,
            reward=reward,
            angles=list(angles),
            burn_in=burn_in,
            holdout=holdout,
            patience=early_stop,
            elites=elites,
            bootstrap=bootstrap,
            seed=seed,
            expansion=_expansion(poly, fourier, length_scale, seed),
        )
        self.states, self.actions, self._placing = states, actions, (backend, _words.adapters(adapter))
        self._learners = _core.Ensemble(
            dynamics, _words.listed(learner), _words.axes(settings), *self._placing
        )

    @property
    def transitions(self) -> int:
        """The transitions that it has been given."""
        return self._learners.status()[1]

    def learn(self, states: Any, actions: Any, next_states: Any, rewards: Any = ()) -> None:
        """Takes one transition or many."""
        self._results = None
        after = _rows("next_states", next_states, self.states).reshape(-1, self.states)
        before = [_rows("states", states, self.states), _rows("actions", actions, self.actions)]
        self._learners.learn([*(own.reshape(1, -1) for own in before), after, floats(rewards).reshape(1, -1)])

    def _chosen(self, learner: int | None) -> int:
        if learner is not None:
            return learner
        return 0 if self._learners.status()[2] == 1 else int(self.results().best["learner"])

    def _forecast(
        self,
        states: Array,
        actions: Array,
        shape: tuple[int, ...],
        horizon: int,
        learner: int | None,
        how: str,
    ) -> Forecast:
        after, rewards, spread, noise = self._learners.rollout(
            self._chosen(learner), states, actions, horizon, how
        )
        after, spread, noise = (own.reshape(*shape, self.states) for own in (after, spread, noise))
        return Forecast(after, rewards.reshape(shape) if rewards.size else None, spread, noise)

    def predict(self, states: Any, actions: Any, learner: int | None = None) -> Forecast:
        """One step from each state, by the mean of the heads of the best ensemble so far."""
        states, actions = _rows("states", states, self.states), _rows("actions", actions, self.actions)
        shape = states.shape[:-1] if states.shape[-1] == self.states else states.shape
        return self._forecast(states, actions, shape, 1, learner, "mean")

    def rollout(
        self,
        starts: Any,
        actions: Any,
        learner: int | None = None,
        propagation: Literal["mean", "trajectory", "step"] = "mean",
    ) -> Forecast:
        """Follows `actions`, which are trajectories × steps × actions, from one start or one for each."""
        actions = floats(actions)
        if actions.ndim < 2 or actions.shape[-1] != self.actions:
            raise ValueError(
                f"actions has the shape {actions.shape}, not trajectories × steps × {self.actions}"
            )
        starts = floats(
            np.broadcast_to(_rows("starts", starts, self.states), (*actions.shape[:-2], self.states))
        )
        return self._forecast(starts, actions, actions.shape[:-1], actions.shape[-2], learner, propagation)

    def safetensors(self, learner: int | None = None) -> bytes:
        """One ensemble's weights and normalisers, for `safetensors.torch.load`."""
        return self._learners.safetensors(self._chosen(learner))
