import pickle

import numpy as np
import pandas as pd
import pytest

import manyfit

OPTIONS = {
    "learner": "rls",
    "window": np.geomspace(10, 3000, 20),
    "mixture": True,
    "features": "u",
    "lags": {"y": (1, 2)},
    "encode": "shop",
    "one_hot": "kind",
    "delay": 1,
}


@pytest.fixture
def log():
    random = np.random.default_rng(0)
    shop, kind, u = random.integers(0, 30, 700), random.integers(0, 2, 700), random.normal(size=700)
    y = np.sin(shop) + kind + u + np.sin(np.arange(700) / 20) + 0.1 * random.normal(size=700)
    return pd.DataFrame(
        {"shop": [f"s{one}" for one in shop], "kind": np.array(["a", "b"])[kind], "u": u, "y": y}
    )


def test_a_loaded_run_goes_on_row_by_row_as_the_unbroken_run_did(log, tmp_path):
    whole = manyfit.sweep(log, "y", predictions=tmp_path / "all.csv", **OPTIONS)
    manyfit.sweep(log[:600], "y", out=tmp_path / "run", **OPTIONS)
    run = manyfit.load(tmp_path / "run")
    assert run.record["rows"] < whole.record["rows"]
    run.learn(log[600:650])
    predicted = []
    for row in log[650:].to_dict("records"):
        predicted.extend(run.predict({name: row[name] for name in ["shop", "kind", "u"]})["prediction"])
        run.learn(row)
    np.testing.assert_allclose(predicted, pd.read_csv(tmp_path / "all.csv").prediction[650:], atol=1e-4)

    run.save(tmp_path / "later")
    for later in [run, manyfit.load(tmp_path / "later"), pickle.loads(pickle.dumps(run))]:
        np.testing.assert_array_equal(later.summary["mse"], whole.summary["mse"])
        assert later.record["mixture"] == whole.record["mixture"]


def test_rows_that_cannot_be_read_change_nothing(log):
    run = manyfit.sweep(log[:600], "y", **OPTIONS)
    before = run.summary["mse"]
    good = log.iloc[600].to_dict()
    with pytest.raises(ValueError, match='"u"'):
        run.learn([good, good | {"u": "high"}])
    with pytest.raises(ValueError, match='named "kind"'):
        run.learn({"shop": "s1", "u": 1, "y": 2})
    with pytest.raises(ValueError, match="level="):
        run.predict(good, learner="mixture", level=0.5)
    np.testing.assert_array_equal(run.summary["mse"], before)
