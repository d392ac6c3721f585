"""Numba on all cores, with a learner to a thread or with learners side by side in SIMD lanes."""

from functools import partial

import numba
import numpy as np
from problem import L2, Floats

DEVICE = "cpu"
ONE, PENALTY = np.float32(1), np.float32(L2)
compiled = numba.njit(parallel=True, fastmath=True)


@compiled
def sgd_threads(x: Floats, y: Floats, rates: Floats) -> Floats:
    totals = np.zeros(len(rates), np.float32)
    for learner in numba.prange(len(rates)):
        w, keep, total = np.zeros(x.shape[1], np.float32), ONE - rates[learner] * PENALTY, np.float32(0)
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


@compiled
def sgd_lanes(x: Floats, y: Floats, rates: Floats) -> Floats:
    features, lanes, totals = x.shape[1], 256, np.zeros(len(rates), np.float32)
    for tile in numba.prange((len(rates) + lanes - 1) // lanes):
        own, lr = rates[tile * lanes : (tile + 1) * lanes], np.zeros(lanes, np.float32)
        lr[: len(own)] = own
        w, keep = np.zeros((features, lanes), np.float32), ONE - lr * PENALTY
        error, total = np.empty(lanes, np.float32), np.zeros(lanes, np.float32)
        for t in range(len(y)):
            for k in range(lanes):
                error[k] = -y[t]
            for j in range(features):
                value = x[t, j]
                for k in range(lanes):
                    error[k] += w[j, k] * value
            for k in range(lanes):
                total[k] += error[k] * error[k]
                error[k] *= lr[k]
            for j in range(features):
                value = x[t, j]
                for k in range(lanes):
                    w[j, k] = w[j, k] * keep[k] - error[k] * value
        totals[tile * lanes : (tile + 1) * lanes] = total[: len(own)]
    return totals / len(y)


@compiled
def rls_lanes(x: Floats, y: Floats, factors: Floats) -> Floats:
    features, lanes, totals = x.shape[1], 64, np.zeros(len(factors), np.float32)
    for tile in numba.prange((len(factors) + lanes - 1) // lanes):
        own, forgetting = factors[tile * lanes : (tile + 1) * lanes], np.ones(lanes, np.float32)
        forgetting[: len(own)] = own
        w, gain = np.zeros((features, lanes), np.float32), np.zeros((features, lanes), np.float32)
        p, growth = np.zeros((features, features, lanes), np.float32), ONE / forgetting
        error, share, total = (
            np.empty(lanes, np.float32),
            np.empty(lanes, np.float32),
            np.zeros(lanes, np.float32),
        )
        for j in range(features):
            p[j, j] = 1
        for t in range(len(y)):
            for k in range(lanes):
                error[k], share[k] = y[t], forgetting[k]
            for i in range(features):
                for k in range(lanes):
                    gain[i, k] = 0
                for j in range(features):
                    value = x[t, j]
                    for k in range(lanes):
                        gain[i, k] += p[i, j, k] * value
                value = x[t, i]
                for k in range(lanes):
                    error[k] -= w[i, k] * value
                    share[k] += gain[i, k] * value
            for k in range(lanes):
                share[k] = ONE / share[k]
                total[k] += error[k] * error[k]
            for i in range(features):
                for k in range(lanes):
                    w[i, k] += gain[i, k] * error[k] * share[k]
                for j in range(features):
                    for k in range(lanes):
                        p[i, j, k] = (p[i, j, k] - gain[i, k] * gain[j, k] * share[k]) * growth[k]
        totals[tile * lanes : (tile + 1) * lanes] = total[: len(own)]
    return totals / len(y)


PEERS = {
    "sgd": [partial(partial, sgd_threads), partial(partial, sgd_lanes)],
    "rls": [partial(partial, rls_lanes)],
}
