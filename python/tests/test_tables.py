"""A frame gives what its file gives, and the files that pandas and NumPy write are read."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest

import manyfit

ROWS = 600


def frame() -> pd.DataFrame:
    """Quarters, which every type of float holds exactly."""
    a, b, noise = np.round(4 * np.random.default_rng(0).normal(size=(3, ROWS))) / 4
    return pd.DataFrame({"a": a, "b": b, "y": a - 2 * b + noise})


def outcome(data: Any, **options: Any) -> dict[str, Any]:
    run = manyfit.sweep(data, "y", learner="sgd", lr=0.05, **options)
    return {**run.record["names"], "best": run.best}


def test_nullable_and_categorical_columns_give_what_parquet_gives(tmp_path: Path) -> None:
    data = frame()
    gaps = np.arange(ROWS) % 7 == 0
    data["flag"] = pd.Series(data.a > 0, dtype="boolean").mask(gaps)
    data["count"] = pd.Series(np.arange(ROWS) % 5, dtype="Int64").mask(gaps)
    data["unit"] = pd.Categorical(np.array(["mW", "MW", "NA"])[np.arange(ROWS) % 3])
    data["y"] = pd.Categorical(np.array(["10", "20", "30"])[np.digitize(data.y, [-1, 1])])
    data.to_parquet(tmp_path / "data")
    wanted = outcome(tmp_path / "data", one_hot="unit")
    assert wanted["features"] == ["a", "b", "flag", "count", "unit=MW", "unit=mW", "unit=NA"]
    assert wanted["classes"] == ["10", "20", "30"]
    assert outcome(data, one_hot="unit") == wanted
    assert outcome(pl.from_pandas(data), one_hot="unit") == wanted
    assert outcome(dict(data.items()), one_hot="unit") == wanted


def test_masked_cells_and_sentinels_are_missing() -> None:
    data = frame()
    gaps = np.arange(ROWS) % 7 == 3
    wanted = outcome(data.assign(a=data.a.mask(gaps)))
    assert outcome({**data, "a": np.ma.array(data.a, mask=gaps)}) == wanted
    records = np.ma.array(data.to_records(index=False))
    records["a"][gaps] = np.ma.masked
    assert outcome(records) == wanted
    marked = data.assign(a=data.a.mask(gaps, -999.9).astype("f4"))
    assert outcome(marked, missing=-999.9) == wanted
    with pytest.raises(ValueError, match=r"missing.*-999\.9"):
        outcome(marked)


def test_a_stray_word_is_an_error_only_in_a_column_that_is_used() -> None:
    data = frame().astype({"b": object})
    data.loc[5, "b"] = "oops"
    with pytest.raises(ValueError, match=r'row 5, column "b": "oops"'):
        outcome(data)
    assert outcome(data, drop="b") == outcome(frame(), drop="b")


def test_an_index_is_a_feature_only_on_request(tmp_path: Path) -> None:
    data = frame().set_index(pd.Index(np.random.default_rng(1).permutation(ROWS), name="key"))
    data.to_parquet(tmp_path / "data")
    for source in (data, tmp_path / "data"):
        assert outcome(source) == outcome(frame())
        assert outcome(source, features=["key", "a"])["features"] == ["key", "a"]


def test_the_newest_row_first_is_read_in_time_order(tmp_path: Path) -> None:
    newest_first = frame().set_index(pd.date_range("2020", periods=ROWS, freq="h", tz="UTC", name="at"))[::-1]
    newest_first.to_parquet(tmp_path / "data")
    for source in (newest_first, pl.from_pandas(newest_first.reset_index()), tmp_path / "data"):
        assert outcome(source, lags="y=1-2") == outcome(frame(), lags="y=1-2")


def test_a_row_of_totals_is_left_out() -> None:
    data = frame()
    data.loc["Total"] = data.sum()
    assert outcome(data) == outcome(frame())


def test_ordinary_binary_files_are_read(tmp_path: Path) -> None:
    data = frame()
    data.to_parquet(tmp_path / "brotli", compression="brotli")
    data.astype("f2").to_parquet(tmp_path / "half")
    np.save(tmp_path / "records.npy", data.astype({"a": "f2"}).to_records())
    np.savez(tmp_path / "half.npz", **data.astype("f2"))
    for name in ("brotli", "half", "records.npy", "half.npz"):
        assert outcome(tmp_path / name) == outcome(data), name

    data["part"] = np.arange(ROWS) // 50
    data.to_parquet(tmp_path / "folder", partition_cols=["part"])
    assert outcome(tmp_path / "folder") == outcome(data)
    data[:100].to_csv(tmp_path / "first.csv", index=False)
    data[100:].to_parquet(tmp_path / "rest", index=False)
    assert outcome([tmp_path / "first.csv", tmp_path / "rest"]) == outcome(data)


def test_a_page_that_fails_its_checksum_is_refused(tmp_path: Path) -> None:
    path = tmp_path / "data"
    frame().to_parquet(path, compression=None, use_dictionary=False, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[content.find(frame().a[300:304].to_numpy().tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="checksum"):
        outcome(path)


def test_one_more_observation_than_actions_is_paired() -> None:
    actions = frame().a.to_numpy()
    states = np.concatenate([[0], np.cumsum(actions)])
    data = {"observations": states[:, None], "actions": actions[:, None]}
    assert manyfit.ensemble(data, learner="rls", forgetting=1, holdout=0.2).best["test_mse"] < 1e-6
    with pytest.raises(ValueError, match="different lengths"):
        outcome({"a": actions, "y": states})
