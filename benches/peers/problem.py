"""What every peer computes. A linear peer returns each learner's mean squared error or log loss."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Takes rows, targets, and each learner's value of the swept setting. Returns the work to time.
Linear = Callable[[Floats, Floats, Floats], Callable[[], Floats]]
# Takes rows, targets, heads, layer sizes, batch and steps. Its work returns the loss before and after.
Network = Callable[[Floats, Floats, int, tuple[int, ...], int, int], Callable[[], tuple[float, float]]]
# Takes an exported model's tensors, the first states and each step's actions. Its work returns each
# step's mean next states, their variance across heads and their predicted noise.
Rollout = Callable[[dict[str, Floats], Floats, Floats], Callable[[], tuple[Floats, Floats, Floats]]]
# Reads a CSV file, multiplies its columns by the weights, and writes each row's number, its prediction,
# and the ends of an interval with the given half-width.
Predict = Callable[[Path, dict[str, float], float, Path], None]

L2 = 1e-4
CLASSES = 4
REPLAY_SIZE, REPLAY_RATIO = 1000, 4


class Sweep(NamedTuple):
    """A sweep of one setting over a logarithmic range."""

    flags: str
    setting: str
    ends: tuple[float, float]
    # 0 for a numeric target.
    classes: int = 0
    updates_per_row: int = 1
    # How far a peer's scores may be from manyfit's.
    tolerance: float = 0.02


def sweep(name: str, features: int) -> Sweep:
    rates = (0.002 / features, 0.5 / features)
    sgd = f"--learner sgd -p l2={L2}"
    replay = f"{sgd} -p replay=fifo -p replay_size={REPLAY_SIZE} -p replay_ratio={REPLAY_RATIO}"
    return {
        "sgd": Sweep(sgd, "lr", rates),
        "adam": Sweep("--learner adam", "lr", (1e-4, 3e-2)),
        "adagrad": Sweep("--learner adagrad", "lr", (1e-2, 1)),
        "autostep": Sweep("--learner autostep", "lr", rates),
        "rls": Sweep("--learner rls -p prior_variance=1", "forgetting", (0.99, 0.9999)),
        "kalman": Sweep("--learner kalman -p prior_variance=1", "process_noise", (1e-8, 1e-3)),
        "logistic": Sweep(sgd, "lr", rates, classes=2),
        "softmax": Sweep(f"{sgd} --loss softmax", "lr", rates, classes=CLASSES),
        "laplace": Sweep("--learner laplace", "prior_variance", (0.1, 10), classes=2),
        # A peer draws other rows from the buffer, which matters least at low rates.
        "replay": Sweep(replay, "lr", (2e-5, 2e-4), updates_per_row=REPLAY_RATIO, tolerance=0.05),
    }[name]
