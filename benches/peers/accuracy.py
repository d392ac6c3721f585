"""Scores the default sweep's live predictions beside River's models, on data that River ships or makes.

Every row is predicted and then learned. The score is log loss or mse from row 100 on.
"""

import argparse
import csv
import io
import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from river import datasets, forest, linear_model, neighbors, preprocessing, tree
from river.datasets import synth

Rows = list[tuple[dict[Any, float], Any]]
FIRST_SCORED, MOST_ROWS, LEAST_CHANCE = 100, 5000, 1e-7

CLASSES = {
    "Bananas": datasets.Bananas(),
    "Phishing": datasets.Phishing(),
    "ImageSegments": datasets.ImageSegments(),
    "Waveform": synth.Waveform(seed=7),
    "SEA": synth.SEA(noise=0.1, seed=7),
    "Sine": synth.Sine(classification_function=2, seed=7),
}
NUMBERS = {
    "TrumpApproval": datasets.TrumpApproval(),
    "ChickWeights": datasets.ChickWeights(),
    "Friedman": synth.Friedman(seed=7),
}
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "softmax": linear_model.SoftmaxRegression,
    "Hoeffding tree": tree.HoeffdingTreeClassifier,
    "adaptive forest": lambda: forest.ARFClassifier(seed=0),
    "Mondrian forest": lambda: forest.AMFClassifier(seed=0),
    "neighbours": neighbors.KNNClassifier,
}
REGRESSORS: dict[str, Callable[[], Any]] = {
    "linear": lambda: linear_model.LinearRegression(intercept_lr=0.1),
    "Hoeffding tree": tree.HoeffdingTreeRegressor,
    "adaptive forest": lambda: forest.ARFRegressor(seed=0),
    "Mondrian forest": lambda: forest.AMFRegressor(seed=0),
    "neighbours": neighbors.KNNRegressor,
}


def log_loss(chance: float) -> float:
    return -math.log(max(chance, LEAST_CHANCE))


def river_losses(model: Any, rows: Rows, classifies: bool) -> list[float]:
    model = preprocessing.StandardScaler() | model
    losses = []
    for x, y in rows:
        if classifies:
            losses.append(log_loss(model.predict_proba_one(x).get(y, 0.0)))
        else:
            losses.append(((model.predict_one(x) or 0.0) - y) ** 2)
        model.learn_one(x, y)
    return losses[FIRST_SCORED:]


def our_losses(binary: Path, rows: Rows, classifies: bool) -> list[float]:
    names = [f"x{place}" for place in range(len(rows[0][0]))]
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as file:
        lines = [[*x.values(), f"c{y}" if classifies else y] for x, y in rows]
        csv.writer(file).writerows([[*names, "y"], *lines])
        file.flush()
        command = [binary, "sweep", file.name, "--target", "y", "--predictions", "-"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    scored = list(zip(csv.DictReader(io.StringIO(output)), rows, strict=True))[FIRST_SCORED:]
    if classifies:
        return [log_loss(float(line[f"p_c{y}"])) for line, (_, y) in scored]
    return [(float(line["prediction"]) - y) ** 2 for line, (_, y) in scored]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/manyfit"))
    binary = parser.parse_args().binary
    print("| Data | Rows | Score | manyfit | River's best | Its model |\n|---|--:|---|--:|--:|---|")
    for name, data in (CLASSES | NUMBERS).items():
        rows, classifies = list(data.take(MOST_ROWS)), name in CLASSES
        count = len(rows) - FIRST_SCORED
        models = CLASSIFIERS if classifies else REGRESSORS
        theirs = {kind: sum(river_losses(new(), rows, classifies)) / count for kind, new in models.items()}
        best = min(theirs, key=theirs.__getitem__)
        ours = sum(our_losses(binary, rows, classifies)) / count
        score = "log loss" if classifies else "mse"
        print(f"| {name} | {len(rows):,} | {score} | {ours:.4g} | {theirs[best]:.4g} | {best} |", flush=True)


if __name__ == "__main__":
    main()
