"""The report in a real browser, with no network."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import manyfit

HOSTILE = "<img src=x onerror=alert(1)>"
CLOSING = "</script><b>%{x}"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on any error, dialog or request."""
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def open_page(path, plots):
        page.goto(path.as_uri())
        page.wait_for_function(f"document.querySelectorAll('.plot .cartesianlayer .trace').length >= {plots}")
        assert page.locator(".plot").count() == page.locator(".js-plotly-plot").count() >= plots
        return page

    yield open_page
    assert trouble == []


def test_a_sweeps_report_draws_sorts_and_keeps_text_as_text(tmp_path, visit):
    random = np.random.default_rng(0)
    x = random.normal(size=(800, 2))
    table = {
        HOSTILE: x[:, 0],
        CLOSING: x[:, 1],
        f"y {HOSTILE}": np.where(x.sum(1) > random.normal(size=800), HOSTILE, "no"),
    }
    settings = {"lr": np.geomspace(1e-3, 1e15, 12), "schedule": ["constant", "inverse"], "l2": [0, 0.1]}
    manyfit.sweep(table, f"y {HOSTILE}", learner=["sgd", "laplace"], out=tmp_path / "run", **settings)
    page = visit(tmp_path / "run/report.html", 8)
    assert HOSTILE in page.inner_text("h1") and page.locator("main img, main b").count() == 0
    assert {HOSTILE, CLOSING} <= set(page.locator(".legendtext").all_text_contents())
    assert page.locator(".heatmaplayer image").count() > 0

    board = page.locator("table").first
    numbers = [int(cell) for cell in board.locator("td:nth-child(2)").all_inner_texts()]
    for descending in (False, True):
        board.get_by_text("learner", exact=True).click()
        assert [int(cell) for cell in board.locator("td:nth-child(2)").all_inner_texts()] == sorted(
            numbers, reverse=descending
        )
    for menu in page.locator("select").all()[::-1]:
        menu.select_option(index=1)

    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_ensembles_report_and_the_chart_of_bench_draw(tmp_path, visit, command):
    manyfit.ensemble("stream:pendulum,rows=1500", learner="rls", window=[30, 300], out="run")
    assert "Rollouts" in visit(tmp_path / "run/report.html", 7).inner_text("main")
    command("bench", "--learner=sgd", "--features=2", "--learners=8,64", "--seconds=1", "--out=bench")
    visit(tmp_path / "bench/bench.html", 1)


def test_a_million_learners_fit_in_ten_megabytes_and_a_failed_run_still_loads(tmp_path, visit):
    grid = {name: np.geomspace(1e-4, 1, 100) for name in ("lr", "intercept_lr", "l2")}
    page = manyfit.sweep("stream:drift,rows=200,features=2", learner="sgd", **grid).report()
    assert len(page.encode()) < 10e6
    manyfit.sweep("stream:drift,rows=200", learner="sgd", lr=[1e9, 1e10], out=tmp_path / "run")
    assert "Every learner diverged" in visit(tmp_path / "run/report.html", 0).inner_text("main")
