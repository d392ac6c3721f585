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
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from problem import sweep
from table import lead_text

PEERS = ("jax", "numba", "torch", "river", "padasip", "polars", "pandas", "cupy")
CASES = {
    "cpu": "sgd-16-16384 sgd-256-4096 rls-8-4096 rls-32-1024 sgd-3-50000 sgd-37-5000 sgd-1000-700 rls-13-3000 rls-50-300 mlp-small mlp-mbpo "
    "adam-16-4096 adagrad-16-4096 autostep-16-2048 kalman-8-2048 kalman-32-512 logistic-16-8192 softmax-16-2048 laplace-8-1024 "
    "replay-16-8192 rollout-small rollout-mbpo predict-16",
    "gpu": "sgd-16-1048576 sgd-16-16384 sgd-256-65536 rls-8-262144 rls-32-16384 mlp-small mlp-mbpo",
}
# Heads, hidden layers and batch.
NETWORKS = {"mlp-small": (1024, (32, 32), 32), "mlp-mbpo": (7, (200,) * 4, 256)}
# Heads and hidden layers.
ROLLOUTS = {"rollout-small": (32, (32, 32)), "rollout-mbpo": (7, (200,) * 4)}
STARTS, HORIZON = 8192, 20
STATES, ACTIONS, TRANSITIONS = 11, 3, 20_000
PEER_SECONDS = 0.3
PLAIN = "--scale none --no-intercept --burn-in 0"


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


def agrees(peer: str, found: Any, wanted: Any, tolerance: float) -> bool:
    close = np.allclose(found, wanted, rtol=tolerance)
    if not close:
        print(f"  {peer} gives {found}, where manyfit gives {wanted}", file=sys.stderr)
    return close


