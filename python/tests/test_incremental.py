import pickle

import numpy as np
import pendulum_planner
import pytest

import manyfit


def test_row_by_row_through_a_pickle_equals_the_whole_run(rows):
    x, y = rows
    settings = {
        "learner": ["sgd", "kalman"],
        "lr": [0.01, 0.1],
        "batch": [1, 7],
        "noise_variance": 0.09 / y[:100].var(),
    }
    sweep = manyfit.Sweep(3, **settings)
    for row, target in zip(x[:333], y[:333], strict=True):
        sweep.learn(row, target)
    sweep = pickle.loads(pickle.dumps(sweep))
    sweep.learn(x[333:], y[333:])
    whole = manyfit.sweep(x, y, **settings)
    assert sweep.rows == len(x) and (sweep.finish().curves == whole.curves).all()
    assert (sweep.predict(x) == whole.predict(x)["prediction"]).all()
    assert sweep.predict(x[0]).shape == () and sweep.variance(x[:5], learner=4) == pytest.approx(
        0.09, rel=0.2
    )


def test_bad_rows_change_nothing(rows):
    x, y = rows
    sweep = manyfit.Sweep(3, learner="sgd")
    for bad, message in [
        ((x.T, y), "shape"),
        ((x, y[1:]), "not rows"),
        ((x, np.append(y[1:], np.inf)), "row 1499"),
    ]:
        with pytest.raises(ValueError, match=message):
            sweep.learn(*bad)
    assert sweep.rows == 0


def test_an_ensemble_learns_predicts_rolls_out_and_pickles():
    random = np.random.default_rng(0)
    states, actions = random.normal(size=(400, 2)), random.normal(size=(400, 1))
    ensemble = manyfit.Ensemble(2, 1, learner="rls", forgetting=[0.9, 1], reward=True, heads=4, burn_in=50)
    with pytest.raises(ValueError, match="burn-in"):
        ensemble.predict(states[0], actions[0])
    ensemble.learn(states[0], actions[0], states[0] / 2 + actions[0], states[0, 0])
    ensemble.learn(states, actions, states / 2 + actions, states[:, 0])
    ensemble = pickle.loads(pickle.dumps(ensemble))
    assert ensemble.predict(states, actions).next_states == pytest.approx(states / 2 + actions, abs=1e-3)
    path = ensemble.rollout([8, 0], np.ones((5, 3, 1)), propagation="step")
    assert path.next_states[4] == pytest.approx(np.array([[5, 1], [3.5, 1.5], [2.75, 1.75]]), abs=1e-2)
    assert path.rewards[0] == pytest.approx([8, 5, 3.5], abs=1e-2) and ensemble.transitions == 401


def test_the_planner_swings_the_pendulum_up():
    assert pendulum_planner.play(ratio=4, seed=0, episodes=8)[5:, 0].mean() > -400


def test_delay_rank_by_and_seeds_are_the_same_in_a_run_and_in_a_loop(rows):
    x, y = rows
    options = {
        "seed": [0, 1, 2],
        "learner": "sgd",
        "lr": [0.003, 0.3],
        "replay": "fifo",
        "rank_by": "mae",
        "delay": 5,
    }
    sweep = manyfit.Sweep(3, **options)
    sweep.learn(x, y)
    run = manyfit.sweep(x, y, **options)
    assert sweep.finish().best == run.best and run.record["ranked_by"] == "mae"
    each = run.summary["mae"][run.summary["lr"] == run.best["lr"]]
    assert [run.best["mae"], run.best["spread"]] == pytest.approx([each.mean(), each.std(ddof=1)])
    with pytest.raises(ValueError, match="rank_by= takes one of mse, mae"):
        manyfit.Sweep(3, rank_by="accuracy")
