"""Opens reports in a real browser, with no network."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

import manyfit


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser: Browser) -> Iterator[Callable[[Path], Page]]:
    """Opens a page, and fails the test on any error, dialog or request."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    trouble: list[object] = []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def open_page(path: Path) -> Page:
        page.goto(path.as_uri())
        assert trouble == []
        assert page.locator(".plot").count() == page.locator(".js-plotly-plot").count()
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture(scope="package")
def swept(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a sweep of two families, in which the highest constant rates diverge."""
    folder = tmp_path_factory.mktemp("swept") / "run"
    rates = [10 ** (power / 2) for power in range(-8, 2)]
    grid = {"lr": rates, "l2": [0, 0.01, 0.1, 1], "schedule": ["constant", "inverse", "inverse-sqrt"]}
    manyfit.sweep("stream:drift,rows=800,features=10", learner=["sgd", "adagrad"], out=folder, **grid)
    return folder
