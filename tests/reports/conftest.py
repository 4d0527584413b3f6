import pytest
from consumers import start_chromium


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="package")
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
