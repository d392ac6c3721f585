"""Times one case on manyfit or on one peer, and prints each estimate as a line of JSON when it has it.

A job is timed at two sizes. The slope between them is the rate, and the rest is the fixed cost:
start-up, launching, and for manyfit the run folder. A later line for a variant replaces an earlier one.
"""

import argparse
import csv
import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))
from compare import ACTIONS, NETWORKS, STATES, TRANSITIONS
from problem import L2

# How much longer the larger job should take. A whole process varies far more than a peer's call.
OUR_GAP_SECONDS, PEER_GAP_SECONDS = 2.0, 0.2
HOLDOUT = 0.05


class Estimate(NamedTuple):
    units_per_second: float
    fixed_seconds: float


class Variant(NamedTuple):
    """One way to run a case. Its size is in rows, epochs or batches."""

    seconds_of: Callable[[int], float]
    smallest: int
    largest: int
    updates_per_unit: float


def estimates(variant: Variant, gap_seconds: float) -> Iterator[Estimate]:
    """Grows a job until it takes `gap_seconds` more than at its smallest, whatever the fixed cost."""
    seconds_of, smallest, largest, _ = variant
    base = seconds_of(smallest)
    size, gap = smallest, 0.0
    while gap < gap_seconds and size < largest:
        growth = min(max(1.3 * gap_seconds / max(gap, 1e-9), 2), 8 if size == smallest else 32)
        size = min(smallest + int(max(size - smallest, smallest) * growth), largest)
        gap = seconds_of(size) - base
        # A shorter gap could be noise.
        if gap > gap_seconds / 4:
            rate = (size - smallest) / gap
            yield Estimate(rate, max(base - smallest / rate, 0.0))


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Command(NamedTuple):
    binary: Path
    folder: Path

    def run(self, words: str, backend: str = "gpu") -> None:
        command = [self.binary, *words.split(), "--backend", backend, "--out", "run", "--overwrite"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"manyfit {words}: {done.stderr}")

    def scores(self, name: str) -> list[float]:
        with open(self.folder / "run/summary.csv", newline="") as file:
            return [float(row[name]) for row in csv.DictReader(file)]


