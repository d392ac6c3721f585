"""Numba on all cores, with a learner to a thread or with learners side by side in SIMD lanes."""

from functools import partial
from typing import Any

import numba
import numpy as np
from problem import CLASSES, L2, REPLAY_RATIO, REPLAY_SIZE, Floats

DEVICE = "cpu"
F = np.float32
ONE, PENALTY = F(1), F(L2)
compiled = numba.njit(parallel=True, fastmath=True, error_model="numpy")
inlined = numba.njit(inline="always", fastmath=True, error_model="numpy")


@compiled
def sgd_threads(x: Floats, y: Floats, rates: Floats) -> Floats:
    totals = np.zeros(len(rates), F)
    for learner in numba.prange(len(rates)):
        w, keep, total = np.zeros(x.shape[1], F), ONE - rates[learner] * PENALTY, F(0)
        for t in range(len(y)):
            error = -y[t]
            for j in range(len(w)):
                error += w[j] * x[t, j]
            step = rates[learner] * error
            for j in range(len(w)):
                w[j] = w[j] * keep - step * x[t, j]
            total += error * error
        totals[learner] = total
    return totals / len(y)


def in_tiles(lanes: int) -> Any:
    """Spreads over the cores a function that runs one tile of learners and returns their summed losses."""

    def spread(function: Any) -> Any:
        play = numba.njit(fastmath=True, error_model="numpy")(function)

        @compiled
        def sweep(x: Floats, y: Floats, values: Floats) -> Floats:
            totals = np.zeros(len(values))
            for tile in numba.prange((len(values) + lanes - 1) // lanes):
                first, end = tile * lanes, min((tile + 1) * lanes, len(values))
                padded = np.full(lanes, values[first])
                padded[: end - first] = values[first:end]
                totals[first:end] = play(x, y, padded, lanes)[: end - first]
            return totals / len(y)

        return sweep

    return spread


@inlined
def multiply(out: Floats, w: Floats, row: Floats, start: float, lanes: int) -> None:
    """out = start + row · w, in each lane."""
    for k in range(lanes):
        out[k] = start
    for j in range(len(row)):
        value = row[j]
        for k in range(lanes):
            out[k] += w[j, k] * value


@inlined
def descend(w: Floats, keep: Floats, steps: Floats, row: Floats, lanes: int) -> None:
    for j in range(len(row)):
        value = row[j]
        for k in range(lanes):
            w[j, k] = w[j, k] * keep[k] - steps[k] * value


@inlined
def exp(z: float) -> float:
    """To 3e-6, for z up to 87. Without Intel's SVML, `np.exp` is a call that stops a loop from vectorising."""
    whole = np.floor(max(z, F(-87)) * F(1.442695) + F(0.5))
    r = max(z, F(-87)) - whole * F(0.6931472)
    near_one = ONE + r * (ONE + r * (F(1 / 2) + r * (F(1 / 6) + r * (F(1 / 24) + r * F(1 / 120)))))
    return near_one * np.int32((np.int32(whole) + 127) << 23).view(F)


@inlined
def log(value: float) -> float:
    """To 2e-5, for positive values, and vectorisable like `exp`."""
    bits = F(value).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(F)
    s = (mantissa - ONE) / (mantissa + ONE)
    series = s * (F(2) + s * s * (F(2 / 3) + s * s * (F(2 / 5) + s * s * F(2 / 7))))
    return F(np.int32((bits >> 23) - 127)) * F(0.6931472) + series


@in_tiles(256)
def sgd_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    w, keep = np.zeros((x.shape[1], lanes), F), ONE - lr * PENALTY
    error, total = np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        multiply(error, w, x[t], -y[t], lanes)
        for k in range(lanes):
            total[k] += error[k] * error[k]
            error[k] *= lr[k]
        descend(w, keep, error, x[t], lanes)
    return total


@in_tiles(256)
def replay_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    w, keep = np.zeros((x.shape[1], lanes), F), ONE - lr * PENALTY
    error, total = np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        multiply(error, w, x[t], -y[t], lanes)
        for k in range(lanes):
            total[k] += error[k] * error[k]
        for _ in range(REPLAY_RATIO):
            drawn = t - np.random.randint(min(t + 1, REPLAY_SIZE))
            multiply(error, w, x[drawn], -y[drawn], lanes)
            for k in range(lanes):
                error[k] *= lr[k]
            descend(w, keep, error, x[drawn], lanes)
    return total


@in_tiles(256)
def logistic_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    w, keep = np.zeros((x.shape[1], lanes), F), ONE - lr * PENALTY
    z, total = np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        multiply(z, w, x[t], F(0), lanes)
        label = y[t]
        for k in range(lanes):
            odds = ONE + exp(z[k])
            total[k] += log(odds) - label * z[k]
            z[k] = lr[k] * (ONE - ONE / odds - label)
        descend(w, keep, z, x[t], lanes)
    return total


@in_tiles(128)
def softmax_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    w, keep = np.zeros((CLASSES, x.shape[1], lanes), F), ONE - lr * PENALTY
    z, top, sums = np.empty((CLASSES, lanes), F), np.empty(lanes, F), np.empty(lanes, F)
    total = np.zeros(lanes, F)
    for t in range(len(y)):
        label = int(y[t])
        for c in range(CLASSES):
            multiply(z[c], w[c], x[t], F(0), lanes)
            for k in range(lanes):
                top[k] = max(top[k], z[c, k]) if c else z[c, k]
        for k in range(lanes):
            total[k] += top[k] - z[label, k]
            sums[k] = 0
        for c in range(CLASSES):
            for k in range(lanes):
                z[c, k] = exp(z[c, k] - top[k])
                sums[k] += z[c, k]
        for k in range(lanes):
            total[k] += log(sums[k])
            sums[k] = ONE / sums[k]
        for c in range(CLASSES):
            for k in range(lanes):
                z[c, k] = lr[k] * (z[c, k] * sums[k] - F(c == label))
            descend(w[c], keep, z[c], x[t], lanes)
    return total


@in_tiles(128)
def adam_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    shape = (x.shape[1], lanes)
    w, m, v = np.zeros(shape, F), np.zeros(shape, F), np.zeros(shape, F)
    error, total = np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        first, second = F(1 / (1 - 0.9 ** (t + 1))), F(1 / (1 - 0.999 ** (t + 1)))
        multiply(error, w, x[t], -y[t], lanes)
        for k in range(lanes):
            total[k] += error[k] * error[k]
        for j in range(len(w)):
            value = x[t, j]
            for k in range(lanes):
                g = error[k] * value
                m[j, k] = F(0.9) * m[j, k] + F(0.1) * g
                v[j, k] = F(0.999) * v[j, k] + F(0.001) * g * g
                w[j, k] -= lr[k] * first * m[j, k] / (np.sqrt(v[j, k] * second) + F(1e-8))
    return total


@in_tiles(128)
def adagrad_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    w, squares = np.zeros((x.shape[1], lanes), F), np.zeros((x.shape[1], lanes), F)
    error, total = np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        multiply(error, w, x[t], -y[t], lanes)
        for k in range(lanes):
            total[k] += error[k] * error[k]
        for j in range(len(w)):
            value = x[t, j]
            for k in range(lanes):
                g = error[k] * value
                squares[j, k] += g * g
                w[j, k] -= lr[k] * g / (np.sqrt(squares[j, k]) + F(1e-10))
    return total


@in_tiles(128)
def autostep_lanes(x: Floats, y: Floats, lr: Floats, lanes: int) -> Floats:
    shape = (x.shape[1], lanes)
    w, h, v, alpha = np.zeros(shape, F), np.zeros(shape, F), np.zeros(shape, F), np.zeros(shape, F) + lr
    error, reach, total = np.empty(lanes, F), np.empty(lanes, F), np.zeros(lanes, F)
    for t in range(len(y)):
        multiply(error, w, x[t], -y[t], lanes)
        for k in range(lanes):
            total[k] += error[k] * error[k]
            reach[k] = 0
        for j in range(len(w)):
            value = x[t, j]
            for k in range(lanes):
                agreement = -error[k] * value * h[j, k]
                size = abs(agreement)
                v[j, k] = max(size, v[j, k] + F(1e-4) * alpha[j, k] * value * value * (size - v[j, k]))
                alpha[j, k] *= exp(F(0.01) * agreement / max(v[j, k], F(1e-30)))
                reach[k] += alpha[j, k] * value * value
        for k in range(lanes):
            reach[k] = ONE / max(reach[k], ONE)
        for j in range(len(w)):
            value = x[t, j]
            for k in range(lanes):
                alpha[j, k] *= reach[k]
                change = -alpha[j, k] * error[k] * value
                w[j, k] += change
                h[j, k] = h[j, k] * (ONE - alpha[j, k] * value * value) + change
    return total


@inlined
def find_gain(gain: Floats, variance: Floats, p: Floats, row: Floats, lanes: int) -> None:
    """gain = P·row and variance = row·P·row, in each lane."""
    for k in range(lanes):
        variance[k] = 0
    for i in range(len(row)):
        for k in range(lanes):
            gain[i, k] = 0
        for j in range(len(row)):
            value = row[j]
            for k in range(lanes):
                gain[i, k] += p[i, j, k] * value
        value = row[i]
        for k in range(lanes):
            variance[k] += gain[i, k] * value


@in_tiles(64)
def rls_lanes(x: Floats, y: Floats, forgetting: Floats, lanes: int) -> Floats:
    features, growth = x.shape[1], ONE / forgetting
    w, gain = np.zeros((features, lanes), F), np.zeros((features, lanes), F)
    p = np.zeros((features, features, lanes), F)
    error, share, total = np.empty(lanes, F), np.empty(lanes, F), np.zeros(lanes, F)
    for j in range(features):
        p[j, j] = 1
    for t in range(len(y)):
        multiply(error, w, x[t], -y[t], lanes)
        find_gain(gain, share, p, x[t], lanes)
        for k in range(lanes):
            share[k] = ONE / (forgetting[k] + share[k])
            total[k] += error[k] * error[k]
        for i in range(features):
            for k in range(lanes):
                w[i, k] -= gain[i, k] * error[k] * share[k]
            for j in range(features):
                for k in range(lanes):
                    p[i, j, k] = (p[i, j, k] - gain[i, k] * gain[j, k] * share[k]) * growth[k]
    return total


@inlined
def measure(w: Floats, p: Floats, gain: Floats, slope: Floats, share: Floats, lanes: int) -> None:
    """w -= slope·gain and P -= share·gain·gainᵀ, in each lane."""
    for i in range(len(w)):
        for k in range(lanes):
            w[i, k] -= gain[i, k] * slope[k]
        for j in range(len(w)):
            for k in range(lanes):
                p[i, j, k] -= gain[i, k] * gain[j, k] * share[k]


@in_tiles(64)
def kalman_lanes(x: Floats, y: Floats, drift: Floats, lanes: int) -> Floats:
    """In f64, since the covariance form fails in f32 on real logs."""
    features = x.shape[1]
    w, gain, p = (
        np.zeros((features, lanes)),
        np.zeros((features, lanes)),
        np.zeros((features, features, lanes)),
    )
    error, share, total = np.empty(lanes), np.empty(lanes), np.zeros(lanes)
    for j in range(features):
        p[j, j] = 1
    for t in range(len(y)):
        for j in range(features):
            for k in range(lanes):
                p[j, j, k] += drift[k]
        multiply(error, w, x[t], -y[t], lanes)
        find_gain(gain, share, p, x[t], lanes)
        for k in range(lanes):
            share[k] = 1 / (1 + share[k])
            total[k] += error[k] * error[k]
            error[k] *= share[k]
        measure(w, p, gain, error, share, lanes)
    return total


@in_tiles(64)
def laplace_lanes(x: Floats, y: Floats, prior_variance: Floats, lanes: int) -> Floats:
    """With one row to a batch, the mode is a root in one unknown: how far the row's logit moves."""
    features = x.shape[1]
    w, gain = np.zeros((features, lanes), F), np.zeros((features, lanes), F)
    p = np.zeros((features, features, lanes), F)
    z, variance, total = np.empty(lanes, F), np.empty(lanes, F), np.zeros(lanes, F)
    slope, share = np.empty(lanes, F), np.empty(lanes, F)
    for j in range(features):
        p[j, j] = prior_variance
    for t in range(len(y)):
        multiply(z, w, x[t], F(0), lanes)
        find_gain(gain, variance, p, x[t], lanes)
        label = y[t]
        for k in range(lanes):
            total[k] += log(ONE + exp(z[k])) - label * z[k]
            slope[k] = 0
        unsettled = lanes
        while unsettled:
            unsettled = 0
            for k in range(lanes):
                chance = ONE / (ONE + exp(variance[k] * slope[k] - z[k]))
                curvature = chance * (ONE - chance)
                damping = ONE / (ONE + variance[k] * curvature)
                step = (chance - label - slope[k]) * damping
                moved = abs(step * variance[k])
                slope[k] += step / max(moved, ONE)
                share[k] = curvature * damping
                unsettled += moved > F(0.01)
        measure(w, p, gain, slope, share, lanes)
    return total


SWEEPS = {
    "sgd": [sgd_threads, sgd_lanes],
    "replay": [replay_lanes],
    "logistic": [logistic_lanes],
    "softmax": [softmax_lanes],
    "adam": [adam_lanes],
    "adagrad": [adagrad_lanes],
    "autostep": [autostep_lanes],
    "rls": [rls_lanes],
    "kalman": [kalman_lanes],
    "laplace": [laplace_lanes],
}
PEERS = {name: [partial(partial, variant) for variant in variants] for name, variants in SWEEPS.items()}
