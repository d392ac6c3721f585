"""padasip, a learner at a time on one core."""

from collections.abc import Callable

import numpy as np
from padasip.filters import FilterRLS
from problem import Floats

DEVICE, MOST_LEARNERS = "cpu", 4


def rls(x: Floats, y: Floats, factors: Floats) -> Callable[[], Floats]:
    def error(forgetting: float) -> float:
        return np.mean(FilterRLS(x.shape[1], mu=forgetting, eps=1.0, w="zeros").run(y, x)[1] ** 2)

    return lambda: np.array([error(forgetting) for forgetting in factors.tolist()])


PEERS = {"rls": [rls]}
