"""The scikit-learn estimators."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import manyfit.sklearn
from manyfit.sklearn import SweepClassifier, SweepRegressor

ONLINE = "one step of weight 2 is not two steps of weight 1"


@parametrize_with_checks(
    [SweepRegressor(), SweepClassifier()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": ONLINE for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_weights_give_weighted_least_squares_and_no_weight_is_no_row(rows):
    x, y = rows
    y = y + x[:, 0] ** 2
    weights = np.where(x[:, 0] > 0, 9.0, 1.0) * (np.arange(len(y)) % 4 > 0)
    design, roots = np.column_stack([x, np.ones(len(y))]), np.sqrt(weights)
    wanted = design @ np.linalg.lstsq(design * roots[:, None], y * roots)[0]
    exact = SweepRegressor("rls", {"forgetting": 1})
    found = exact.fit(x, y, sample_weight=weights).predict(x)
    assert found == pytest.approx(wanted, abs=2e-3)
    kept = weights > 0
    assert (exact.fit(x[kept], y[kept], sample_weight=weights[kept]).predict(x) == found).all()


def test_sparse_rows_give_what_dense_ones_do_in_blocks_of_any_size(rows, monkeypatch):
    x, y = rows
    x, labels = np.where(x > 0, x, 0), np.where(y > 20, "high", "low")
    wanted = SweepClassifier("adagrad").fit(x, labels).predict_proba(x)
    monkeypatch.setattr(manyfit.sklearn, "_BLOCK_VALUES", 100)
    found = SweepClassifier("adagrad").fit(sparse.csc_array(x), labels).predict_proba(sparse.coo_array(x))
    assert (found == wanted).all()


@pytest.mark.parametrize("count", [30, 499, 500, 700])
def test_partial_fit_is_the_same_however_the_rows_are_batched(rows, count):
    x, y = rows[0][:count], 1e5 + rows[1][:count]
    single = SweepRegressor("rls")
    for row in range(count):
        single.partial_fit(x[row : row + 1], y[row : row + 1])
    whole = SweepRegressor("rls", shuffle=False).fit(x, y)
    assert single.best_ == SweepRegressor("rls").partial_fit(x, y).best_ == whole.best_
    assert (single.predict(x) == whole.predict(x)).all() and whole.score(x, y) > 0.9


def test_rank_by_chooses_the_learner_that_predicts(rows):
    x, y = rows
    y = y + 10 * (np.arange(len(y)) % 5 == 0)
    settings = {"loss": "huber", "delta": [0.2, 100], "lr": 0.02}
    deltas = [
        SweepRegressor("sgd", settings, rank_by=score).fit(x, y).best_["delta"] for score in ("mse", "mae")
    ]
    assert deltas == [100, 0.2]
