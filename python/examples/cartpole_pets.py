"""PETS on Gymnasium's CartPole-v1. After each episode the ensemble is fitted to all the steps so far,
and a cross-entropy planner acts through its sampled rollouts. The dynamics, the reward and where
episodes end are all learned. The planner adds a quadratic cost for straying from the middle, since the
end of the track lies beyond its horizon.

    pip install gymnasium
    python python/examples/cartpole_pets.py
"""

import argparse
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import manyfit

Array = NDArray[np.float64]
HORIZON, CANDIDATES, ELITES, ROUNDS = 45, 60, 6, 3
# What the planner gives up for each unit of the heads' disagreement, and for straying from the start.
CAUTION, HOMING = 1.0, np.array([0.1, 0.02, 1.0, 0.01])
RANDOM_EPISODES = 3


def plan(model: manyfit.Ensemble, state: Array, odds: Array, random: np.random.Generator) -> Array:
    """Improves each step's chance of pushing right."""
    for _ in range(ROUNDS):
        pushes = random.random((CANDIDATES, HORIZON)) < 0.08 + 0.84 * odds
        path = model.rollout(state, pushes[..., None], propagation="step", sample=True)
        gains = path.rewards - CAUTION * path.uncertainty - path.next_states**2 @ HOMING
        odds = pushes[np.argsort(gains.sum(axis=1))[-ELITES:]].mean(axis=0)
    return odds


def play(seed: int) -> Iterator[float]:
    """The return of one episode after another."""
    world, random = gymnasium.make("CartPole-v1"), np.random.default_rng(seed)
    model = manyfit.Ensemble(
        world.observation_space, world.action_space, reward=True, heads=5, hidden=(32, 32), lr=3e-3, seed=seed
    )
    steps: list[tuple[Any, ...]] = []
    for episode in range(1000):
        state, odds = world.reset(seed=1000 * seed + episode)[0], np.full(HORIZON, 0.5)
        total, is_over = 0.0, False
        while not is_over:
            if episode < RANDOM_EPISODES:
                push = int(random.integers(2))
            else:
                odds = plan(model, state, odds, random)
                push, odds = int(odds[0] > 0.5), np.append(odds[1:], 0.5)
            after, reward, terminated, truncated, _ = world.step(push)
            steps.append((state, push, after, reward, terminated, truncated))
            state, total, is_over = after, total + float(reward), terminated or truncated
        yield total
        model.fit(*zip(*steps, strict=True), elites=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=10)
    options = parser.parse_args()
    print("Each episode's return; 500 is the most")
    for seed in range(options.seeds):
        returns = [f"{total:4.0f}" for _, total in zip(range(options.episodes), play(seed), strict=False)]
        print(f"seed {seed}:", *returns, flush=True)


if __name__ == "__main__":
    main()
