import datetime
import decimal
import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
from distributed import Client, LocalCluster

import manyfit

GRID = {"learner": "sgd", "lr": np.geomspace(1e-4, 0.1, 20), "schedule": ["constant", "inverse"]}


def summary(path):
    return pd.read_csv(path, converters={"mse": float})


def test_python_gives_the_commands_results_from_every_kind_of_table(rows, command):
    x, y = rows
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y)
    frame.to_csv("data.csv", index=False)
    rates = "lr=" + ",".join(map(str, GRID["lr"]))
    command(
        "sweep",
        "data.csv",
        "--target=y",
        "--learner=sgd",
        "-p",
        rates,
        "-p",
        "schedule=constant,inverse",
        "--out=run",
    )
    wanted = summary("run/summary.csv")
    tables = [
        (x, y),
        (np.asfortranarray(x), list(y)),
        (frame, "y"),
        (frame[["a", "b", "c"]], frame.y),
        (pl.DataFrame(frame.to_dict("list")), "y"),
        ("data.csv", "y"),
    ]
    for run in [*(manyfit.sweep(*table, **GRID) for table in tables), manyfit.load("run")]:
        found = pd.DataFrame(run.summary)
        assert list(found.columns) == list(wanted.columns)
        assert (
            found.mse.tolist() == wanted.mse.tolist() and found.schedule.tolist() == wanted.schedule.tolist()
        )
        assert (run.curves.astype("f4") == np.load("run/curves.npy")).all()
        assert (run.weights == np.load("run/weights.npy")).all()
        assert run.best["learner"] == wanted.mse.idxmin()


def test_text_and_missing_values_read_as_in_csv_and_parquet(rows, command):
    x, y = rows
    frame = pd.DataFrame({
        "a": np.where(x[:, 0] > 1, np.nan, x[:, 0]),
        "count": pd.array([None if v > 110 else int(v) for v in x[:, 1]], "Int64"),
        "price": [decimal.Decimal(f"{v:.2f}") for v in x[:, 2]],
        "flag": x[:, 2] > 0,
        "day": datetime.date(2020, 1, 1),
        "colour": np.array(["red", None, "blue"])[np.arange(len(y)) % 3],
        "y": np.where(y > 20, "high", "low"),
    })  # fmt: skip
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("pandas.parquet", row_group_size=400)
    pl.read_parquet("pandas.parquet").write_parquet("polars.parquet")
    tables = ["data.csv", "pandas.parquet", "polars.parquet", frame, pl.read_parquet("pandas.parquet")]
    runs = [manyfit.sweep(table, "y", one_hot="colour", rows=slice(450, None), **GRID) for table in tables]
    for run in runs:
        assert run.record["names"]["features"] == ["a", "count", "price", "flag", "colour=blue", "colour=red"]
        assert run.summary["log_loss"].tolist() == runs[0].summary["log_loss"].tolist()
    assert np.mean(runs[3].predict(frame.drop(columns="y"))["prediction"] == frame.y) > 0.7


def test_a_saved_run_resumes_and_predicts(rows, command):
    x, y = rows
    whole = manyfit.sweep(x, y, learner="rls", window=[50, 5000], label_delay=4)
    manyfit.sweep(x[:700], y[:700], learner="rls", window=[50, 5000], label_delay=4).save("run")
    with pytest.raises(ValueError, match="already holds"):
        whole.save("run")
    resumed = manyfit.resume("run", x[700:], y[700:])
    assert (resumed.curves == whole.curves).all() and (resumed.weights_sd == whole.weights_sd).all()
    assert "rls" in command("report", "run") and "<iframe" in resumed.show()._repr_html_()
    coefficients = resumed.coefficients()["coefficient"]
    assert coefficients[:3] == pytest.approx([1, 0.2, -5], rel=0.05)
    assert resumed.predict(x)["prediction"] == pytest.approx(x @ coefficients[:3] + coefficients[3])


def test_mistakes_raise_ordinary_exceptions_with_the_rust_messages(rows):
    x, y = rows
    for options, message in [
        ({"learner": "sdg"}, "no learner is named"),
        ({"lr": -1}, "lr takes"),
        ({"burnin": 5}, "burn_in"),
    ]:
        with pytest.raises(ValueError, match=message):
            manyfit.sweep(x, y, **options)
    with pytest.raises(ValueError, match="different lengths"):
        manyfit.sweep(x, y[1:])
    with pytest.raises(ValueError, match='row 0, column "0": inf'):
        manyfit.sweep(x * np.inf, y)
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        manyfit.sweep("absent.csv", "y")


