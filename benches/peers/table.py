"""Prints the docs' table from the results of `compare.py` or `benches/gpu/run`, and can draw their chart."""

import argparse
import json
import math
from pathlib import Path

NAMES = {
    "manyfit": "manyfit",
    "jax": "JAX",
    "numba": "Numba",
    "torch": "PyTorch",
    "cupy": "CUDA",
    "river": "River",
    "padasip": "padasip",
    "polars": "Polars",
    "pandas": "pandas",
}
NETWORKS = {
    "mlp-small": "mlp, 1,024 heads of 32x32",
    "mlp-mbpo": "mlp, 7 heads of 4×200",
    "rollout-small": "rollouts, 32 heads of 32x32",
    "rollout-mbpo": "rollouts, 7 heads of 4×200",
}


def title(case: str) -> str:
    family, *sizes = case.split("-")
    counts = (f"{int(size):,} {noun}" for size, noun in zip(sizes, ["features", "learners"], strict=False))
    return NETWORKS.get(case) or ", ".join([family, *counts])


def lead(speeds: dict[str, float]) -> tuple[float, str]:
    """Our speed over the fastest library's, and that library. The CUDA kernel is a ceiling, not a library."""
    rivals = [(speed, name) for name, speed in speeds.items() if name not in ("manyfit", "cupy")]
    speed, name = max(rivals, default=(math.nan, "manyfit"))
    return speeds["manyfit"] / speed, NAMES[name]


def lead_text(speeds: dict[str, float]) -> str:
    ratio, _ = lead(speeds)
    return "no peer" if math.isnan(ratio) else f"{ratio:.1f}×"


def draw(cases: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(8, 0.32 * len(cases) + 0.8), layout="constrained")
    leads = [lead(speeds) for speeds in cases.values()]
    bars = axes.barh([title(case) for case in cases], [ratio for ratio, _ in leads], color="#1f62b8")
    axes.bar_label(bars, [f"{ratio:.1f}× {name}" for ratio, name in leads], padding=4)
    axes.axvline(1, color="#6b7684", linestyle="--")
    axes.set(xlabel="manyfit's speed, as a multiple of the fastest peer's", xmargin=0.2)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    results = results.get("peers", results)
    cases, device = results["cases"], results["device"]
    peers = [name for name in NAMES if any(name in speeds for speeds in cases.values())]
    print(
        device["name"]
        + (": a software adapter, which says nothing about a GPU" if device["software"] else "")
    )
    print(
        "\n| Case | "
        + " | ".join(NAMES[name] for name in peers)
        + " | Lead |\n|---|"
        + "--:|" * (len(peers) + 1)
    )
    for case, speeds in cases.items():
        cells = [
            f"{speeds[name]:.2e}".replace("e+0", "e").replace("e+", "e") if name in speeds else ""
            for name in peers
        ]
        print(f"| {title(case)} | {' | '.join(cells)} | {lead_text(speeds)} |")
    if options.chart:
        draw(cases, options.chart)


if __name__ == "__main__":
    main()
