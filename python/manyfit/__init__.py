"""Thousands to millions of online learners over one data stream, on the GPU or in SIMD."""

import os

from ._ensemble import Ensemble, Forecast
from ._help import document as _document
from ._incremental import Sweep
from ._results import Results
from ._run import Run, ensemble, load, merge, resume, sweep

__all__ = ["Ensemble", "Forecast", "Results", "Run", "Sweep", "ensemble", "load", "merge", "resume", "sweep"]

_document(sweep, is_ensemble=False)
_document(Sweep, is_ensemble=False)
_document(ensemble, is_ensemble=True)
_document(Ensemble, is_ensemble=True)

# Without this folder, Mesa's layer for choosing a display's GPU prints errors. Adapters are chosen here.
if "XDG_RUNTIME_DIR" not in os.environ:
    os.environ.setdefault("NODEVICE_SELECT", "1")