class LinearCase:
    """Its rate is in learner-updates per second."""

    def __init__(self, command: Command, family: str, features: int, learners: int) -> None:
        self.command, self.family, self.features = command, family, features
        random = np.random.default_rng(0)
        self.most_rows = 2**27 // (features + 1)
        self.x = random.standard_normal((self.most_rows // 32, features), "f4")
        noise = 0.1 * random.standard_normal(len(self.x), "f4")
        self.y = self.x @ random.normal(size=features).astype("f4") + noise
        self.axis, ends, self.fixed = ("lr", (0.002 / features, 0.5 / features), f"l2={L2}")
        if family == "rls":
            self.axis, ends, self.fixed = ("forgetting", (0.99, 0.9999), "prior_variance=1")
        self.grid = f"log:{ends[0]}:{ends[1]}:{learners}"
        self.values = np.geomspace(*ends, learners).astype("f4")

    def sweep(self, rows: int, values: str, backend: str) -> float:
        table = np.resize(np.column_stack([self.x, self.y]), (rows, self.features + 1))
        np.save(self.command.folder / "rows.npy", table)
        plain = "--scale none --no-intercept --burn-in 0 --no-second-pass"
        grid = f"--learner {self.family} -p {self.axis}={values} -p {self.fixed}"
        words = f"sweep rows.npy --target {self.features} {plain} {grid}"
        return timed(lambda: self.command.run(words, backend))

    def ours(self) -> Variant:
        # Enough rows to fill the curves, whose size would otherwise grow with the job.
        return Variant(
            lambda rows: self.sweep(rows, self.grid, "gpu"), 2048, self.most_rows, len(self.values)
        )

    def peer(self, prepare: Any) -> Variant:
        def seconds_of(rows: int) -> float:
            work = prepare(self.x[:rows], self.y[:rows], self.values)
            errors = work()
            if rows == 64:
                sample = [0, len(self.values) // 2, -1]
                self.sweep(rows, ",".join(map(str, self.values[sample].tolist())), "cpu")
                np.testing.assert_allclose(errors[sample], self.command.scores("mse"), rtol=0.02)
            return min(timed(work), timed(work))

        return Variant(seconds_of, 64, len(self.x), len(self.values))


class NetworkCase:
    """Its rate is in batches per second, summed over heads."""

    def __init__(self, command: Command, heads: int, hidden: tuple[int, ...], batch: int) -> None:
        self.command, self.heads, self.hidden, self.batch = command, heads, hidden, batch
        random = np.random.default_rng(0)
        self.x = random.standard_normal((TRANSITIONS, STATES + ACTIONS), "f4")
        self.y = np.tanh(self.x @ random.normal(0, 0.4, (STATES + ACTIONS, STATES + 1))).astype("f4")

    def ours(self) -> Variant:
        states = self.x[:, :STATES]
        np.savez(
            self.command.folder / "log.npz",
            observations=states,
            actions=self.x[:, STATES:],
            next_observations=states + self.y[:, :STATES],
            rewards=self.y[:, -1],
        )
        settings = f"-p hidden={'x'.join(map(str, self.hidden))} -p lr=1e-3 -p batch={self.batch}"
        words = f"ensemble log.npz --holdout {HOLDOUT} --heads {self.heads} --learner mlp {settings}"

        def seconds_of(epochs: int) -> float:
            took = timed(lambda: self.command.run(f"{words} -p epochs={epochs}"))
            (error,) = self.command.scores("test_mse")
            assert epochs == 1 or error < self.y.var() / 2, f"the heads did not learn: test_mse {error}"
            return took

        return Variant(seconds_of, 1, 10_000, self.heads * (1 - HOLDOUT) * TRANSITIONS / self.batch)

    def peer(self, prepare: Any) -> Variant:
        sizes = (self.x.shape[1], *self.hidden, 2 * self.y.shape[1])

        def seconds_of(steps: int) -> float:
            work = prepare(self.x, self.y, self.heads, sizes, self.batch, steps)
            before, after = work()
            assert after < before, f"the heads did not learn: the loss went from {before} to {after}"
            return timed(work)

        return Variant(seconds_of, 20, 2000, self.heads)


def report(number: int, variant: Variant, gap_seconds: float) -> None:
    found = False
    for estimate in estimates(variant, gap_seconds):
        rate = estimate.units_per_second * variant.updates_per_unit
        print(
            json.dumps({"variant": number, "rate": rate, "fixed_seconds": estimate.fixed_seconds}), flush=True
        )
        found = True
    if not found:
        print(f"variant {number}: the largest job was too short to time", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("side", help="manyfit, or a peer such as jax")
    parser.add_argument("case", help="FAMILY-FEATURES-LEARNERS, mlp-small or mlp-mbpo")
    parser.add_argument("--rehearse", action="store_true", help="accepts a peer that runs on the CPU")
    options = parser.parse_args()
    family, *sizes = options.case.split("-")
    if options.side != "manyfit":
        peer = importlib.import_module(f"with_{options.side}")
        if peer.DEVICE != "gpu" and not options.rehearse:
            sys.exit(f"{options.side} does not reach the GPU here")
    with tempfile.TemporaryDirectory() as folder:
        command = Command(options.binary.resolve(), Path(folder))
        if family == "mlp":
            case = NetworkCase(command, *NETWORKS[options.case])
        else:
            case = LinearCase(command, family, *map(int, sizes))
        if options.side == "manyfit":
            variant = case.ours()
            # The driver compiles the kernel in the first run, and caches it for the rest.
            variant.seconds_of(variant.smallest)
            return report(0, variant, OUR_GAP_SECONDS)
        # The most unrolled variants come last and tend to be fastest, and time may run out.
        for number, prepare in reversed(list(enumerate(peer.PEERS.get(family, [])))):
            try:
                report(number, case.peer(prepare), PEER_GAP_SECONDS)
            except Exception as error:  # noqa: BLE001 - each library has its own errors for a full card
                print(f"variant {number}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
