"""Thousands to millions of online learners over one data stream, on the GPU or in SIMD."""

import os

from ._incremental import Ensemble, Forecast, Sweep
from ._results import Results
from ._run import Run, ensemble, load, merge, resume, sweep

__all__ = ["Ensemble", "Forecast", "Results", "Run", "Sweep", "ensemble", "load", "merge", "resume", "sweep"]

# Without this folder, Mesa's layer for choosing a display's GPU prints errors. Adapters are chosen here.
if "XDG_RUNTIME_DIR" not in os.environ:
    os.environ.setdefault("NODEVICE_SELECT", "1")
