"""What the report shows is what the run's files hold."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from playwright.sync_api import Locator, Page, expect

import manyfit

Visit = Callable[[Path], Page]
# The page keeps a curve to 16 bits, and prints a score to five digits and a setting to four.
CURVE, SCORE, SETTING = 2**-16, 5e-5, 5e-4


def traces(plot: Locator) -> list[dict[str, Any]]:
    return plot.evaluate("plot => plot.data")


def named(plot: Locator, name: str) -> list[dict[str, Any]]:
    return [trace for trace in traces(plot) if trace["name"].startswith(name)]


def point_at(page: Page, plot: Locator, x: float, y: float) -> None:
    plot.scroll_into_view_if_needed()
    pixels = """(plot, [x, y]) => {
        const [{ xaxis, yaxis }, { left, top }] = [plot._fullLayout, plot.getBoundingClientRect()];
        return [left + xaxis._offset + xaxis.d2p(x), top + yaxis._offset + yaxis.d2p(y)];
    }"""
    page.mouse.move(*plot.evaluate(pixels, [x, y]))


def check_hover(text: str, summary: pd.DataFrame) -> int:
    """Checks that `text` has a real learner's settings and score, and returns its number."""
    text = text.replace("<br>", " ")
    learner = int(text.split()[1])
    row = summary.loc[learner]
    settings = re.findall(r"(\w+)=(\S+)", text)
    assert settings and row["family"] in text.split()
    for name, value in settings:
        if isinstance(row[name], str):
            assert value == row[name]
        else:
            assert_allclose(float(value), row[name], rtol=SETTING)
    if row["status"] == "diverged":
        assert f"diverged at row {row['diverged_at']:.0f}" in text
    else:
        assert_allclose(float(text.split("mse ")[1].split()[0].replace(",", "")), row["mse"], rtol=SCORE)
    return learner


def check_comparison(page: Page, curves: Any, learners: list[int]) -> None:
    expect(page.locator(".comparison td:first-child")).to_have_text([str(own) for own in learners])
    drawn = np.array([trace["y"] for trace in traces(page.locator(".comparison .plot"))], float)
    assert_allclose(drawn, np.where(np.isfinite(curves[learners]), curves[learners], np.nan), rtol=CURVE)


def test_each_schedule_has_a_map_whose_cells_are_real_learners(swept: Path, visit: Visit) -> None:
    summary, page = pd.read_csv(swept / "summary.csv"), visit(swept / "report.html")
    page.get_by_label("Family").select_option("sgd")
    maps = page.locator("#score-against-settings figure:has(figcaption)")
    sgd = summary[summary["family"] == "sgd"]
    assert maps.count() == 3 and (sgd["status"] == "diverged").any()
    for figure, (schedule, own) in zip(maps.all(), sgd.groupby("schedule"), strict=True):
        diverged = (own["status"] == "diverged").sum() or "none"
        assert figure.locator("figcaption").inner_text() == (
            f"schedule={schedule}: 40 learners, {diverged} diverged"
        )
        cells = traces(figure.locator(".plot"))[0]["hovertext"]
        shown = [[check_hover(text, summary) for text in row] for row in cells]
        assert shown == own.pivot(index="l2", columns="lr", values="learner").values.tolist()

    plot = maps.first.locator(".plot")
    point_at(page, plot, 3, 2)
    label = plot.locator(".hovertext tspan.line")
    expect(label.first).to_be_visible()
    learner = check_hover(" ".join(label.all_text_contents()), summary)
    assert tuple(summary.loc[learner, ["l2", "schedule"]]) == (0.1, "constant")
    page.mouse.down()
    page.mouse.up()
    check_comparison(page, np.load(swept / "curves.npy"), [summary["mse"].idxmin(), learner])

    page.keyboard.press("Escape")
    page.get_by_label("A map for each").select_option("(one map for all)")
    cells = traces(maps.locator(".plot"))[0]["hovertext"]
    for (_, own), text in zip(sgd.groupby(["l2", "lr"]), np.ravel(cells), strict=True):
        assert summary["mse"][check_hover(text, summary)] == own["mse"].min()
        assert f"3 here; {(own['status'] == 'diverged').sum() or 'none'} diverged" in text


