"""A hand-written CUDA kernel through CuPy. It is the ceiling wherever a learner fits in registers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cupy
import numpy as np
from problem import L2, Floats

DEVICE, THREADS = "gpu", 128


def sweep(learner: str, x: Floats, y: Floats, values: Floats) -> Callable[[], Floats]:
    options = (
        f"-DLEARNER={learner}",
        f"-DFEATURES={x.shape[1]}",
        f"-DL2={L2}",
        "--use_fast_math",
        "--std=c++17",
    )
    kernel = cupy.RawKernel(Path(__file__).with_name("kernels.cu").read_text(), "sweep", options)
    rows, settings, errors = (
        cupy.asarray(np.column_stack([x, y])),
        cupy.asarray(values),
        cupy.empty(len(values), "f4"),
    )

    def work() -> Floats:
        kernel(
            (-(-len(values) // THREADS),),
            (THREADS,),
            (rows, np.int32(len(y)), settings, np.int32(len(values)), errors),
        )
        return errors.get()

    return work


PEERS = {"sgd": [partial(sweep, "Sgd")], "rls": [partial(sweep, "Rls")]}
