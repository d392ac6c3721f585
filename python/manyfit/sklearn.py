"""scikit-learn estimators that sweep many learners, and predict with the best of them to freeze."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ._incremental import Sweep
from ._tables import Array

_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "accept_sparse": "csr"}
# The values that are copied, or made dense, at a time.
_BLOCK_VALUES = 1 << 22
# The default burn-in is a fifth of the rows, up to this many.
_BURN_IN = 100


class _Rows(NamedTuple):
    """`x` may be sparse."""

    x: Any
    y: NDArray[Any]
    weights: Array

    def teach(self, sweep: Sweep, order: NDArray[np.intp]) -> None:
        for rows, x in _dense_blocks(self.x, order):
            sweep.learn(x, self.y[rows], self.weights[rows])


def _dense_blocks(x: Any, order: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Array]]:
    for rows in np.array_split(order, 1 + len(order) * x.shape[1] // _BLOCK_VALUES):
        yield rows, x[rows].toarray() if sparse.issparse(x) else x[rows]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    # Defaults for what earlier releases pickled.
    rank_by: str | None = None
    _first_rows: _Rows | None = None

    def __init__(
        self,
        learner: str | Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
        *,
        scale: str = "auto",
        burn_in: int | None = None,
        rank_by: str | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
        backend: str = "auto",
    ) -> None:
        """`settings` are `Sweep`'s. `fit` shuffles unless told not to; `partial_fit` never does."""
        self.learner, self.settings, self.scale, self.burn_in = learner, settings, scale, burn_in
        self.rank_by, self.shuffle, self.random_state, self.backend = rank_by, shuffle, random_state, backend

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _start(self, rows: int) -> Sweep:
        """A sweep whose burn-in suits that many rows."""
        burn_in = self.burn_in
        if burn_in is None and rows < 5 * _BURN_IN:
            burn_in = rows // 5
        return Sweep(self.n_features_in_, burn_in=burn_in, **self._keywords)

    def _learn(self, x: Any, y: NDArray[Any], weights: Any, first: bool, whole: bool, **task: Any) -> Self:
        new = _Rows(x, y, _check_sample_weight(weights, x, dtype=np.float64, ensure_non_negative=True))
        # A row of no weight is as good as absent, also to the shuffle and the burn-in.
        order = np.flatnonzero(new.weights)
        if whole and not len(order):
            raise ValueError("every sample weight is zero")
        if whole and self.shuffle:
            order = check_random_state(self.random_state).permutation(order)
        if first:
            shared = {name: getattr(self, name) for name in ("learner", "scale", "rank_by", "backend")}
            self._keywords = {"seed": self._seed(), **shared, **task, **(self.settings or {})}
            self.sweep_ = self._start(len(order) if whole else 5 * _BURN_IN)
            self._first_rows = None if whole else _Rows(np.empty((0, x.shape[1])), y[:0], np.empty(0))
        new.teach(self.sweep_, order)
        self._finished: Sweep | None = None
        if whole:
            # A finished sweep learns no more, so `partial_fit` goes on from the one before the end.
            self._finished = copy.copy(self.sweep_)
            self._finished.finish()
        elif self._first_rows and self.sweep_.rows < 5 * _BURN_IN and self.burn_in is None:
            for rows, dense in _dense_blocks(x, order):
                parts = zip(self._first_rows, (dense, y[rows], new.weights[rows]), strict=True)
                self._first_rows = _Rows(*map(np.concatenate, parts))
        else:
            self._first_rows = None
        return self

    def _current(self) -> Sweep:
        """Until a stream has outgrown its burn-in, this is a sweep of the rows so far with a shorter one."""
        check_is_fitted(self)
        if self._finished is None and self._first_rows:
            count = len(self._first_rows.y)
            self._finished = self._start(count)
            self._first_rows.teach(self._finished, np.arange(count))
        return self._finished or self.sweep_

    @property
    def best_(self) -> dict[str, Any]:
        """The settings and scores of the learner that predicts."""
        return self._current().results().to_freeze

    def _predict(self, x: Any) -> Array:
        sweep = self._current()
        x = validate_data(self, x, reset=False, **_CHECKS)
        blocks, learner = _dense_blocks(x, np.arange(x.shape[0])), self.best_["learner"]
        return np.concatenate([sweep.predict(dense, learner) for _, dense in blocks])


class SweepRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts a number by the learner that is best to freeze, judged on rows that it had not learned."""

    def _take(self, x: Any, y: Any, weights: Any, first: bool, whole: bool) -> "SweepRegressor":
        x, y = validate_data(self, x, y, reset=first, y_numeric=True, **_CHECKS)
        return self._learn(x, y, weights, first, whole)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SweepRegressor":
        return self._take(X, y, sample_weight, True, True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SweepRegressor":
        return self._take(X, y, sample_weight, not hasattr(self, "sweep_"), False)

    def predict(self, X: Any) -> Array:
        return self._predict(X)


class SweepClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts a class by the learner that is best to freeze, judged on rows that it had not learned."""

    def _take(
        self, x: Any, y: Any, weights: Any, classes: Any, first: bool, whole: bool
    ) -> "SweepClassifier":
        x, y = validate_data(self, x, y, reset=first, **_CHECKS)
        check_classification_targets(y)
        if first:
            self.classes_ = np.unique(y if classes is None else classes)
        if len(self.classes_) < 2:
            raise ValueError("there is 1 class, and classifying needs at least two")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"{unknown} are not among the classes {self.classes_}")
        numbers = np.searchsorted(self.classes_, y)
        return self._learn(x, numbers, weights, first, whole, classes=len(self.classes_))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SweepClassifier":
        return self._take(X, y, sample_weight, None, True, True)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> "SweepClassifier":
        """The first call must be given all the `classes`."""
        first = not hasattr(self, "sweep_")
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        return self._take(X, y, sample_weight, classes, first, False)

    def predict_proba(self, X: Any) -> Array:
        found = self._predict(X)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