def test_curves_are_those_of_the_file_for_any_row_or_number(swept: Path, visit: Visit) -> None:
    summary, curves = pd.read_csv(swept / "summary.csv"), np.load(swept / "curves.npy")
    page = visit(swept / "report.html")
    winner, _, third = summary["mse"].nsmallest(3).index
    [drawn] = named(page.locator("#error-over-time .plot"), f"{winner}: ")
    assert_allclose(drawn["y"], curves[winner], rtol=CURVE)
    assert drawn["x"] == manyfit.load(swept).window_ends.tolist()

    page.locator("#leaderboard tbody tr").nth(2).click()
    check_comparison(page, curves, [winner, third])
    box = page.locator(".comparison input")
    for learner in [summary["diverged_at"].idxmax(), len(summary) - 1]:
        box.fill(str(learner))
        box.press("Enter")
        check_comparison(page, curves, [winner, learner])
    box.fill(str(len(summary)))
    box.press("Enter")
    assert f"no learner {len(summary)}" in page.inner_text(".comparison")


def test_a_million_learners_fit_in_ten_megabytes_as_real_learners(tmp_path: Path, visit: Visit) -> None:
    grid = {name: np.geomspace(1e-4, 10, 100) for name in ("lr", "intercept_lr", "l2")}
    run = manyfit.sweep("stream:drift,rows=200,features=2", learner="sgd", **grid)
    assert (tmp_path / "report.html").write_bytes(run.report().encode()) < 10e6
    summary, page = pd.DataFrame(run.summary), visit(tmp_path / "report.html")
    diverged = (summary["status"] == "diverged").sum()
    assert page.inner_text("figcaption") == f"1,000,000 learners, {diverged:,} diverged"
    plots = page.locator("#score-against-settings .plot").all()
    for plot in plots:
        shown = [check_hover(text, summary) for text in np.ravel(traces(plot)[0]["hovertext"])]
        assert run.best["learner"] in shown
    assert len(plots) == 4


def test_seeds_are_drawn_as_their_mean_within_their_range(tmp_path: Path, visit: Visit) -> None:
    grid = {"lr": 0.03, "replay": "reservoir", "seed": [0, 1, 2]}
    run = manyfit.sweep("stream:drift,rows=300,features=2", learner="sgd", out=tmp_path / "run", **grid)
    band, mean = named(visit(tmp_path / "run/report.html").locator("#error-over-time .plot"), "0: ")
    assert_allclose(mean["y"], run.curves.mean(0), rtol=1.01 * CURVE)
    assert_allclose(band["y"], [*run.curves.max(0), *run.curves.min(0)[::-1]], rtol=CURVE)


def test_predictions_and_effects_are_the_winners(tmp_path: Path, visit: Visit) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1800, 3)) * [1000, 1, 0.01], columns=["wide", "idle", "narrow"])
    table["y"] = 1e6 + table @ [0.001, 0, -300] + random.normal(0, 0.5, len(table))
    options = {"learner": "rls", "rows": range(100, 1800), "lags": {"y": (1, 1)}, "features": list(table)[:3]}
    run = manyfit.sweep(table, "y", forgetting=[0.8, 1], out=tmp_path / "run", **options)
    manyfit.sweep(table, "y", forgetting=1, predictions=tmp_path / "alone.csv", **options)
    alone, page = pd.read_csv(tmp_path / "alone.csv")[-1000:], visit(tmp_path / "run/report.html")

    band, actual, predicted = traces(page.locator("#predictions .plot"))
    assert actual["x"] == alone["row"].tolist() and actual["y"] == table["y"][-1000:].tolist()
    assert_allclose(predicted["y"], alone["prediction"], rtol=0, atol=1e-4)
    assert (
        0.93
        < np.mean(abs(np.subtract(actual["y"], predicted["y"])) < band["y"][:1000] - alone["prediction"])
        < 0.97
    )

    rows = [row.split("\t") for row in page.locator("#features tbody tr").all_inner_texts()]
    assert [(name, way) for name, _, way in rows[:2]] == [("narrow", "lowers it"), ("wide", "raises it")]
    effects = abs(run.coefficients()["coefficient"][:3]) * table.std()[:3]
    shown = {name: float(effect) for name, effect, _ in rows}
    # A deviation from 512 rows has a standard error of 3%.
    assert_allclose([shown[name] for name in effects.index], effects, rtol=0.1)


