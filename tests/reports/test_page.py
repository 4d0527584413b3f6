"""The HTML page, used as a person would."""

from pathlib import Path

import pytest
from harness import ALLOCBPF, ROOT, output_of, report_of, run
from made_up import FREED, SURVIVED, Log, with_many_stacks
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

ROW = 18


class Page:
    def __init__(self, browser, log=None, *options, path="page.html"):
        if log:
            output_of(ALLOCBPF, "report", log, "-o", path, *options)
        browser.get(Path(path).resolve().as_uri())
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return [found.text for found in self.browser.find_elements("css selector", selector)]

    def click(self, selector, text):
        self.browser.find_elements("css selector", selector)[
            self.texts(selector).index(text)
        ].click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def details(self):
        return " ".join(self.texts("#flame-details > *"))

    def click_flame(self, share, row):
        canvas = self.find("#flame canvas")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
        x, y = (share - 0.5) * canvas.size["width"], (row + 0.5) * ROW - canvas.size["height"] / 2
        ActionChains(self.browser).move_to_element_with_offset(
            canvas, int(x), int(y)
        ).click().perform()
        return self.details()


@pytest.fixture
def shop():
    log = Log(hz=100)
    log.process(7, "shop.exe")
    log.alloc(10, ["A.Main", "A.Load", "A.Read", "Buffer"], 500)
    log.alloc(60, ["A.Main", "A.Save", "A.Read", "Buffer"], 100)
    log.alloc(70, ["A.Main", "A.Load", "A.Load", "Node"], 100)
    for at_ms in range(3):
        log.alloc(80 + at_ms, ["A.Main", "A.Save", "A+<>c.<Save>b__0_0", "Text"], 100)
    log.sample(20, ["A.Main", "A.Spin"])
    log.collect(50, 4, 0)
    return log.close(100, "shop.mlpd")


def test_it_has_the_totals_of_a_real_recording(browser):
    log = ROOT / "tests" / "logs" / "version-1-cpu.mlpd"
    page, report = Page(browser, log), report_of(log)
    totals = {
        "bytes": report["alloc"]["bytes"],
        "objects": report["alloc"]["count"],
        "cpu": report["cpu"]["samples"],
    }

    for metric, total in totals.items():
        Select(page.find("#flame-metric")).select_by_visible_text(metric)
        assert f"{total:,} " in page.details() and page.details().startswith("all ")
    assert page.texts("#types td.name") == [row["name"] for row in report["alloc"]["types"]][:15]
    assert "Allocated" in page.texts("#summary dt")


def test_an_estimate_has_its_error_beside_it(browser):
    log = Log(exact=0)
    log.process(7, "shop.exe")
    log.estimate(10, ["Sure", "T"], 640000, [1, -1])
    log.estimate(10, ["Unsure", "U"], 64000, [32, -32])
    page = Page(browser, log.close(100, "shop.mlpd"))

    assert [text.strip() for text in page.texts("#types .error")] == ["±3.4%"] * 2 + ["±179%?"] * 2
    assert (
        page.find("#types tbody tr + tr .error").get_attribute("title") == "Too uncertain to rank"
    )


def test_clicks_zoom_search_and_reverse(browser, shop):
    page = Page(browser, shop)

    assert page.click_flame(0.9, 2) == "A.Save 400 B (400 bytes), 40.0%"
    assert page.click_flame(0.1, 3) == "A.Save (lambda) 300 B (300 bytes), 30.0%"
    page.find("#flame-reset").click()
    assert page.click_flame(0.1, 3).startswith("A.Read 500 B")

    for query, found in ("load", "600 bytes), 60.0%"), ("/read|text/", "90.0%"), ("zz", "No match"):
        page.find("#flame-search").send_keys(Keys.CONTROL, "a", Keys.NULL, query)
        assert found in page.find("#flame-found").text

    page.find("#flame-reverse").click()
    assert page.click_flame(0.1, 1).startswith("Buffer 600 B")
    assert page.click_flame(0.95, 3).startswith("A.Save 100 B")


