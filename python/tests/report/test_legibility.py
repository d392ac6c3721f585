"""The report can be read and used: on a phone, on paper, in the dark, and from the keyboard."""

from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect

import manyfit

Visit = Callable[[Path], Page]
HOSTILE = "<img src=x onerror=alert(1)>"
CLOSING = "</script><b>%{x}"


def check_axes(page: Page) -> None:
    """Every axis has labels that differ, and that keep clear of each other."""
    axes = page.evaluate("""[...document.querySelectorAll(".xaxislayer-above, .yaxislayer-above")].map((axis) =>
        [...axis.querySelectorAll("text")].map((label) => ({
            ...label.getBoundingClientRect().toJSON(),
            text: label.textContent,
            slanted: label.getAttribute("transform").includes("rotate"),
        })))""")
    assert axes
    for labels in axes:
        texts = [label["text"] for label in labels]
        assert len(set(texts)) == len(texts) > 1, texts
        for a, b in combinations([label for label in labels if not label["slanted"]], 2):
            is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert is_beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"], texts


def overflowing(page: Page, parts: str) -> list[str]:
    """The text of those `parts` that are wider than their room, or that leave the window."""
    too_wide = """(parts) => parts.filter((part) => part.scrollWidth > part.clientWidth + 1
        || part.getBoundingClientRect().right > innerWidth).map((part) => part.textContent)"""
    return page.locator(parts).evaluate_all(too_wide)


def test_the_users_text_stays_text(tmp_path: Path, visit: Visit) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 2))
    labels = np.where(x.sum(1) > random.normal(size=300), HOSTILE, "no")
    table = {HOSTILE: x[:, 0], CLOSING: x[:, 1], f"y {HOSTILE}": labels}
    manyfit.sweep(table, f"y {HOSTILE}", learner=["sgd", "laplace"], lr=[0.01, 0.1], out=tmp_path / "run")
    page = visit(tmp_path / "run/report.html")
    for part in ["#weights-over-time .legend button", "#features td", ".xtitle"]:
        assert {HOSTILE, CLOSING} <= set(page.locator(part).all_text_contents())
    for menu in page.locator("select").all()[::-1]:
        menu.select_option(index=1)
    assert HOSTILE in page.inner_text("h1") and page.locator("main img, main b").count() == 0


def test_labels_fit_at_any_width_and_any_zoom(swept: Path, visit: Visit) -> None:
    page = visit(swept / "report.html")
    check_axes(page)
    curves = page.locator("#error-over-time .plot")
    curves.evaluate("plot => Plotly.relayout(plot, {'yaxis.range': [10341, 10344].map(Math.log10)})")
    expect(curves.locator(".ytick").get_by_text("10,342", exact=True)).to_be_visible()
    curves.locator("[data-title='Reset axes']").click()
    expect(curves.locator(".ytick").get_by_text("1", exact=True)).to_be_visible()

    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")
    assert overflowing(page, ".legend button, figure, code") == []
    check_axes(page)


def test_the_keyboard_sorts_and_compares_and_a_button_copies(swept: Path, visit: Visit) -> None:
    page = visit(swept / "report.html")
    board = page.locator("#leaderboard")
    board.get_by_role("button", name="Show all").press("Enter")
    numbers = [int(cell) for cell in board.locator("td button").all_inner_texts()]
    assert len(numbers) >= 200
    for descending in (False, True):
        board.get_by_role("button", name="learner").press("Space")
        shown = [int(cell) for cell in board.locator("td button").all_inner_texts()]
        assert shown == sorted(numbers, reverse=descending)
    board.locator("td button").first.press("Enter")
    assert page.input_value(".comparison input") == str(max(numbers))

    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = manyfit.load(swept).record["findings"][0]["command"]
    assert page.evaluate("navigator.clipboard.readText()") == command


def test_after_back_the_menu_names_the_family_that_is_drawn(swept: Path, visit: Visit) -> None:
    page = visit(swept / "report.html")
    page.get_by_label("Family").select_option(index=1)
    page.goto((swept / "run.json").as_uri())
    page.go_back()
    hover = page.locator("#score-against-settings .plot").first.evaluate("plot => plot.data[0].hovertext[0]")
    assert hover.split("<br>")[1].split()[0] == page.get_by_label("Family").input_value()


def test_an_ensembles_columns_fit_the_screen_and_light_paper(tmp_path: Path, visit: Visit) -> None:
    grid = {"learner": "mlp", "hidden": (8, 8), "batch": 64, "epochs": 2, "lr": [1e-3, 3e-3]}
    manyfit.ensemble(
        "stream:pendulum,rows=800", heads=2, holdout=0.2, early_stop=2, out=tmp_path / "run", **grid
    )
    page = visit(tmp_path / "run/report.html")
    assert page.viewport_size["width"] == 1280 and overflowing(page, ".scroll") == []
    assert page.locator("#rollouts .plot").count() == 3

    def brightness(part: str, style: str) -> int:
        return page.locator(part).first.evaluate(f"part => +getComputedStyle(part).{style}.match(/\\d+/)[0]")

    page.emulate_media(color_scheme="dark")
    page.wait_for_function("getComputedStyle(document.querySelector('.xtick text')).fill > 'rgb(2'")
    assert brightness("body", "backgroundColor") < 50 and brightness("td", "color") > 200
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert brightness("body", "backgroundColor") == 255 and brightness(".xtick text", "fill") < 100
    assert page.evaluate("document.body.scrollWidth") <= 700 and overflowing(page, ".scroll, figure") == []


def test_a_score_of_zero_is_drawn(tmp_path: Path, visit: Visit) -> None:
    labels = np.arange(300) % 2
    grid = {"learner": "sgd", "lr": [0.001, 0.01, 0.1], "l2": [0, 0.1]}
    run = manyfit.sweep(labels[:, None], labels, rank_by="accuracy", out=tmp_path / "run", **grid)
    page = visit(tmp_path / "run/report.html")
    assert run.best["accuracy"] == 1
    for plot in page.locator("#error-over-time .plot, #score-against-settings .plot").all()[:3]:
        axis = plot.evaluate("plot => plot.layout.yaxis")
        assert axis["type"] == "linear" and axis["range"][0] < 0 < axis["range"][1]
    assert page.locator(".heatmaplayer image").count() == 1
    check_axes(page)


def test_a_failed_run_a_notebook_and_the_chart_of_bench_draw(
    tmp_path: Path, visit: Visit, command: Callable[..., str]
) -> None:
    run = manyfit.sweep("stream:drift,rows=200", learner="sgd", lr=[1e9, 1e10], out="run")
    assert "Every learner diverged" in visit(tmp_path / "run/report.html").inner_text("main")
    (tmp_path / "notebook.html").write_text(run.show()._repr_html_())
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    frame.locator("main input").fill("1")
    frame.locator("main input").press("Enter")
    expect(frame.locator(".comparison td").first).to_have_text("1")

    command("bench", "--learner=sgd", "--features=2", "--learners=8,64", "--seconds=1", "--out=bench")
    check_axes(visit(tmp_path / "bench/bench.html"))
