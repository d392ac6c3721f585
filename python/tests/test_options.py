"""Keywords as one typed specification, and what is kept of a run."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import manyfit
from manyfit.sklearn import SweepRegressor

FIXTURES = Path(__file__).parents[2] / "tests/fixtures/format-1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 32}, 'named "batch_size". Did you mean "batch"'),
        ({"lags": {"y": [1, 12]}}, r"\(1, 12\) for every lag .* \{1, 12\} for those two"),
        ({"learner": "mlp", "hidden": [200, 200]}, r"hidden=\(200, 200\) for one .*=\[\(200,\), \(200,\)\]"),
        ({"holdout": 0.2, "burn_in": 5}, "^holdout= leaves .* burn_in=$"),
        ({"learner": "laplace"}, 'needs loss="logistic"'),
        ({"burn_in": 2.5}, "burn_in= takes a whole number"),
        ({"delay": [2, 3]}, "delay= takes one value"),
        ({"heads": 3}, "heads= is an option of ensembles only"),
    ],
)
def test_a_mistake_is_named_in_pythons_spelling(rows, options, message):
    with pytest.raises(ValueError, match=message) as refusal:
        manyfit.sweep(*rows, **options)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    ("lags", "wanted"),
    [
        ((1, 3), [1, 2, 3]),
        ({12, 1}, [1, 12]),
        ([1, 2], [1, 2]),
        ([1, 2, 24], [1, 2, 24]),
        (4, [4]),
        ("2-3", [2, 3]),
        (range(1, 13, 11), [1, 12]),
    ],
)
def test_lags_that_are_not_ambiguous(rows, lags, wanted):
    run = manyfit.sweep(*rows, lags={"y": lags}, learner="rls", forgetting=1)
    assert run.record["names"]["features"] == [f"y[t-{lag}]" for lag in wanted]


def test_networks_that_are_not_ambiguous(rows):
    for hidden, wanted in [
        ((3, 2), ["3x2"]),
        ([(3,), (2, 2)], ["3", "2x2"]),
        (5, ["5"]),
        (["2x3", "4"], ["2x3", "4"]),
    ]:
        assert manyfit.sweep(*rows, learner="mlp", hidden=hidden).summary["hidden"].tolist() == wanted


def test_one_seed_gives_the_same_network_in_every_interface(rows, command):
    x, y = rows
    network = {"learner": "mlp", "hidden": 4}
    each = manyfit.sweep(x, y, seed=[0, 1], **network).summary["mse"].tolist()
    assert each[0] != each[1]
    np.save("rows.npy", np.column_stack([x, y]))
    for seed, wanted in enumerate(each):
        sweep = manyfit.Sweep(3, seed=seed, **network)
        sweep.learn(x, y)
        estimator = SweepRegressor("mlp", {"hidden": 4}, shuffle=False, random_state=seed).fit(x, y)
        command(
            "sweep",
            "rows.npy",
            "--target=3",
            "--learner=mlp",
            "-p",
            "hidden=4",
            f"--seed={seed}",
            f"--out={seed}",
        )
        found = [
            manyfit.sweep(x, y, seed=seed, **network).best,
            sweep.finish().best,
            estimator.best_,
            manyfit.load(str(seed)).best,
        ]
        assert [best["mse"] for best in found] == [wanted] * 4


def test_an_array_of_the_wrong_width_is_refused(rows):
    x, y = rows
    run = manyfit.sweep(x, y, learner="rls")
    for width in (2, 4, 5):
        with pytest.raises(
            ValueError, match=f"3 unnamed columns beside its targets, but this input has {width}"
        ):
            run.predict(np.ones((2, width)))


def test_save_saves_that_run_whatever_became_of_its_folder(rows, command):
    x, y = rows
    first = manyfit.sweep(x, y, learner="rls", out="scratch")
    manyfit.sweep(x, -y, learner="sgd", out="scratch", overwrite=True)
    first.save("kept")
    shutil.rmtree("scratch")
    first.save("again")
    for folder in ("kept", "again"):
        assert (manyfit.load(folder).predict(x)["prediction"] == first.predict(x)["prediction"]).all()


def test_an_unfinished_run_warns_and_stays_unfinished_when_saved(rows, command):
    x, y = rows
    with pytest.raises(ValueError, match=r'first 900 rows are saved; go on with manyfit.resume\("run"\)'):
        manyfit.sweep(x, np.where(np.arange(len(y)) == 900, np.inf, y), learner="rls", out="run")
    with pytest.warns(UserWarning, match="unfinished"):
        run = manyfit.load("run")
    with pytest.warns(UserWarning, match="unfinished"):
        run.predict(x)
    run.save("copy")
    assert "Unfinished" in repr(run) and '"finished": false' in Path("copy/run.json").read_text()
    assert (manyfit.resume("copy", x, y).curves == manyfit.sweep(x, y, learner="rls").curves).all()


def test_dask_honours_every_option_with_fewer_learners_than_shards(rows, command):
    x, y = rows
    options = {
        "learner": "sgd",
        "lr": [0.1, 0.01],
        "trace": [1, 0],
        "seed": 3,
        "replay": "fifo",
        "rows": range(9, 999),
    }
    manyfit.sweep(x, y > 20, out="whole", **options)
    with Client(processes=False, n_workers=3, dashboard_address=None) as client:
        run = manyfit.sweep(x, y > 20, client=client, out="run", **options)
        plain = manyfit.sweep(x, y > 20, client=client, shards=5, second_pass=False, **options)
        with pytest.raises(ValueError, match="cannot go with client="):
            manyfit.sweep(x, y, client=client, shard="0/2")
    for name in ("summary.csv", "traces.npy"):
        assert Path("run", name).read_bytes() == Path("whole", name).read_bytes()
    assert (
        run.record["leaders"] == manyfit.load("whole").record["leaders"] and run.record["leaders"]["quality"]
    )
    assert not plain.record["leaders"]["quality"]


def test_pickles_of_format_one_go_on_learning():
    x = np.sin(np.arange(240.0) ** 2).reshape(80, 3)
    for given, (stored, predictions, next_states) in pickle.loads(
        (FIXTURES / "incremental.pickle").read_bytes()
    ).items():
        sweep, model = pickle.loads(stored)
        assert sweep.rows == model.transitions == given
        rest = x[given:]
        sweep.learn(rest, rest @ [1, 2, 3])
        model.learn(rest[:, :2], rest[:, 2:], rest[:, :2] / 2 + rest[:, 2:])
        assert sweep.predict(x[:4], 0) == pytest.approx(predictions, rel=1e-4)
        assert model.predict(x[:4, :2], x[:4, 2:]).next_states == pytest.approx(
            np.array(next_states), rel=1e-4
        )


def test_looking_for_a_gpu_without_a_display_prints_no_error(command, monkeypatch):
    for name in ("XDG_RUNTIME_DIR", "NODEVICE_SELECT"):
        monkeypatch.delenv(name, raising=False)
    code = "import manyfit; print(manyfit.Sweep(2, learner='sgd', lr=0.1, backend='gpu').backend)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "gpu\n" and "error" not in done.stderr


def test_a_frame_s_index_does_not_keep_a_run_from_resuming(tmp_path):
    x = np.random.default_rng(0).normal(size=600)
    frame = pd.DataFrame({"x": x, "y": 2 * x + np.sin(np.arange(600))})
    options = {"learner": "rls", "forgetting": [0.99, 1], "burn_in": 20}
    manyfit.sweep(frame[:300], "y", out=tmp_path / "run", **options)
    later = frame[300:].set_index(pd.date_range("2020-01-01", periods=300, name="day"))
    resumed = manyfit.resume(tmp_path / "run", later, missing=[-999])
    whole = manyfit.sweep(frame, "y", **options)
    np.testing.assert_array_equal(resumed.summary["mse"], whole.summary["mse"])
