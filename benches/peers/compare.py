"""Times the whole manyfit process beside each installed peer, and checks that they compute the same.

Peers are compiled and warmed up first, have their data in place, and run on as many rows as take them
about a third of a second. Each one's fastest variant counts.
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
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from problem import L2
from table import lead_text

PEERS = ("jax", "numba", "torch", "river", "padasip", "cupy")
CASES = {
    "cpu": "sgd-16-16384 sgd-256-4096 rls-8-4096 rls-32-1024 sgd-3-50000 sgd-37-5000 sgd-1000-700 rls-13-3000 rls-50-300 mlp-small mlp-mbpo",
    "gpu": "sgd-16-1048576 sgd-16-16384 sgd-256-65536 rls-8-262144 rls-32-16384 mlp-small mlp-mbpo",
}
# Heads, hidden layers and batch.
NETWORKS = {"mlp-small": (1024, (32, 32), 32), "mlp-mbpo": (7, (200,) * 4, 256)}
STATES, ACTIONS, TRANSITIONS = 11, 3, 20_000
PEER_SECONDS = 0.3


class Setup(NamedTuple):
    binary: str
    backend: str
    folder: Path
    seconds: float
    peers: dict[str, ModuleType]

    def manyfit(self, words: str, score: str) -> tuple[float, list[float]]:
        """The command's wall-clock seconds, run folder included, and each learner's score."""
        command = [self.binary, *words.split(), "--backend", self.backend, "--out", "run", "--overwrite"]
        seconds, _ = timed(
            lambda: subprocess.run(command, cwd=self.folder, check=True, capture_output=True), 1
        )
        with open(self.folder / "run/summary.csv", newline="") as file:
            return seconds, [float(row[score]) for row in csv.DictReader(file)]

    def variants(self, family: str) -> Iterator[tuple[str, ModuleType, Any]]:
        return (
            (name, peer, variant)
            for name, peer in self.peers.items()
            for variant in peer.PEERS.get(family, [])
        )


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def sized(seconds_of: Callable[[int], float], size: int, seconds: float, most: int) -> tuple[int, float]:
    """Grows a job until it takes about `seconds`. Returns its size and time."""
    while (took := seconds_of(size)) < seconds / 2 and size < most:
        size = min(int(size * min(seconds / took, 30)), most)
    return size, took


def linear(setup: Setup, family: str, features: int, learners: int) -> dict[str, float]:
    """Learner-updates per second."""
    random, most = np.random.default_rng(0), 2**27 // (features + 1)
    truth = random.normal(size=features).astype("f4")
    x = random.standard_normal((most // 8, features), "f4")
    y = x @ truth + 0.1 * random.standard_normal(len(x), "f4")
    name, ends, fixed = ("lr", (0.002 / features, 0.5 / features), f"l2={L2}")
    if family == "rls":
        name, ends, fixed = ("forgetting", (0.99, 0.9999), "prior_variance=1")
    values = np.geomspace(*ends, learners).astype("f4")

    def ours(rows: int, axis: str = f"log:{ends[0]}:{ends[1]}:{learners}") -> tuple[float, list[float]]:
        np.save(setup.folder / "rows.npy", np.resize(np.column_stack([x, y]), (rows, features + 1)))
        plain = "--scale none --no-intercept --burn-in 0"
        return setup.manyfit(
            f"sweep rows.npy --target {features} {plain} --learner {family} -p {name}={axis} -p {fixed}",
            "mse",
        )

    rows, took = sized(lambda rows: ours(rows)[0], 256, setup.seconds, most)
    speeds = {"manyfit": learners * rows / min(took, ours(rows)[0], ours(rows)[0])}
    for peer_name, peer, variant in setup.variants(family):
        own, errors = values[:: -(-learners // getattr(peer, "MOST_LEARNERS", learners))], {}

        def seconds_of(rows: int, variant: Any = variant, own: Any = own, errors: Any = errors) -> float:
            work = variant(x[:rows], y[:rows], own)
            took, errors["found"] = timed(work, 3)
            return took

        rows, took = sized(seconds_of, 64, PEER_SECONDS, len(x))
        sample = [0, len(own) // 2, -1]
        wanted = ours(rows, ",".join(map(str, own[sample].tolist())))[1]
        if np.allclose(errors["found"][sample], wanted, rtol=0.02):
            speeds[peer_name] = max(speeds.get(peer_name, 0), len(own) * rows / took)
        else:
            print(
                f"  {peer_name} gives {errors['found'][sample]} on {rows} rows, where manyfit gives {wanted}",
                file=sys.stderr,
            )
    return speeds


def network(setup: Setup, heads: int, hidden: tuple[int, ...], batch: int) -> dict[str, float]:
    """Batches per second, summed over heads. Ours includes testing on a holdout, and rollouts."""
    random = np.random.default_rng(0)
    x = random.standard_normal((TRANSITIONS, STATES + ACTIONS), "f4")
    y = np.tanh(x @ random.normal(0, 0.4, (STATES + ACTIONS, STATES + 1))).astype("f4")
    states = x[:, :STATES]
    np.savez(
        setup.folder / "log.npz",
        observations=states,
        actions=x[:, STATES:],
        next_observations=states + y[:, :STATES],
        rewards=y[:, -1],
    )

    def ours(epochs: int) -> float:
        settings = f"-p hidden={'x'.join(map(str, hidden))} -p lr=1e-3 -p batch={batch} -p epochs={epochs}"
        took, (error,) = setup.manyfit(
            f"ensemble log.npz --holdout 0.05 --heads {heads} --learner mlp {settings}", "test_mse"
        )
        if not error < y.var() / 2:
            sys.exit(f"manyfit's heads did not learn: test_mse {error}")
        return took

    epochs, took = sized(ours, 1, setup.seconds, 10_000)
    speeds = {"manyfit": heads * epochs * 0.95 * TRANSITIONS / batch / min(took, ours(epochs))}
    for name, _, variant in setup.variants("mlp"):
        steps = 40 if setup.backend == "cpu" else 400
        took, (before, after) = timed(
            variant(x, y, heads, (x.shape[1], *hidden, 2 * y.shape[1]), batch, steps), 3
        )
        if after < before:
            speeds[name] = heads * steps / took
    return speeds


def installed(backend: str) -> tuple[dict[str, ModuleType], list[str]]:
    """The peers that run where we do, and why the others do not."""
    found, absent = {}, []
    for name in PEERS:
        try:
            peer = importlib.import_module(f"with_{name}")
        except ImportError as error:
            absent.append(f"{name} (not installed: {error.name})")
            continue
        if peer.DEVICE == backend:
            found[name] = peer
        else:
            absent.append(f"{name} (it runs on the {peer.DEVICE})")
    return found, absent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="FAMILY-FEATURES-LEARNERS, mlp-small or mlp-mbpo")
    parser.add_argument("--binary", default="target/release/manyfit")
    parser.add_argument("--backend", choices=CASES, default="cpu")
    parser.add_argument("--seconds", type=float, default=3, help="about how long each of our runs takes")
    parser.add_argument("--json", type=Path, help="written again after each case")
    options = parser.parse_args()
    peers, absent = installed(options.backend)
    print("Left out:", ", ".join(absent) or "none")
    results: dict[str, Any] = {"backend": options.backend, "absent": absent, "cases": {}}
    for case in options.cases or CASES[options.backend].split():
        with tempfile.TemporaryDirectory() as folder:
            setup = Setup(
                str(Path(options.binary).resolve()), options.backend, Path(folder), options.seconds, peers
            )
            family, *sizes = case.split("-")
            speeds = (
                network(setup, *NETWORKS[case])
                if family == "mlp"
                else linear(setup, family, *map(int, sizes))
            )
            results["device"] = json.loads(Path(folder, "run/run.json").read_text())["device"]
        results["cases"][case] = speeds
        print(
            f"{case:15} {lead_text(speeds):>7}",
            *(f"{name} {speed:.3g}/s" for name, speed in speeds.items()),
            sep="  ",
            flush=True,
        )
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
