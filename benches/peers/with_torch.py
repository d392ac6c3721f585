"""PyTorch, with all learners or heads in one batched tensor, in place where it can be."""

from collections.abc import Callable
from itertools import pairwise

import torch
from problem import L2, Floats
from torch.nn.functional import silu, softplus

DEVICE = "gpu" if torch.cuda.is_available() else "cpu"
torch.set_default_device("cuda" if DEVICE == "gpu" else "cpu")


def sgd(*arrays: Floats) -> Callable[[], Floats]:
    x, y, rates = map(torch.tensor, arrays)

    def work() -> Floats:
        w, total, keep = torch.zeros(x.shape[1], len(rates)), torch.zeros(len(rates)), 1 - rates * L2
        for row, target in zip(x, y, strict=True):
            error = row @ w - target
            total.addcmul_(error, error)
            w.mul_(keep).addr_(row, rates * error, alpha=-1)
        return (total / len(y)).cpu().numpy()

    return work


def rls(*arrays: Floats) -> Callable[[], Floats]:
    x, y, forgetting = map(torch.tensor, arrays)

    def work() -> Floats:
        features, count = x.shape[1], len(forgetting)
        w, total, p = (
            torch.zeros(features, count),
            torch.zeros(count),
            torch.eye(features)[..., None].repeat(1, 1, count),
        )
        for row, target in zip(x, y, strict=True):
            error, gain = target - row @ w, (row @ p.view(features, -1)).view(features, count)
            share = 1 / (forgetting + row @ gain)
            total.addcmul_(error, error)
            w.addcmul_(gain, error * share)
            half = gain * share.sqrt()
            p.addcmul_(half[:, None], half[None], value=-1).div_(forgetting)
        return (total / len(y)).cpu().numpy()

    return work


def mlp(
    x: Floats, y: Floats, heads: int, sizes: tuple[int, ...], batch: int, steps: int
) -> Callable[[], tuple[float, float]]:
    inputs, targets = torch.tensor(x), torch.tensor(y)
    start = [(torch.randn(heads, a, b) * 0.5 / a**0.5, torch.zeros(heads, 1, b)) for a, b in pairwise(sizes)]

    def work() -> tuple[float, float]:
        layers = [[tensor.clone().requires_grad_() for tensor in layer] for layer in start]
        adam, losses = (
            torch.optim.Adam([tensor for layer in layers for tensor in layer], 1e-3, fused=True),
            [],
        )
        for rows in torch.randint(len(x), (steps, heads, batch)):
            values = inputs[rows]
            for weight, bias in layers[:-1]:
                values = silu(torch.baddbmm(bias, values, weight))
            mean, raw = torch.baddbmm(layers[-1][1], values, layers[-1][0]).chunk(2, -1)
            log_variance = softplus(10.5 - softplus(0.5 - raw)) - 10
            loss = ((mean - targets[rows]) ** 2 * torch.exp(-log_variance) + log_variance).mean((1, 2)).sum()
            adam.zero_grad()
            loss.backward()
            adam.step()
            losses.append(loss.detach())
        return float(losses[0]), float(losses[-1])

    return work


PEERS = {"sgd": [sgd], "rls": [rls], "mlp": [mlp]}
