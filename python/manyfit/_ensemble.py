"""Ensembles of dynamics models, for an agent's loop."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._incremental import _Incremental, _keywords, _rows
from ._options import Adapter, adapters
from ._results import Results
from ._run import Run, load
from ._tables import Array, floats

Propagation = Literal["mean", "trajectory", "step"]


class System(NamedTuple):
    """The part of an ensemble's dynamics that a run would find in its input."""

    states: int
    actions: int
    choices: list[int]
    reward: bool
    angles: list[int]
    holdout: bool

    @classmethod
    def of(
        cls, states: Any, actions: Any, choices: Any, reward: bool, angles: Sequence[int], holdout: bool
    ) -> "System":
        """`states` and `actions` are sizes or Gymnasium's spaces."""
        if hasattr(states, "n") or hasattr(states, "nvec"):
            raise ValueError(f"states must be continuous, and {states} is not")
        if choices is None:
            choices = getattr(actions, "nvec", getattr(actions, "n", ()))
        return cls(_size(states), _size(actions), np.ravel(choices).tolist(), reward, list(angles), holdout)


def _size(space: Any) -> int:
    if not hasattr(space, "sample"):
        return int(space)
    if space.shape is None or len(space.shape) > 1:
        raise ValueError(f"{space} is not one vector; flatten it, or give a single environment's space")
    return int(np.prod(space.shape))


class Sampling(NamedTuple):
    propagation: str
    noise: bool
    disagreement: bool
    stop: bool
    seed: int | None


class Fit(NamedTuple):
    epochs: int | None
    early_stop: int | None
    elites: int | None
    validation: float | None
    keep_normalisers: bool


class Forecast(NamedTuple):
    """What an ensemble makes of some steps, in your units.

    next_states   The states after the steps. Its last axis is the state's.
    rewards       One for each step; None unless a reward is learned.
    disagreement  The variance (not the deviation) across all heads' means, in each dimension.
    noise         The variance that the heads expect of the step itself. Add both for the total.
    termination   The probability that the episode ends there; None until one has been seen to.
    terminated    Whether the trajectory has ended by then.
    heads         On request, a Forecast of each head without noise, with the heads as its first axis.
    """

    next_states: Array
    rewards: Array | None
    disagreement: Array | None
    noise: Array
    termination: Array | None
    terminated: NDArray[np.bool_]
    heads: "Forecast | None" = None

    @property
    def uncertainty(self) -> Array:
        """One number for each step, for a penalty: the root of the summed disagreement."""
        if self.disagreement is None:
            raise ValueError("the disagreement was not asked for")
        return np.asarray(np.sqrt(self.disagreement.sum(-1)))


