"""Checks that are too long for the tests: a hundred million rows, and a million idle ones."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/manyfit").resolve()
NOISE = 0.1


def sweep(folder: Path, words: str) -> tuple[NDArray[np.float64], float]:
    """Each learner's mse, and the peak memory in MiB by GNU time."""
    command = ["time", "-f", "%M", str(BINARY), "sweep", *words.split(), "--out", "run", "--overwrite"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    with open(folder / "run/summary.csv", newline="") as file:
        errors = np.array([float(row["mse"] or "nan") for row in csv.DictReader(file)])
    return errors, int(done.stderr.split()[-1]) / 1024


def many_rows(folder: Path) -> None:
    grid = "--learner sgd,rls -p lr=log:1e-4:0.03:8 -p window=log:30:1e5:8 --no-second-pass"
    for rows in (10**6, 10**7, 10**8):
        ours, memory = sweep(folder, f"stream:stationary,rows={rows},features=4 {grid} --backend cpu")
        exact, _ = sweep(folder, f"stream:stationary,rows={rows},features=4 {grid} --backend reference")
        print(
            f"{rows:>11,} rows: {memory:.0f} MiB, and mse within {np.max(abs(ours / exact - 1)):.1e} of f64"
        )


def idle_rows(folder: Path) -> None:
    random, active, idle = np.random.default_rng(0), 100_000, 1_000_000
    x = random.normal(size=(2 * active + idle, 4))
    x[active : active + idle] = x[active]
    y = x @ [1, 2, 3, 4] + NOISE * random.normal(size=len(x))
    y[-active:] -= x[-active:] @ [3, 0, 1, 8]
    np.save(folder / "idle.npy", np.column_stack([x, y]))
    for backend in ("cpu", "gpu"):
        sweep(folder, f"idle.npy --target 4 --learner rls -p window=log:10:5000:64 --backend {backend}")
        curves = np.load(folder / "run/curves.npy")
        print(
            f"After {idle:,} idle rows and a change, on {backend}: {np.isfinite(curves).all(1).sum()} of "
            f"{len(curves)} are finite, and the worst ends at {curves[:, -1].max() / NOISE**2:.2f}× the noise"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        many_rows(Path(scratch))
        idle_rows(Path(scratch))
