import os

import pytest
from consumers import start_chromium


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Under CI a skipped test fails."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped under CI: {report.longrepr}"


@pytest.fixture(scope="session")
def chromium():
    """It draws speedscope's WebGL in software."""
    flags = "--use-angle=swiftshader --enable-unsafe-swiftshader --disable-accelerated-2d-canvas"
    with start_chromium(*flags.split()) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    """The page must leave nothing in the console: no error, and no refused request."""
    chromium.get_log("browser")
    yield chromium
    assert chromium.get_log("browser") == []


@pytest.fixture
def narrow(browser):
    size = browser.get_window_size()
    browser.set_window_size(800, 900)
    yield
    browser.set_window_size(size["width"], size["height"])