def linear(setup: Setup, family: str, features: int, learners: int) -> dict[str, float]:
    """Learner-updates per second."""
    random, most = np.random.default_rng(0), 2**27 // (features + 1)
    problem = sweep(family, features)
    x = random.standard_normal((most // 8, features), "f4")
    if problem.classes:
        logits = x @ random.normal(0, features**-0.5, (features, problem.classes)).astype("f4")
        y = (logits + random.gumbel(size=logits.shape)).argmax(1).astype("f4")
    else:
        y = x @ random.normal(size=features).astype("f4") + 0.1 * random.standard_normal(len(x), "f4")
    values = np.geomspace(*problem.ends, learners).astype("f4")
    whole_range = "log:{}:{}:{}".format(*problem.ends, learners)

    def ours(rows: int, axis: str = whole_range) -> tuple[float, list[float]]:
        np.save(setup.folder / "rows.npy", np.resize(np.column_stack([x, y]), (rows, features + 1)))
        return setup.manyfit(
            f"sweep rows.npy --target {features} {PLAIN} {problem.flags} -p {problem.setting}={axis}",
            "log_loss" if problem.classes else "mse",
        )

    rows, took = sized(lambda rows: ours(rows)[0], 256, setup.seconds, most)
    speeds = {"manyfit": learners * rows / min(took, ours(rows)[0], ours(rows)[0])}
    for peer_name, peer, variant in setup.variants(family):
        swept, losses = values[:: -(-learners // getattr(peer, "MOST_LEARNERS", learners))], {}

        def seconds_of(rows: int, variant: Any = variant, swept: Any = swept, losses: Any = losses) -> float:
            took, losses["found"] = timed(variant(x[:rows], y[:rows], swept), 3)
            return took

        rows, took = sized(seconds_of, 64, PEER_SECONDS, len(x))
        sample = [0, len(swept) // 2, -1]
        wanted = ours(rows, ",".join(map(str, swept[sample].tolist())))[1]
        if agrees(peer_name, losses["found"][sample], wanted, problem.tolerance):
            speeds[peer_name] = max(speeds.get(peer_name, 0), len(swept) * rows / took)
    return {name: speed * problem.updates_per_row for name, speed in speeds.items()}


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


def read_tensors(path: Path) -> dict[str, Any]:
    """A safetensors file, in f32."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    entries = {name: entry for name, entry in json.loads(content[8:start]).items() if "dtype" in entry}
    return {
        name: np.ndarray(
            entry["shape"],
            {"F32": "<f4", "F64": "<f8"}[entry["dtype"]],
            content,
            start + entry["data_offsets"][0],
        ).astype("f4")
        for name, entry in entries.items()
    }


def rollouts(setup: Setup, heads: int, hidden: tuple[int, ...]) -> dict[str, float]:
    """Steps per second, summed over heads. Ours is what the rollouts add to a run, scoring included."""
    random, held_out = np.random.default_rng(0), STARTS + HORIZON - 1
    actions = random.standard_normal((2 * held_out, ACTIONS), "f4")
    states = np.zeros((len(actions) + 1, STATES), "f4")
    mixing = random.normal(0, 0.3, (STATES + ACTIONS, STATES))
    for t, action in enumerate(actions):
        states[t + 1] = np.tanh(np.hstack([states[t], action]) @ mixing)
    np.savez(
        setup.folder / "log.npz", observations=states[:-1], actions=actions, next_observations=states[1:]
    )

    def ours(starts: int) -> tuple[float, list[float]]:
        learner = f"--heads {heads} --learner mlp -p hidden={'x'.join(map(str, hidden))} -p batch=64"
        words = f"ensemble log.npz --holdout 0.5 {learner} --horizon {HORIZON} --rollouts {starts}"
        return min(setup.manyfit(words, "rollout_mse") for _ in range(3))

    without, _ = ours(1)
    took, wanted = ours(STARTS)
    # Besides the mean of all heads, manyfit follows two kinds of rollout that take one head a step.
    speeds = {"manyfit": STARTS * HORIZON * (heads + 2) / (took - without)}
    model = read_tensors(setup.folder / "run/model.safetensors")
    rows = held_out + np.arange(HORIZON)[:, None] + np.arange(STARTS)
    for name, _, variant in setup.variants("rollout"):
        took, (paths, _, _) = timed(variant(model, states[rows[0]], actions[rows]), 3)
        if agrees(name, np.mean((paths[-1] - states[rows[-1] + 1]) ** 2), wanted, 0.02):
            speeds[name] = max(speeds.get(name, 0), STARTS * HORIZON * heads / took)
    return speeds


def predictions(setup: Setup, features: int) -> dict[str, float]:
    """Rows per second through a linear model, from one CSV file to another."""
    random, names = np.random.default_rng(0), [f"x{j}" for j in range(features)]
    x = random.standard_normal((10_000, features))
    sample, rows, out = (setup.folder / name for name in ("sample.csv", "rows.csv", "out.csv"))
    table = np.column_stack([x, x @ random.normal(size=features)])
    np.savetxt(sample, table, "%.6f", ",", header=",".join([*names, "y"]), comments="")
    setup.manyfit(f"sweep sample.csv --target y {PLAIN} --learner sgd -p lr={0.1 / features}", "mse")
    weights = dict(zip(names, np.load(setup.folder / "run/weights.npy")[0].tolist(), strict=True))
    header, lines = sample.read_text().split("\n", 1)
    copies = 3200 // features + 1
    rows.write_text(f"{header}\n{lines * copies}")

    def ours() -> None:
        with open(out, "w") as file:
            subprocess.run([setup.binary, "predict", setup.folder / "run", rows], stdout=file, check=True)

    def written() -> Any:
        return np.loadtxt(out, delimiter=",", skiprows=1, max_rows=100)

    speeds = {"manyfit": copies * len(x) / timed(ours, 3)[0]}
    wanted = written()
    _, prediction, _, upper = wanted[0].tolist()
    for name, _, variant in setup.variants("predict"):
        took, _ = timed(partial(variant, rows, weights, upper - prediction, out), 3)
        if agrees(name, written(), wanted, 1e-3):
            speeds[name] = copies * len(x) / took
    return speeds


def measure(setup: Setup, case: str) -> dict[str, float]:
    name, *sizes = case.split("-")
    if name == "mlp":
        return network(setup, *NETWORKS[case])
    if name == "rollout":
        return rollouts(setup, *ROLLOUTS[case])
    if name == "predict":
        return predictions(setup, *map(int, sizes))
    return linear(setup, name, *map(int, sizes))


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
    parser.add_argument(
        "cases",
        nargs="*",
        help="SWEEP-FEATURES-LEARNERS, predict-FEATURES, or mlp or rollout with -small or -mbpo",
    )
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
            speeds = measure(setup, case)
            results["device"] = json.loads(Path(folder, "run/run.json").read_text())["device"]
        results["cases"][case] = speeds
        print(
            f"{case:17} {lead_text(speeds):>7}",
            *(f"{name} {speed:.3g}/s" for name, speed in speeds.items()),
            sep="  ",
            flush=True,
        )
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