class Ensemble(_Incremental[_core.Ensemble]):
    """An ensemble of dynamics models for each combination of `settings`, all fed the same transitions.

    `states` and `actions` are sizes, or Gymnasium's spaces. `choices` is how many a discrete action has,
    or a count for each dimension. Arrays may have any leading axes, such as steps × environments.

    Train it with `fit`, on all the transitions so far, or online with `learn`. Online, the first
    `burn_in` transitions set the normalisers, and it predicts only after them. With `holdout` they are a
    training set, and later ones are scored but not learned.

    A Forecast's `disagreement` and `noise` are variances.
    """

    _core_class = _core.Ensemble
    # The values that follow each state, if it was loaded from a run with lags.
    history = 0

    def __init__(
        self,
        states: Any,
        actions: Any,
        *,
        learner: str | Sequence[str] = "mlp",
        heads: int | None = None,
        reward: bool = False,
        choices: int | Sequence[int] | None = None,
        angles: Sequence[int] = (),
        burn_in: int | None = None,
        holdout: bool = False,
        rank_by: str | None = None,
        early_stop: int | None = None,
        elites: int | None = None,
        bootstrap: bool = True,
        seed: int | Sequence[int] | None = None,
        poly: int | None = None,
        fourier: int | None = None,
        length_scale: float | None = None,
        backend: str = "auto",
        adapter: Adapter = None,
        **settings: Any,
    ) -> None:
        options = {
            "learner": learner,
            "heads": heads,
            "burn_in": burn_in,
            "rank_by": rank_by,
            "early_stop": early_stop,
            "elites": elites,
            "bootstrap": bootstrap,
            "seed": seed,
            "poly": poly,
            "fourier": fourier,
            "length_scale": length_scale,
        }
        self._placing = (backend, adapters(adapter))
        system = System.of(states, actions, choices, reward, angles, holdout)
        self._take(_core.Ensemble(system, _keywords(options, settings, is_ensemble=True), *self._placing))

    def _take(self, learners: _core.Ensemble) -> None:
        self._learners = learners
        self.states, self.history, self.actions = learners.widths()

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | bytes | Run,
        *,
        number: int | None = None,
        states: Any = None,
        actions: Any = None,
        reward: bool = False,
        choices: int | Sequence[int] | None = None,
        angles: Sequence[int] = (),
        learner: str | None = None,
        rank_by: str | None = None,
        seed: int | Sequence[int] | None = None,
        backend: str = "auto",
        adapter: Adapter = None,
        **settings: Any,
    ) -> "Ensemble":
        """Trained heads, which predict at once and go on learning with these `settings`.

        `source` is a run or its folder, whose winner or learner `number` is taken, or a safetensors
        file or its bytes. A file from PyTorch also needs `states`, `actions` and `activation`.
        """
        if not isinstance(source, bytes | Run):
            source = load(source) if Path(source).is_dir() else Path(source).read_bytes()
        if isinstance(source, Run):
            source = source.safetensors(number)
        elif number is not None:
            raise ValueError("number= picks among a run's learners, and a safetensors file has one")
        if states is None and (actions is not None or reward or choices is not None or len(angles)):
            raise ValueError(
                "actions=, reward=, choices= and angles= describe a file from PyTorch, and need states="
            )
        system = None if states is None else System.of(states, actions or 0, choices, reward, angles, False)
        keywords = _keywords(
            {"learner": learner, "rank_by": rank_by, "seed": seed}, settings, is_ensemble=True
        )
        model = cls.__new__(cls)
        model._placing = (backend, adapters(adapter))
        model._take(
            _core.Ensemble.pretrained(source, system, settings.get("activation"), keywords, *model._placing)
        )
        return model

    def __repr__(self) -> str:
        return f"<manyfit.Ensemble of {self.states} states and {self.actions} actions: {self._learners.describe()}>"

    @property
    def transitions(self) -> int:
        """The transitions that `learn` has taken since it was made, loaded or fitted."""
        return self._learners.transitions()

    def _inputs(self, states: Any, actions: Any) -> tuple[Array, Array, tuple[int, ...]]:
        """Both as arrays, and their leading axes. An action of one number needs no axis of its own."""
        width = self.states + self.history
        states, actions = _rows("states", states, width), floats(actions)
        shape = states.shape[:-1] if states.shape[-1] == width else states.shape
        if self.actions != 1 or actions.shape != shape:
            actions = _rows("actions", actions, self.actions)
        if min(states.ndim, actions.ndim) > 2 and actions.shape[:-1] != shape:
            raise ValueError(f"states has the shape {states.shape}, but actions has {actions.shape}")
        return states, actions, shape

    def _experience(
        self, states: Any, actions: Any, next_states: Any, rewards: Any, *flags: Any
    ) -> tuple[list[Array], list[NDArray[np.bool_]]]:
        states, actions, _ = self._inputs(states, actions)
        arrays = [states, actions, _rows("next_states", next_states, self.states), floats(rewards)]
        return arrays, [np.ascontiguousarray(floats(each) != 0) for each in flags]

    def learn(
        self,
        states: Any,
        actions: Any,
        next_states: Any,
        rewards: Any = (),
        terminated: Any = (),
        truncated: Any = (),
    ) -> None:
        """Takes one transition or many, online.

        `terminated` and `truncated` are Gymnasium's flags. With them it learns where episodes end, and
        leaves out the row with which a vectorised environment resets.
        """
        self._results = None
        self._learners.learn(self._experience(states, actions, next_states, rewards, terminated, truncated))

    def fit(
        self,
        states: Any,
        actions: Any,
        next_states: Any,
        rewards: Any = (),
        terminated: Any = (),
        truncated: Any = (),
        *,
        epochs: int | None = None,
        early_stop: int | None = None,
        elites: int | None = None,
        validation: float | None = None,
        keep_normalisers: bool = False,
    ) -> Results:
        """Trains on all the transitions so far, going on from the weights that it has.

        It fits the normalisers again, holds a `validation` share back, and trains for up to `epochs`, or
        until `early_stop` of them bring no progress. The best `elites` heads then predict. By default
        those suit the number of transitions, and all heads predict. Returns the validation scores.
        """
        self._results = None
        experience = self._experience(states, actions, next_states, rewards, terminated, truncated)
        return Results(
            self._learners.fit(experience, Fit(epochs, early_stop, elites, validation, keep_normalisers))
        )

    def _forecast(self, found: "_core._Forecast", shape: tuple[int, ...]) -> Forecast:
        (after, rewards, spread, noise, termination), terminated = found

        def shaped(values: Array, *last: int) -> Array | None:
            return values.reshape((*shape, *last)) if values.size or not after.size else None

        return Forecast(
            after.reshape(*shape, self.states),
            shaped(rewards),
            shaped(spread, self.states),
            noise.reshape(*shape, self.states),
            shaped(termination),
            terminated.reshape(shape),
        )

    def predict(self, states: Any, actions: Any, learner: int | None = None) -> Forecast:
        """One step from each state, by the mean of the heads of the best ensemble so far."""
        return self.step(states, actions, learner, propagation="mean", sample=False)

    def step(
        self,
        states: Any,
        actions: Any,
        learner: int | None = None,
        *,
        propagation: Propagation = "step",
        sample: bool = True,
        disagreement: bool = True,
        heads: bool = False,
        seed: int | None = None,
    ) -> Forecast:
        """One step from each state, drawn from the Gaussian of a head that is drawn for it, as in MBPO.

        `heads` adds what each head predicts. The other keywords are those of `rollout`.
        """
        states, actions, shape = self._inputs(states, actions)
        sampling = Sampling(propagation, sample, disagreement, True, seed)
        forecast = self._forecast(self._learners.rollout(learner, states, actions, 1, sampling), shape)
        if not heads:
            return forecast
        found = self._learners.predict_by_head(learner, states, actions)
        each = self._forecast(found, (*shape, len(found[1]) // max(forecast.terminated.size, 1)))
        parts: list[Any] = [None if part is None else np.moveaxis(part, len(shape), 0) for part in each[:-1]]
        return forecast._replace(heads=Forecast(*parts))

    def rollout(
        self,
        starts: Any,
        actions: Any,
        learner: int | None = None,
        propagation: Propagation = "mean",
        *,
        sample: bool = False,
        disagreement: bool = True,
        stop: bool = True,
        seed: int | None = None,
    ) -> Forecast:
        """Follows `actions`, which are trajectories × steps × actions, from one start or one for each.

        propagation   "mean" of the heads, one head for each "trajectory" (TS∞), or one for each "step" (TS1).
        sample        Draws each step's noise and termination.
        disagreement  False saves the time in which the other heads predict a step that one head takes.
        stop          A trajectory stays where it terminates, with no more reward or variance.
        seed          The same seed gives the same draws. Without one they differ at each call.
        """
        actions = floats(actions)
        if actions.ndim < 2 or actions.shape[-1] != self.actions:
            raise ValueError(
                f"actions has the shape {actions.shape}, not trajectories × steps × {self.actions}"
            )
        width = self.states + self.history
        starts = floats(np.broadcast_to(_rows("starts", starts, width), (*actions.shape[:-2], width)))
        sampling = Sampling(propagation, sample, disagreement, stop, seed)
        found = self._learners.rollout(learner, starts, actions, actions.shape[-2], sampling)
        return self._forecast(found, actions.shape[:-1])

    def safetensors(self, learner: int | None = None) -> bytes:
        """One ensemble's weights and normalisers, for `Ensemble.load` or `safetensors.torch.load`."""
        return self._learners.safetensors(learner)
