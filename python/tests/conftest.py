import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 3)) * [1, 10, 0.1] + [0, 100, 0]
    return x, x @ [1, 0.2, -5] + random.normal(0, 0.3, len(x))


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command that the wheel installs, in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))

    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "manyfit", *words], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