def test_tables_sort_filter_and_lead_to_callers_and_callees(browser, shop):
    page = Page(browser, shop)

    page.click("#types th button", "Objects")
    assert page.texts("#types td.name") == ["Text", "Buffer", "Node"]
    page.click("#types th button", "Objects")
    assert page.texts("#types td.name") == ["Node", "Buffer", "Text"]
    page.find("#methods input").send_keys("READ")
    assert page.texts("#methods td.name") == ["A.Read"]

    page.click("#methods td button", "A.Read")
    assert page.texts("#neighbours-callers tr") == ["A.Load 500 B 83.3%", "A.Save 100 B 16.7%"]
    assert page.texts("#neighbours-callees tr") == ["new Buffer 600 B 100.0%"]
    page.click("#neighbours-callers td button", "A.Load")
    assert page.texts("#neighbours-callees tr") == ["A.Read 500 B 83.3%", "A.Load 100 B 16.7%"]
    page.find("#neighbours-callees .heading button").click()
    assert page.details().startswith("A.Load 600 B") and not page.find("dialog").is_displayed()


def test_the_keyboard_is_enough(browser, shop):
    page = Page(browser, shop)

    page.press("/", "node", Keys.ENTER)
    assert page.details().startswith("Node 100 B")
    page.press(Keys.UP, Keys.UP, Keys.RIGHT, Keys.ENTER, Keys.DOWN, Keys.RIGHT)
    assert page.details().startswith("A.Read 100 B")
    page.press("c")
    assert page.find("dialog h2").text == "A.Read"
    page.press(Keys.ESCAPE, "r", Keys.DOWN)
    assert page.details().startswith("Buffer 600 B")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert page.find("#types th").get_attribute("aria-sort") == "ascending"

    page.find("#timeline canvas").send_keys(Keys.HOME, *[Keys.RIGHT] * 10)
    assert "Buffer\n488 KiB/s" in page.texts(".legend li")  # 500 bytes in that millisecond
    page.press(*[Keys.RIGHT] * 40)
    assert "longest pause\n4.00 ms" in page.texts(".legend li")


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(browser, shop, system):
    def is_dark():
        return (
            browser.execute_script("return getComputedStyle(document.body).backgroundColor")
            < "rgb(2"
        )

    feature = {"name": "prefers-color-scheme", "value": system}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
    page = Page(browser, shop)

    assert is_dark() == (system == "dark")
    page.press("t")
    assert is_dark() != (system == "dark")


def test_an_estimate_is_spread_over_its_round(browser):
    log = Log(exact=0)
    log.process(7, "a.exe")
    log.alloc(990, ["Main", "T"], 1000)
    log.extension(1000, 0, "progress")
    log.alloc(1500, ["Main", "T"], 500_000)
    page = Page(browser, log.close(2000, "a.mlpd"))

    page.find("#timeline canvas").send_keys(Keys.HOME)
    assert page.texts(".legend li")[0] == "T\n0.98 KiB/s"
    page.press(Keys.END)
    assert page.texts(".legend li")[0] == "T\n488 KiB/s"


def test_a_stack_of_thousands_of_frames(browser):
    log = Log()
    log.process(7, "a.exe")
    log.alloc(1, ["Walk"] * 4000 + ["Leaf"], 24)
    page = Page(browser, log.close(2, "a.mlpd"))

    page.press("/", "leaf", Keys.ENTER)
    assert (
        page.details().startswith("Leaf 24 B") and page.find("#flame canvas").size["height"] < 1300
    )


@pytest.mark.long
def test_100_000_stacks_put_no_more_into_the_document(browser):
    page = Page(browser, with_many_stacks(100_000).close(1000, "big.mlpd"))

    page.find("#flame-search").send_keys("/^Type7$/")
    assert "(200,000 bytes), 2.0%" in page.find("#flame-found").text
    page.find("#flame-reverse").click()
    assert "(200,000 bytes)" in page.click_flame(0.5, 1)
    assert browser.execute_script("return document.querySelectorAll('*').length") < 1000


def dialog_of(page, table, name, nth=0):
    """Its figure, and its callers and callees without their shares."""
    links = page.browser.find_elements("css selector", f"#{table} td button")
    link = [link for link in links if link.text == name][nth]
    page.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
    link.click()
    lists = [page.texts(f"#neighbours-{side} tr") for side in ("callers", "callees")]
    shown = page.find("#neighbours-value").text.rsplit(", ", 1)[0]
    page.press(Keys.ESCAPE)
    return shown, *([row.rsplit(" ", 1)[0] for row in rows] for rows in lists)


