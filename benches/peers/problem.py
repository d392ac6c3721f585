"""What every peer computes. A linear peer returns each learner's mean squared error."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Takes rows, targets, and each learner's rate or forgetting factor. Returns the work to time.
Linear = Callable[[Floats, Floats, Floats], Callable[[], Floats]]
# Takes rows, targets, heads, layer sizes, batch and steps. Its work returns the loss before and after.
Network = Callable[[Floats, Floats, int, tuple[int, ...], int, int], Callable[[], tuple[float, float]]]

L2 = 1e-4
