"""JAX: `vmap` over `scan`, and the same with learners as the last axis, at several unrollings."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from problem import L2, Floats

# The default on recent GPUs has ten bits of mantissa.
jax.config.update("jax_default_matmul_precision", "highest")
DEVICE = jax.default_backend()


def sgd_vmap(x: Any, y: Any, rates: Any, unroll: int) -> Any:
    def learner(lr: Any) -> Any:
        def step(carry: Any, row: Any) -> Any:
            w, total = carry
            error = w @ row[0] - row[1]
            return (w * (1 - lr * L2) - lr * error * row[0], total + error * error), None

        return jax.lax.scan(step, (jnp.zeros(x.shape[1]), 0.0), (x, y), unroll=unroll)[0][1]

    return jax.vmap(learner)(rates) / len(y)


def sgd_lanes(x: Any, y: Any, rates: Any, unroll: int) -> Any:
    def step(carry: Any, row: Any) -> Any:
        w, total = carry
        error = row[0] @ w - row[1]
        return (w * (1 - rates * L2) - row[0][:, None] * (rates * error), total + error * error), None

    start = jnp.zeros((x.shape[1], len(rates))), jnp.zeros(len(rates))
    return jax.lax.scan(step, start, (x, y), unroll=unroll)[0][1] / len(y)


def rls_vmap(x: Any, y: Any, factors: Any, unroll: int) -> Any:
    def learner(forgetting: Any) -> Any:
        def step(carry: Any, row: Any) -> Any:
            w, p, total = carry
            error, gain = row[1] - w @ row[0], p @ row[0]
            share = 1 / (forgetting + row[0] @ gain)
            return (
                w + gain * (error * share),
                (p - jnp.outer(gain, gain) * share) / forgetting,
                total + error * error,
            ), None

        start = jnp.zeros(x.shape[1]), jnp.eye(x.shape[1]), 0.0
        return jax.lax.scan(step, start, (x, y), unroll=unroll)[0][2]

    return jax.vmap(learner)(factors) / len(y)


def prepared(sweep: Any, x: Floats, y: Floats, values: Floats) -> Callable[[], Floats]:
    arrays = jax.device_put((x, y, values))
    return lambda: np.asarray(sweep(*arrays))


def forward(layers: Any, x: Any) -> Any:
    """Each head's means and log-variances."""
    for weight, bias in layers[:-1]:
        x = jax.nn.silu(x @ weight + bias)
    mean, raw = jnp.split(x @ layers[-1][0] + layers[-1][1], 2, -1)
    return mean, jax.nn.softplus(10.5 - jax.nn.softplus(0.5 - raw)) - 10


def likelihood(layers: Any, x: Any, y: Any) -> Any:
    mean, log_variance = forward(layers, x)
    return ((mean - y) ** 2 * jnp.exp(-log_variance) + log_variance).mean((1, 2)).sum()


@jax.jit
def train(layers: Any, x: Any, y: Any, batches: Any) -> Any:
    adam = optax.adam(1e-3)

    def step(carry: Any, rows: Any) -> Any:
        loss, gradient = jax.value_and_grad(likelihood)(carry[0], x[rows], y[rows])
        change, state = adam.update(gradient, carry[1])
        return (optax.apply_updates(carry[0], change), state), loss

    return jax.lax.scan(step, (layers, adam.init(layers)), batches)[1]


def mlp(
    x: Floats, y: Floats, heads: int, sizes: tuple[int, ...], batch: int, steps: int
) -> Callable[[], tuple[float, float]]:
    random = np.random.default_rng(0)
    shapes = pairwise(sizes)
    layers = [
        (random.normal(0, 0.5 / a**0.5, (heads, a, b)).astype("f4"), np.zeros((heads, 1, b), "f4"))
        for a, b in shapes
    ]
    arrays = jax.device_put((layers, x, y, random.integers(len(x), size=(steps, heads, batch))))
    return lambda: tuple(np.asarray(train(*arrays))[[0, -1]])


@jax.jit
def roll_out(model: Any, states: Any, actions: Any) -> Any:
    count = sum(name.endswith(".weight") for name in model)
    layers = [(model[f"layers.{layer}.weight"], model[f"layers.{layer}.bias"]) for layer in range(count)]

    def step(state: Any, action: Any) -> Any:
        x = (jnp.hstack([state, action]) - model["input_shift"]) * model["input_factor"]
        means, log_variances = forward(layers, x[None])
        spread = model["output_spread"]
        state = state + means.mean(0) * spread + model["output_shift"]
        return state, (state, means.var(0) * spread**2, jnp.exp(log_variances).mean(0) * spread**2)

    return jax.lax.scan(step, states, actions)[1]


def rollout(model: dict[str, Floats], states: Floats, actions: Floats, together: int) -> Callable[[], Any]:
    """`together` rollouts at a time, since a few stay in cache."""
    tensors = jax.device_put(model)
    lots = [
        jax.device_put((states[first : first + together], actions[:, first : first + together]))
        for first in range(0, len(states), together)
    ]
    return lambda: tuple(map(np.hstack, zip(*[roll_out(tensors, *lot) for lot in lots], strict=True)))


def unrolled(*sweeps: Any) -> list[Any]:
    return [
        partial(prepared, jax.jit(partial(sweep, unroll=unroll))) for sweep in sweeps for unroll in (1, 4, 16)
    ]


PEERS = {
    "sgd": unrolled(sgd_vmap, sgd_lanes),
    "rls": unrolled(rls_vmap),
    "mlp": [mlp],
    "rollout": [partial(rollout, together=together) for together in (256, 2048)],
}
