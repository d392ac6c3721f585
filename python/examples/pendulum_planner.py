"""Closed loop on Gymnasium's Pendulum-v1: an ensemble learns online while a cross-entropy planner acts
through its batched rollouts.

    pip install gymnasium
    python python/examples/pendulum_planner.py
"""

import argparse
import copy
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import manyfit

Array = NDArray[np.float64]
HORIZON, CANDIDATES, ELITES, ROUNDS = 20, 60, 8, 3
MOST_TORQUE, STEPS = 2.0, 200


def state_of(observation: Any) -> Array:
    return np.array([np.arctan2(observation[1], observation[0]), observation[2]], np.float64)


def wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def plan(model: manyfit.Ensemble, state: Array, torques: Array, random: np.random.Generator) -> Array:
    """Improves a sequence of torques. Only the cost is known; the dynamics are the model's."""
    spread = np.full(HORIZON, MOST_TORQUE)
    for _ in range(ROUNDS):
        # Noise that is held for a few steps finds a swing sooner than white noise does.
        noise = np.repeat(random.normal(size=(CANDIDATES, HORIZON // 4)), 4, axis=1)
        noise[0] = 0
        tried = np.clip(torques + spread * noise, -MOST_TORQUE, MOST_TORQUE)
        path = model.rollout(state, tried[..., None]).next_states
        costs = (wrapped(path[..., 0]) ** 2 + 0.1 * path[..., 1] ** 2 + 0.001 * tried**2).sum(axis=1)
        elites = tried[np.argsort(costs)[:ELITES]]
        torques, spread = elites.mean(axis=0), elites.std(axis=0) + 0.05
    return elites[0]


def play(ratio: float, seed: int, episodes: int) -> Array:
    """Each episode's return, and the errors on it of the model from before it: one step, and open loop."""
    world, random = gymnasium.make("Pendulum-v1"), np.random.default_rng(seed)
    model = manyfit.Ensemble(
        2, 1, angles=[0], heads=3, seed=seed, burn_in=STEPS, hidden=(32, 32), output="point", lr=3e-3, batch=32,
        replay="fifo", replay_size=100_000, replay_ratio=ratio,
    )  # fmt: skip
    found = []
    for episode in range(episodes):
        state, torques = state_of(world.reset(seed=1000 * seed + episode)[0]), np.zeros(HORIZON)
        before, states, actions, total = copy.copy(model), [state], [], 0.0
        for _ in range(STEPS):
            torques = plan(model, state, torques, random) if episode else random.uniform(-2, 2, HORIZON)
            observation, reward, *_ = world.step(torques[:1].astype(np.float32))
            model.learn(state, torques[:1], state := state_of(observation))
            states.append(state)
            actions.append(torques[:1])
            torques, total = np.append(torques[1:], 0), total + float(reward)
        errors = [
            error(before, np.array(states), np.array(actions), steps) if episode else np.nan
            for steps in (1, HORIZON)
        ]
        found.append([total, *errors])
    return np.array(found)


def error(model: manyfit.Ensemble, states: Array, actions: Array, steps: int) -> float:
    path = model.rollout(states[:-1:steps], actions.reshape(-1, steps, 1)).next_states
    gaps = path[:, -1] - states[steps::steps]
    return float(np.mean(wrapped(gaps[:, 0]) ** 2 + gaps[:, 1] ** 2) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratios", type=float, nargs="+", default=[0.1, 1, 4])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=20)
    options = parser.parse_args()
    print(f"Means over episodes 6 to {options.episodes} and {options.seeds} seeds")
    print(f"updates per step   return   one-step mse   mse after {HORIZON} steps")
    for ratio in options.ratios:
        means = np.mean(
            [play(ratio, seed, options.episodes)[5:] for seed in range(options.seeds)], axis=(0, 1)
        )
        print(f"{ratio:16g} {means[0]:8.1f} {means[1]:14.2e} {means[2]:20.2e}", flush=True)


if __name__ == "__main__":
    main()