def test_a_methods_dialog_has_the_calls_and_times_of_its_rows(browser):
    """Main calls Even twice. Even calls Odd, which calls Even, which calls Leaf three times. Each
    step comes 1 ms after the last."""
    log = Log(exact=0, noalloc=1, calls=1)
    log.process(7, "a.exe")
    once = ["Even", "Odd", "Even", *["Leaf", "-Leaf"] * 3, "-Even", "-Odd", "-Even"]
    for at_ms, step in enumerate(["Main", *once, *once, "-Main"]):
        log.call(at_ms + 1, step.lstrip("-"), step[0] == "-")
    page = Page(browser, log.close(100, "a.mlpd"))

    counts = ("Called: 4 calls", ["Main 2", "Odd 2"], ["Leaf 6", "Odd 2"])
    assert dialog_of(page, "calls", "Even") == dialog_of(page, "callers", "Even") == counts
    assert dialog_of(page, "calls", "Main") == ("Called: 1 calls", [], ["Even 2"])
    for metric, title in ("elapsed", "Elapsed"), ("application", "Application time"):
        Select(page.find("#flame-metric")).select_by_visible_text(metric)
        assert dialog_of(page, "calls", "Even") == (
            f"{title}: 22.0 ms (22,000,000 ns)",
            ["Main 22.0 ms", "Odd 14.0 ms"],
            ["Odd 18.0 ms", "Leaf 6.00 ms"],
        )


def test_a_dialog_has_only_the_stacks_of_its_row(browser):
    log = Log(contention=1, lifetime=1, exceptions=1, hz=100)
    log.process(7, "a.exe")
    for lock, ms, method in (1, 30, "Pay"), (1, 10, "Ship"), (2, 5, "Pay"):
        log.wait(10, ["Main", method, "Gate"], ms, lock)
    for method, size, live in ("Cache", 100, 2), ("Parse", 10, 1):
        for at_ms in 1, 2, 3, 60, 61:
            log.alloc(at_ms, ["Main", method, "Item"], size)
        log.fate(70, ["Main", method, "Item"], SURVIVED, live, live * size)
        log.fate(70, ["Main", method, "Item"], FREED, 5 - live, (5 - live) * size)
    log.alloc(4, ["Main", "Junk"], 8)
    log.fate(70, ["Main", "Junk"], FREED, 1, 8)
    for method in "Pay", "Pay", "Ship":
        log.throw(20, ["Main", method, "Refused"])
        log.sample(20, ["Main", method])
    path = log.close(100, "a.mlpd")
    run(ALLOCBPF, "report", path, "-o", "judged.html", "--fail-on-alloc", "--warmup", "50ms")
    page = Page(browser, path)

    assert dialog_of(page, "contention", "Gate")[:2] == (
        "Waited: 40.0 ms (40,000,000 ns)",
        ["Pay 30.0 ms", "Ship 10.0 ms"],
    )
    page.click("#contention th button", "Waits")
    page.click("#contention th button", "Waits")
    assert dialog_of(page, "contention", "Gate")[1] == ["Pay 5.00 ms"]
    assert dialog_of(page, "waits", "Pay")[0] == "Waited: 35.0 ms (35,000,000 ns)"
    assert dialog_of(page, "types", "Item")[0] == "Allocated: 550 B (550 bytes)"
    assert dialog_of(page, "methods", "Main")[0] == "Allocated: 558 B (558 bytes)"
    assert dialog_of(page, "lifetime", "Item")[:2] == (
        "Still alive: 210 B (210 bytes)",
        ["Cache 200 B", "Parse 10 B"],
    )
    assert dialog_of(page, "live", "Item", 1)[1] == ["Parse 10 B"]
    assert dialog_of(page, "exceptions", "Refused")[1] == ["Pay 2", "Ship 1"]
    assert dialog_of(page, "throws", "Refused", 1)[:2] == ("Thrown: 1 throws", ["Ship 1"])
    assert dialog_of(page, "cpu", "Main") == ("On the CPU: 3 samples", [], ["Pay 2", "Ship 1"])
    # No stacks are kept of what was freed, or of what was alive earlier.
    assert page.texts("#lifetime td button") == ["Item"]
    assert page.texts("#ages td button, #freed td button, #history td button") == []

    browser.get(Path("judged.html").resolve().as_uri())
    assert dialog_of(page, "violations", "Item")[:2] == (
        "Allocated: 200 B (200 bytes)",
        ["Cache 200 B"],
    )


def test_a_search_ignores_case_in_every_script(browser):
    names = {"ΟΔΟΣΑ": "οδος", "Заказ": "зАКАЗ", "Größe": "GRÖSSE", "İzmir": "izm", "Été": "/^éT/"}
    log = Log()
    log.process(7, "a.exe")
    for name in names:
        log.alloc(1, ["Main", name], 8)
    page = Page(browser, log.close(2, "a.mlpd"))

    for name, query in names.items():
        page.find("#types input").send_keys(Keys.CONTROL, "a", Keys.NULL, query)
        assert page.texts("#types td.name") == [name]
