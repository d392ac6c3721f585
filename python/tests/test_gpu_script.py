"""benches/gpu/run, with a stand-in for the binaries."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

GPU = Path(__file__).parents[2] / "benches/gpu"


@pytest.mark.parametrize("fixed_seconds", [0.01, 3.0, 20.0])
def test_the_rate_is_the_slope_whatever_the_fixed_cost(fixed_seconds):
    script = runpy.run_path(str(GPU / "time_case.py"))
    variant = script["Variant"](lambda rows: fixed_seconds + rows / 4e5, 2048, 10**7, 1)
    *_, last = script["estimates"](variant, 2.0)
    assert last == pytest.approx((4e5, fixed_seconds))


def run_with_adapter(folder, software):
    """The stand-in lists one adapter, hangs as the test suite, and fails at all else."""
    devices = json.dumps({"adapters": [{"name": "stand-in", "software": software}]})
    scripts = {"manyfit": f"[ $1 = devices ] && echo '{devices}'", "suite": "sleep 60"}
    for name, line in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    command = [sys.executable, GPU / "run", folder / "gpu.json", "sgd-2-4", "--bin", folder, "--seconds=2"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_software_adapter_is_refused_at_once(tmp_path):
    done = run_with_adapter(tmp_path, software=True)
    assert done.returncode == 1 and "only stand-in, which is software" in done.stderr
    assert not (tmp_path / "gpu.json").exists()


def test_a_stage_that_hangs_or_fails_ends_only_itself(tmp_path):
    assert run_with_adapter(tmp_path, software=False).returncode == 1
    stages = json.loads((tmp_path / "gpu.json").read_text())["stages"]
    assert list(stages)[:3] == ["tests", "manyfit sgd-2-4", "bench"]
    assert stages["tests"]["outcome"] == "out of time" and stages["bench"]["outcome"] == "exit code 1"
