import pickle
import pydoc
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cartpole_pets
import gymnasium
import numpy as np
import pytest
from safetensors.numpy import save

import manyfit

CARTPOLE = Path(__file__).parents[2] / "tests/fixtures/hdf5/cartpole.npz"
LINEAR = {"learner": "rls", "forgetting": 1, "heads": 3}


def vector_log(steps=150, count=4):
    """N + 1 observations, and N actions, rewards and flags, from Gymnasium's own vectorised CartPole."""
    world = gymnasium.make_vec("CartPole-v1", count, vectorization_mode="sync")
    world.action_space.seed(0)
    first = world.reset(seed=0)[0]
    rows = [(action := world.action_space.sample(), *world.step(action)[:4]) for _ in range(steps)]
    actions, after, rewards, terminated, truncated = map(np.array, zip(*rows, strict=True))
    return np.concatenate([first[None], after]), actions, rewards, terminated, truncated


def test_vectorised_steps_lose_their_autoreset_rows_in_a_run_a_fit_and_a_loop():
    states, actions, rewards, terminated, truncated = vector_log()
    real = actions.size - terminated[:-1].sum()
    log = {"observations": states, "actions": actions, "rewards": rewards, "terminations": terminated}
    run = manyfit.ensemble(log, holdout=0.2, **LINEAR)
    assert run.record["rows"] == real and run.best["test_mse"] < 1e-5

    steps = states[:-1], actions, states[1:], rewards, terminated, truncated
    fitted, online = (manyfit.Ensemble(4, 1, choices=2, reward=True, **LINEAR) for _ in range(2))
    assert fitted.fit(*steps).best["test_mse"] < 1e-5
    for step in zip(*steps, strict=True):
        online.learn(*step)
    assert online.transitions == real and online.results().best["test_mse"] < 1e-5

    found = fitted.step(states[:-1], actions, heads=True)
    assert found.next_states.shape == found.disagreement.shape == (150, 4, 4)
    assert found.rewards.shape == found.terminated.shape == found.uncertainty.shape == (150, 4)
    assert found.heads.next_states.var(0) == pytest.approx(found.disagreement, rel=1e-3, abs=1e-15)
    is_real = np.r_[[[True] * 4], ~terminated[:-1]]
    assert np.mean((found.termination > 0.5)[is_real] == terminated[is_real]) > 0.99
    with pytest.raises(ValueError, match="2 is not one of the choices"):
        fitted.step(states[0, 0], 2)


def test_episodes_as_objects_give_what_their_npz_gives():
    log = dict(np.load(CARTPOLE))
    ends = np.flatnonzero(log["terminals"])
    episodes = [
        SimpleNamespace(
            observations=np.r_[log["observations"][rows], log["next_observations"][rows[-1:]]],
            actions=log["actions"][rows],
            rewards=log["rewards"][rows],
            terminations=log["terminals"][rows],
        )
        for rows in np.split(np.arange(ends[-1] + 1), ends[:-1] + 1)
    ]
    dataset = SimpleNamespace(iterate_episodes=lambda: iter(episodes))
    wanted = manyfit.ensemble(CARTPOLE, **LINEAR).best
    for data in (dataset, episodes, log | {"metadata/algorithm": "random"}):
        assert manyfit.ensemble(data, **LINEAR).best == wanted


@pytest.mark.parametrize("stacked", [True, False])
def test_weights_under_pytorchs_names_predict_as_numpy_does(stacked):
    random = np.random.default_rng(0)
    weights = [random.normal(size=(11, *shape)).astype("f4") / 3 for shape in [(3, 5), (5, 5), (5, 4)]]
    biases = [random.normal(size=(11, 1, len(weight[0, 0]))).astype("f4") for weight in weights]
    tensors = {"input_shift": np.array([1.0, 0, 0])}
    for name, weight, bias in zip(["input", "hidden", "head"], weights, biases, strict=True):
        if stacked:
            tensors |= {f"{name}.weight": weight, f"{name}.bias": bias}
        else:
            for head in range(11):
                tensors |= {
                    f"{head}.{name}.weight": weight[head].T.copy(),
                    f"{head}.{name}.bias": bias[head, 0],
                }
    x = random.normal(size=(6, 3))
    y = x - [1, 0, 0]
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        y = (np.tanh(y) if layer else y) @ weight + bias
    model = manyfit.Ensemble.load(save(tensors), states=2, actions=1, activation="tanh")
    heads = model.step(x[:, :2], x[:, 2:], heads=True).heads
    assert heads.next_states == pytest.approx(x[:, :2] + y[..., :2], abs=1e-5)
    assert np.log(heads.noise) == pytest.approx(
        np.logaddexp(0, 10.5 - np.logaddexp(0, 0.5 - y[..., 2:])) - 10, abs=1e-4
    )

    for more, keywords, message in [
        ({}, {"states": 2, "actions": 1}, "activation="),
        ({}, {"states": 3, "actions": 1, "activation": "tanh"}, "4"),
        ({"norm.mean": np.zeros(3)}, {"states": 2, "actions": 1, "activation": "tanh"}, "norm.mean"),
        ({}, {}, "states="),
    ]:
        with pytest.raises(ValueError, match=message):
            manyfit.Ensemble.load(save(tensors | more), **keywords)


def test_a_run_pickles_loads_as_an_ensemble_and_shows_itself_briefly(tmp_path):
    settings = {"learner": "mlp", "hidden": 8, "batch": 16, "epochs": 2, "heads": 2}
    run = manyfit.ensemble(CARTPOLE, test=CARTPOLE, out=tmp_path / "run", **settings)
    copy = pickle.loads(pickle.dumps(run))
    assert str(copy) == str(run) and copy.record == run.record and "Tests" in str(run)
    assert (copy.tests["updates"] == run.tests["updates"]).all()
    assert (run.window_updates == np.load(tmp_path / "run/updates.npy")).all()
    assert run.window_updates[0, -1] == run.record["rows"] // 16

    log = np.load(CARTPOLE)
    for source in (copy, tmp_path / "run", tmp_path / "run/model.safetensors"):
        found = manyfit.Ensemble.load(source, lr=1e-4).predict(log["observations"], log["actions"])
        assert found.next_states[:, 3] == pytest.approx(
            run.predict(CARTPOLE)["next_observations.3"], abs=1e-6
        )
    assert len(repr(run)) < 120 and len(run._repr_html_()) < 5000 < len(run.show()._repr_html_())
    assert "replay_ratio" in pydoc.render_doc(manyfit.Ensemble) and "variance" in manyfit.Forecast.__doc__


def test_pets_solves_cartpole():
    assert any(total == 500 for total in islice(cartpole_pets.play(seed=0), 10))
