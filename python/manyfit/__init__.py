"""Thousands to millions of online learners over one data stream, on the GPU or in SIMD."""

from ._incremental import Ensemble, Forecast, Sweep
from ._results import Results
from ._run import Run, ensemble, load, merge, resume, sweep

__all__ = ["Ensemble", "Forecast", "Results", "Run", "Sweep", "ensemble", "load", "merge", "resume", "sweep"]
