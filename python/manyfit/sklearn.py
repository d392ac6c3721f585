"""scikit-learn estimators that sweep many learners, and predict with the one that has done best."""

import copy
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._incremental import Sweep
from ._tables import Array

_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        learner: str | Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
        *,
        scale: str = "auto",
        burn_in: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
        backend: str = "auto",
    ) -> None:
        """`settings` are `Sweep`'s. `fit` shuffles unless told not to; `partial_fit` never does."""
        self.learner, self.settings, self.scale, self.burn_in = learner, settings, scale, burn_in
        self.shuffle, self.random_state, self.backend = shuffle, random_state, backend

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _learn(self, x: Array, y: NDArray[Any], first: bool, whole: bool, **task: Any) -> Self:
        if first:
            burn_in = min(100, len(x) // 5) if self.burn_in is None else self.burn_in
            shared: dict[str, Any] = {"learner": self.learner, "scale": self.scale, "backend": self.backend}
            settings = {"seed": self._seed(), **(self.settings or {})}
            self.sweep_ = Sweep(x.shape[1], burn_in=burn_in, **shared, **task, **settings)
        order = (
            check_random_state(self.random_state).permutation(len(x))
            if whole and self.shuffle
            else slice(None)
        )
        self.sweep_.learn(x[order], y[order])
        self._finished: Sweep | None = None
        if whole:
            # A finished sweep learns no more, so `partial_fit` goes on from the one before the end.
            self._finished = copy.copy(self.sweep_)
            self._finished.finish()
        return self

    @property
    def best_(self) -> dict[str, Any]:
        """The winner's settings and scores."""
        check_is_fitted(self)
        return (self._finished or self.sweep_).results().best

    def _predict(self, x: Any) -> Array:
        check_is_fitted(self)
        return (self._finished or self.sweep_).predict(validate_data(self, x, reset=False, **_CHECKS))


class SweepRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts a number by the learner with the lowest error on rows that it had not yet learned."""

    def _take(self, x: Any, y: Any, first: bool, whole: bool) -> "SweepRegressor":
        x, y = validate_data(self, x, y, reset=first, y_numeric=True, **_CHECKS)
        return self._learn(x, y, first, whole)

    def fit(self, X: Any, y: Any) -> "SweepRegressor":
        return self._take(X, y, True, True)

    def partial_fit(self, X: Any, y: Any) -> "SweepRegressor":
        return self._take(X, y, not hasattr(self, "sweep_"), False)

    def predict(self, X: Any) -> Array:
        return self._predict(X)


class SweepClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts a class by the learner with the lowest log loss on rows that it had not yet learned."""

    def _take(self, x: Any, y: Any, classes: Any, first: bool, whole: bool) -> "SweepClassifier":
        x, y = validate_data(self, x, y, reset=first, **_CHECKS)
        check_classification_targets(y)
        if first:
            self.classes_ = np.unique(y if classes is None else classes)
        if len(self.classes_) < 2:
            raise ValueError("there is 1 class, and classifying needs at least two")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"{unknown} are not among the classes {self.classes_}")
        return self._learn(x, np.searchsorted(self.classes_, y), first, whole, classes=len(self.classes_))

    def fit(self, X: Any, y: Any) -> "SweepClassifier":
        return self._take(X, y, None, True, True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> "SweepClassifier":
        """The first call must be given all the `classes`."""
        first = not hasattr(self, "sweep_")
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        return self._take(X, y, classes, first, False)

    def predict_proba(self, X: Any) -> Array:
        found = self._predict(X)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
