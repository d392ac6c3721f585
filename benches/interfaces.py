"""Times what surrounds the kernels: parsing, the report, predict, checkpoints, and Python against Rust.

Needs pandas, and the Python package installed or on the path.
"""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas

import manyfit

BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/manyfit").resolve()
RANDOM = np.random.default_rng(0)


def best(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, number=number, repeat=5)) / number


def command(folder: Path, words: str) -> float:
    run = partial(
        subprocess.run, check=True, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    return best(lambda: run([BINARY, *words.split()]))


def parsing(folder: Path) -> None:
    for rows, columns in [(2_000_000, 4), (500_000, 20), (20_000, 500)]:
        pandas.DataFrame(RANDOM.normal(size=(rows, columns)).round(6)).add_prefix("c").to_csv(
            folder / "table.csv", index=False
        )
        theirs = best(lambda: pandas.read_csv(folder / "table.csv"))
        alone = command(folder, "columns table.csv")
        learning = command(folder, "sweep table.csv --target c0 --learner sgd -p lr=1e-4")
        print(
            f"CSV of {rows:,} × {columns}: pandas {theirs:.3f} s; reading {theirs / alone:.2f}× as fast,",
            end=" ",
        )
        print(f"and {theirs / learning:.2f}× with a learner")


def large_run(folder: Path) -> None:
    grid = "--learner sgd -p lr=log:1e-4:1:1000 -p l2=log:1e-6:1:1000"
    sweep = f"sweep stream:drift,rows=2000 {grid}"
    alone, saved = command(folder, sweep), command(folder, f"{sweep} --out run --overwrite")
    print(f"A million learners over 2,000 rows: {alone:.2f} s, or {saved:.2f} s with the run folder")
    size = (folder / "run/report.html").stat().st_size
    print(f"Their report, from the folder: {command(folder, 'report run'):.2f} s and {size / 1e6:.1f} MB")
    command(folder, "sweep stream:drift --learner rls --out small --overwrite")
    print(
        f"predict with intervals: {1e6 / command(folder, 'predict small stream:drift,rows=1000000'):.2e} rows/s"
    )


def python(folder: Path) -> None:
    x = RANDOM.normal(size=(400_000, 16))
    y = x @ RANDOM.normal(size=16) + RANDOM.normal(size=len(x))
    np.save(folder / "rows.npy", np.column_stack([x, y]))
    rust = command(folder, "sweep rows.npy --target 16 --learner sgd -p lr=log:1e-4:0.03:16384 --backend cpu")
    ours = best(
        lambda: manyfit.sweep(x, y, learner="sgd", lr=np.geomspace(1e-4, 0.03, 16384), backend="cpu").best
    )
    print(
        f"16,384 learners over 400,000 rows from Python: {ours:.2f} s, {ours / rust:.2f}× the command's time"
    )
    for learner, settings in [
        ("sgd", {"lr": np.geomspace(1e-4, 0.03, 1000)}),
        ("rls", {"window": np.geomspace(10, 1e4, 1000)}),
    ]:
        sweep = manyfit.Sweep(8, learner=learner, backend="cpu", **settings)
        rows = iter(zip(x[:, :8].copy(), y, strict=True))
        seconds = best(lambda sweep=sweep, rows=rows: sweep.learn(*next(rows)), 5000)
        print(f"learn on one row, 1,000 {learner} learners of 8 features: {seconds * 1e6:.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (parsing, large_run, python):
            benchmark(Path(scratch))