def test_the_posterior_is_shown_for_each_batch_from_the_prior_on(tmp_path: Path, visit: Visit) -> None:
    options = {"learner": "laplace", "batch": 10, "prior_variance": 4, "out": tmp_path / "run"}
    run = manyfit.sweep("stream:classes,rows=100,features=2", **options)
    page = visit(tmp_path / "run/report.html")
    boundary, density = page.locator("#posterior .plot").all()[:2]
    densities = traces(density)
    assert [own["name"] for own in densities[1:]] == [f"after {rows} rows" for rows in range(10, 101, 10)]
    largest = abs(run.weights[0]).argmax()
    for own, mean, deviation in [
        (densities[0], 0, 2),
        (densities[-1], run.weights[0, largest], run.weights_sd[0, largest]),
    ]:
        assert_allclose(own["x"][np.argmax(own["y"])], mean, rtol=CURVE)
        assert_allclose(max(own["y"]), 1 / deviation / np.sqrt(2 * np.pi), rtol=2 * CURVE)

    edge = named(boundary, "its 95")[1]
    points = np.stack([*np.meshgrid(edge["x"], edge["y"]), np.ones_like(edge["z"])], -1)
    covariance = pd.DataFrame(run.covariance()).select_dtypes("number").values
    deviations = np.sqrt(np.einsum("...i,ij,...j", points, covariance, points))
    assert_allclose(edge["z"], points @ run.coefficients()["coefficient"] + 1.96 * deviations, atol=1e-9)

    page.get_by_label("Rows learned").fill("1")
    assert page.inner_text("#posterior output") == "10" and len(traces(density)) == 2


def test_no_list_is_cut_without_a_word(tmp_path: Path, visit: Visit) -> None:
    grid = {"schedule": "power", "power": np.linspace(0.1, 1, 10), "timescale": np.geomspace(1, 1e4, 10)}
    run = manyfit.sweep("stream:drift,rows=300,features=20", learner="sgd", out=tmp_path / "run", **grid)
    page = visit(tmp_path / "run/report.html")
    assert "the first 96 of 100 schedules" in page.inner_text("#schedules")
    assert page.locator("#schedules td button").first.inner_text() == str(run.best["learner"])
    names = set()
    for index in range(3):
        page.get_by_label("Which weights").select_option(index=index)
        names |= {trace["name"] for trace in traces(page.locator("#weights-over-time .plot").first)}
    assert names == set(run.record["names"]["features"])


def test_each_structure_and_each_series_has_its_best(tmp_path: Path, visit: Visit) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame({"shop": np.arange(600) % 4, "y": random.normal(size=600).cumsum()})
    grid = {"window": [20, 200], "sharing": ["each", "pooled"], "lags": {"y": ["1", "1-3"]}}
    run = manyfit.sweep(table, "y", series="shop", learner="rls", out=tmp_path / "run", **grid)
    page, summary = visit(tmp_path / "run/report.html"), pd.DataFrame(run.summary)
    bests = summary.sort_values("relative_loss").groupby(["sharing", "lags:y"]).head(1)
    assert page.locator("#error-by-structure td button").all_inner_texts() == [*map(str, bests["learner"])]
    series = pd.DataFrame(run.series).sort_values("relative_loss", ascending=False)
    [drawn] = named(page.locator("#error-by-series .plot"), "a series")
    assert_allclose([drawn["x"], drawn["y"]], [series["baseline_loss"], series["mse"]])


def test_the_mixture_has_its_curve_and_its_weights(tmp_path: Path, visit: Visit) -> None:
    options = {"learner": "rls", "window": [10, 30, 100], "mixture": True, "out": tmp_path / "run"}
    mixture = manyfit.sweep("stream:drift,rows=400,features=2", **options).record["mixture"]
    page = visit(tmp_path / "run/report.html")
    [drawn] = named(page.locator("#the-mixture .plot"), "the mixture")
    assert drawn["y"] == mixture["curve"]
    rows = [row.split("\t") for row in page.locator("#the-mixture .pickable").all_inner_texts()]
    shown = [[int(row[0]), float(row[2])] for row in rows]
    assert_allclose(shown, [pair for pair in mixture["shares"] if pair[1] > 0], rtol=SCORE)


def test_forgetting_is_drawn_from_the_scores_on_the_test_set(tmp_path: Path, visit: Visit) -> None:
    options = {"test": "stream:pendulum,mass=1,rows=100,seed=1", "out": tmp_path / "run"}
    manyfit.ensemble("stream:pendulum,rows=600", learner="rls", window=[30, 300], heads=2, **options)
    page, tests = visit(tmp_path / "run/report.html"), pd.read_csv(tmp_path / "run/tests.csv")
    page.get_by_label("Score", exact=True).select_option("nll")
    for learner, own in tests.groupby("learner"):
        [drawn] = named(page.locator("#forgetting .plot"), f"{learner}: ")
        assert drawn["x"] == own["transitions"].tolist()
        assert_allclose(drawn["y"], own["nll"], rtol=CURVE)
    assert len(tests) > 10
