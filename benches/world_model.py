"""Times `fit` and sampled rollouts of 7 heads of 4×200 beside PyTorch on the CPU, at Hopper's sizes.

    python benches/world_model.py

PyTorch's ensemble is laid out as mbrl-lib's is: stacked weights, a bootstrap sample for each head,
validation after each epoch, and rollouts that share the trajectories out among the heads.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import manyfit

STATES, ACTIONS, HEADS, HIDDEN, BATCH = 11, 3, 7, (200, 200, 200, 200), 256
TRANSITIONS, EPOCHS, TRAJECTORIES, HORIZON = 20_000, 5, 3500, 15


class TorchEnsemble(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = [STATES + ACTIONS, *HIDDEN, 2 * (STATES + 1)]
        shapes = list(pairwise(sizes))
        self.weights = torch.nn.ParameterList(torch.randn(HEADS, a, b) / a**0.5 for a, b in shapes)
        self.biases = torch.nn.ParameterList(torch.zeros(HEADS, 1, b) for _, b in shapes)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, functional.silu(x) if layer else x, weight)
        mean, raw = x.chunk(2, dim=-1)
        return mean, functional.softplus(10.5 - functional.softplus(0.5 - raw)) - 10

    def fit(self, x: torch.Tensor, y: torch.Tensor) -> None:
        x, y = (x - x.mean(0)) / x.std(0), (y - y.mean(0)) / y.std(0)
        count = len(x) * 9 // 10
        samples = torch.randint(count, (HEADS, count))
        optimizer = torch.optim.Adam(self.parameters(), 1e-3, fused=True)
        for _ in range(EPOCHS):
            for rows in samples[:, torch.randperm(count)].split(BATCH, dim=1):
                mean, log_variance = self(x[rows])
                optimizer.zero_grad()
                ((mean - y[rows]) ** 2 * (-log_variance).exp() + log_variance).mean().backward()
                optimizer.step()
            with torch.no_grad():
                ((self(x[count:].expand(HEADS, -1, -1))[0] - y[count:]) ** 2).mean((1, 2))

    @torch.inference_mode()
    def rollout(self, states: torch.Tensor, actions: torch.Tensor, disagreement: bool) -> list[torch.Tensor]:
        path, rows = [], torch.arange(len(states))
        for step in actions.unbind(1):
            x = torch.cat([states, step], 1)
            if disagreement:
                means, log_variances = self(x.expand(HEADS, -1, -1))
                heads = torch.randint(HEADS, rows.shape)
                mean, log_variance = means[heads, rows], log_variances[heads, rows]
                path.append(((means - means.mean(0)) ** 2).mean(0))
            else:
                order = torch.randperm(len(states))
                shared = self(x[order].view(HEADS, -1, x.shape[1]))
                mean, log_variance = (part.flatten(0, 1)[order.argsort()] for part in shared)
            drawn = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
            states = states + 0.01 * drawn[:, :STATES]
            path += [states, drawn[:, STATES]]
        return path


def seconds(work: Callable[[], Any], clock: Callable[[], float]) -> float:
    """The least of three."""
    times = []
    for _ in range(3):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, on a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    random = np.random.default_rng(0)
    x = random.normal(size=(TRANSITIONS, STATES + ACTIONS))
    y = 0.01 * np.tanh(x @ random.normal(size=(STATES + ACTIONS, STATES + 1)))
    states, plans = x[:, :STATES], random.normal(size=(TRAJECTORIES, HORIZON, ACTIONS))
    steps = states, x[:, STATES:], states + y[:, :STATES], y[:, STATES]
    starts = states[:TRAJECTORIES]
    tensors = [torch.tensor(array, dtype=torch.float32) for array in (x, y, starts, plans)]

    ours = manyfit.Ensemble(
        STATES, ACTIONS, reward=True, heads=HEADS, hidden=HIDDEN, batch=BATCH, backend="cpu"
    )
    theirs = TorchEnsemble()
    cases = {
        "fit": (lambda: ours.fit(*steps, epochs=EPOCHS), lambda: theirs.fit(*tensors[:2])),
        "sampled rollouts": (
            lambda: ours.rollout(starts, plans, propagation="step", sample=True, disagreement=False),
            lambda: theirs.rollout(*tensors[2:], False),
        ),
        "with disagreement": (
            lambda: ours.rollout(starts, plans, propagation="step", sample=True),
            lambda: theirs.rollout(*tensors[2:], True),
        ),
    }
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print(f"{'seconds':18} {'manyfit':>8} {'PyTorch':>8} {'ratio':>6}")
    for name, pair in cases.items():
        own, other = (seconds(work, clock) for work in pair)
        print(f"{name:18} {own:8.3f} {other:8.3f} {other / own:6.1f}", flush=True)


if __name__ == "__main__":
    main()
