"""Every learner's results, as arrays."""

import html
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._tables import Array


class Results:
    """What `summary.csv`, `curves.npy` and `weights.npy` hold."""

    def __init__(self, results: _core.Results) -> None:
        self._given = results

    @cached_property
    def _results(self) -> _core.Results:
        return self._given

    def __len__(self) -> int:
        return self._results.learners()

    def __repr__(self) -> str:
        return f"<manyfit.{type(self).__name__}: {self._results.headline()}>"

    def __str__(self) -> str:
        return self._results.leaderboard(10)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space:pre;overflow-x:auto">{html.escape(str(self))}</pre>'

    def _columns(self, start: int, stop: int) -> dict[str, NDArray[Any]]:
        found: dict[str, NDArray[Any]] = {}
        for name, numbers, codes, words in self._results.columns(start, stop):
            found[name] = numbers.astype(np.int64) if name == "learner" else numbers
            if words:
                found[name] = np.array([*words, None], object)[codes]
                found[name][~np.isnan(numbers)] = numbers[~np.isnan(numbers)]
        return found

    @cached_property
    def summary(self) -> dict[str, NDArray[Any]]:
        """The columns of `summary.csv`, which `pandas.DataFrame` accepts. An empty cell is NaN or None."""
        return self._columns(0, len(self))

    @cached_property
    def best(self) -> dict[str, Any]:
        """The winner's row of the summary, without its empty cells.

        With several seeds, the scores are their means, and `spread` is the ranking score's standard deviation.
        """
        return self._row(self._results.winner())

    @cached_property
    def to_freeze(self) -> dict[str, Any]:
        """As `best`, for the learner to predict with once learning has stopped."""
        return self._row(self._results.to_freeze())

    def _row(self, learner: int) -> dict[str, Any]:
        row = {name: column.tolist()[0] for name, column in self._columns(learner, learner + 1).items()}
        row.update(self._results.over_seeds(learner))
        return {
            name: value
            for name, value in row.items()
            if value is not None and not (isinstance(value, float) and np.isnan(value))
        }

    @cached_property
    def curves(self) -> Array:
        """Learners × windows: the mean squared error or log loss in each window."""
        return self._results.curves().reshape(len(self), len(self.window_ends))

    @cached_property
    def window_ends(self) -> NDArray[np.int64]:
        """The rows scored by the end of each window."""
        return np.array(self._results.window_ends(), np.int64)

    @cached_property
    def window_updates(self) -> NDArray[np.int64]:
        """Learners × windows: an online ensemble's gradient steps by the end of each window."""
        return np.array(self._results.window_updates(), np.int64)

    def _weights(self, deviations: bool) -> Array:
        outputs = self._results.outputs()
        return self._results.weights(deviations).reshape(len(self), *([outputs] if outputs > 1 else []), -1)

    @cached_property
    def weights(self) -> Array:
        """Linear learners' weights on the features as scaled, with the intercept last; NaN for others."""
        return self._weights(False)

    @cached_property
    def weights_sd(self) -> Array:
        """Their posterior standard deviations; NaN for a learner without a posterior."""
        return self._weights(True)
