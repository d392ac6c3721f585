"""River, a learner at a time on one core. Its rows are made into dictionaries beforehand."""

from collections.abc import Callable

import numpy as np
from problem import L2, Floats
from river import linear_model, optim

DEVICE, MOST_LEARNERS = "cpu", 4


def sgd(x: Floats, y: Floats, rates: Floats) -> Callable[[], Floats]:
    rows = [(dict(enumerate(row)), target) for row, target in zip(x.tolist(), y.tolist(), strict=True)]

    def error(lr: float) -> float:
        # River's squared loss has twice our gradient.
        model, total = linear_model.LinearRegression(optim.SGD(lr / 2), l2=2 * L2, intercept_lr=0), 0.0
        for row, target in rows:
            total += (model.predict_one(row) - target) ** 2
            model.learn_one(row, target)
        return total / len(rows)

    return lambda: np.array([error(lr) for lr in rates.tolist()])


PEERS = {"sgd": [sgd]}