def test_another_thread_runs_meanwhile_and_ctrl_c_leaves_a_checkpoint(tmp_path):
    def interrupt():
        while not (tmp_path / "run/.lock").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell's background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        manyfit.sweep("stream:drift,rows=4000000000", learner="sgd", backend="cpu", out=tmp_path / "run")
    assert manyfit.load(tmp_path / "run").record["rows"] > 0


def test_safetensors_reproduce_the_ensembles_predictions(command):
    random = np.random.default_rng(0)
    states, actions = random.normal(3, 2, (900, 2)), random.normal(size=(900, 1))
    log = {
        "observations": states,
        "actions": actions,
        "next_observations": states + np.tanh(actions * states),
    }
    run = manyfit.ensemble(
        log, learner="mlp", hidden=(12, 7), batch=16, epochs=5, heads=3, holdout=0.2, out="run"
    )
    tensors = safetensors.numpy.load_file("run/model.safetensors")
    values = (np.hstack([states, actions]) - tensors["input_shift"]) * tensors["input_factor"]
    for layer in range(3):
        values = values @ tensors[f"layers.{layer}.weight"] + tensors[f"layers.{layer}.bias"]
        values = values / (1 + np.exp(-values)) if layer < 2 else values[..., :2]
    predicted = states + values.mean(0) * tensors["output_spread"] + tensors["output_shift"]
    assert run.predict(log)["next_observations.1"] == pytest.approx(predicted[:, 1], abs=1e-4)
    assert run.best["test_mse"] == pytest.approx(
        np.mean((predicted - log["next_observations"])[720:] ** 2), rel=1e-4
    )
    assert run.best["hidden"] == "12x7"


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(command):
    random = np.random.default_rng(0)
    x = random.normal(size=(150_000, 8))
    y, grid = (
        x.sum(1) + random.normal(size=len(x)),
        {"learner": "rls", "window": np.geomspace(10, 1e4, 4000), "backend": "cpu"},
    )
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not (
                busy := [own for own, tasks in client.processing().items() if "run_shard" in str(tasks)]
            ):
                time.sleep(0.01)
            time.sleep(0.1)
            os.kill(processes[busy[0]], signal.SIGKILL)
            killed.append(any(client.processing().values()))

        killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
        killer.start()
        run = manyfit.sweep(x, y, client=client, shards=6, **grid)
        killer.join()
    whole = manyfit.sweep(x, y, **grid)
    assert killed == [True]
    assert (run.curves == whole.curves).all() and pd.DataFrame(run.summary).equals(
        pd.DataFrame(whole.summary)
    )


def test_lags_and_degrees_are_swept_from_lists():
    random = np.random.default_rng(0)
    u = random.normal(size=2000)
    y = np.roll(u, 3) ** 2 + 0.1 * random.normal(size=2000)
    lags = {"u": ["1", (2, 3), {1, 5}], "y": 1}
    run = manyfit.sweep({"u": u, "y": y}, "y", learner="rls", forgetting=1, lags=lags, poly=[1, 2])
    assert list(run.summary["lags:u"]) == ["1", "1", "2-3", "2-3", "1+5", "1+5"]
    assert (run.best["lags:u"], run.best["poly"]) == ("2-3", 2)
    assert list(run.covariance()["feature"]) == list(run.coefficients()["feature"])


def test_a_frame_of_series_with_dates_is_forecast(tmp_path):
    days = pd.date_range("2024-01-01", periods=200)
    noise = np.random.default_rng(0).normal(size=(200, 3))
    sales = (days.day_of_week.to_numpy()[:, None] + 0.1 * noise) * [1, 10, 100]
    frame = pd.DataFrame({"shop": np.tile(["a", "b", "c"], 200), "day": days.repeat(3), "y": sales.ravel()})
    run = manyfit.sweep(frame, "y", series="shop", time="day", horizon=2, predictions=tmp_path / "live.csv")
    assert list(run.series["series"]) == ["a", "b", "c"] and max(run.series["relative_loss"]) < 1
    assert len(pd.read_csv(tmp_path / "live.csv")) == 600
    future = pd.DataFrame(run.predict(frame))[600:]
    assert list(future.time[:2]) == ["2024-07-19", "2024-07-20"]
    np.testing.assert_allclose(future.prediction, [4, 5, 40, 50, 400, 500], rtol=0.05)
