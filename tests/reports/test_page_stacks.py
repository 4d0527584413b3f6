"""The page's flame graph, call tree, and callers and callees."""

import pytest
from made_up import FREED, SURVIVED, Log, with_many_stacks
from page import Page
from selenium.webdriver import Keys
from shop_log import POOL, RESIZE, shop_log


@pytest.fixture
def page(browser):
    log = Log(hz=100)
    log.process(7, "shop.exe")
    log.alloc(10, ["A.Main", "A.Load", "A.Read", "Buffer"], 500)
    log.alloc(60, ["A.Main", "A.Save", "A.Read", "Buffer"], 100)
    log.alloc(70, ["A.Main", "A.Load", "A.Load", "Node"], 100)
    for at_ms in range(3):
        log.alloc(80 + at_ms, ["A.Main", "A.Save", "A+<>c.<Save>b__0_0", "Text"], 100)
    log.sample(20, ["A.Main", "A.Spin"])
    log.sample(30, ["A.Main", "A.Save", "A.Flush"])
    return Page(browser, log.close(100, "shop.mlpd")).view("Stacks")


def tree_of(page):
    return [text.strip("▾▸") for text in page.texts("#call-tree td.frame")]


def test_clicks_zoom_search_and_reverse(page):
    for query, found in ("load", "600 bytes), 60.0%"), ("/read|text/", "90.0%"), ("zz", "No match"):
        page.type("#flame-search", query)
        assert found in page.text("#flame-found")

    assert page.click_flame(0.9, 2) == "A.Save 400 B (400 bytes), 40.0%"
    page.type("#flame-search", "A.R*")
    assert page.text("#flame-found") == "Matched 100 B (100 bytes), 25.0% of what is shown"
    assert page.click_flame(0.1, 3) == "A.Save (lambda) 300 B (300 bytes), 30.0%"
    page.click("#flame-reset").click("#flame-reverse")
    assert page.click_flame(0.1, 1).startswith("Buffer 600 B")
    assert page.click_flame(0.95, 3).startswith("A.Save 100 B")


def test_a_zoom_survives_a_change_of_metric_or_direction_until_reset(page):
    page.click_flame(0.9, 2)
    page.choose("#flame-metric", "cpu")
    assert page.details() == "A.Save 1 sample ±300%?, 50.0%"
    page.choose("#flame-metric", "objects")
    page.click("#flame-reverse")
    assert page.details() == "all 4 objects, 66.7%"
    assert page.click_flame(0.9, 1) == "Buffer 1 object, 16.7%"
    page.click("#flame-reverse")
    assert tree_of(page) == ["A.Save", "A.Read", "Buffer"]
    assert page.texts(".crumbs .name") == ["A.Save", "Buffer"]

    page.type("#flame-search", "x")
    page.click("#flame-fold").click("#flame-reverse").click("#flame-reset")
    assert page.state == {"view": "Stacks", "metric": "objects"}


def test_the_tree_opens_along_the_heaviest_stack_in_either_direction(page):
    assert tree_of(page) == ["all", "A.Main", "A.Load", "A.Read", "Buffer", "A.Load", "A.Save"]
    assert page.texts("#call-tree tbody tr")[4] == "500 B 50.0% 500 B Buffer"
    page.click("#call-tree .name", "A.Save")
    assert tree_of(page)[-2:] == ["A.Save (lambda)", "A.Read"]
    assert page.details().startswith("A.Save 400 B")

    page.press("r")
    assert page.text("#call-tree h2") == "Reversed tree"
    assert tree_of(page)[:6] == ["all", "Buffer", "A.Read", "A.Load", "A.Main", "A.Save"]


def test_a_recursive_frame_has_all_its_callers_and_callees(page):
    page.view("Allocations").click("#methods a", "A.Read")
    assert page.neighbours()[1:] == (["A.Load 500 B", "A.Save 100 B"], ["new Buffer 600 B"])

    page.click("#neighbours a", "A.Load")
    assert page.neighbours() == (
        "Allocated: 600 B (600 bytes)",
        ["A.Main 600 B", "A.Load 100 B"],
        ["A.Read 500 B", "A.Load 100 B", "new Node 100 B"],
    )


def test_the_keyboard_is_enough(page):
    page.press("/", "node", Keys.ENTER)
    assert page.details().startswith("Node 100 B")
    page.press(Keys.UP, Keys.UP, Keys.RIGHT, Keys.ENTER, Keys.DOWN, Keys.RIGHT)
    assert page.details().startswith("A.Read 100 B") and page.text("#neighbours h3") == "A.Read"
    page.press(Keys.ESCAPE, "r", Keys.DOWN)
    assert page.details().startswith("Buffer 600 B")

    page.press(Keys.TAB)
    while page.browser.switch_to.active_element.tag_name != "table":
        page.press(Keys.TAB)
    page.press(Keys.LEFT, Keys.DOWN, Keys.RIGHT, Keys.RIGHT)
    assert page.texts("[aria-selected=true] .name") == ["A.Save (lambda)"]
    page.press(Keys.TAB, Keys.ENTER)
    assert page.text("#neighbours h3") == "A.Save"
    assert page.browser.switch_to.active_element.text == "Callers and callees"


def test_the_users_code_has_its_own_colour_and_libraries_fold(browser):
    page = Page(browser, shop_log().close(100, "shop.mlpd")).view("Stacks")
    colours = browser.execute_script(
        """return Object.fromEntries([...document.querySelectorAll('#call-tree .swatch')]
            .map((one) => [one.nextSibling.innerText, getComputedStyle(one).backgroundColor]))"""
    )
    first, add = POOL[2].method, RESIZE[0].method

    assert colours["Shop.Api.Handle"] == colours["Shop.Cart.Add"] != colours[first] == colours[add]
    page.click_flame(0.1, 3)
    page.press("f")
    assert tree_of(page)[:3] == ["Shop.Cart.Add", add, "System.Int32[]"]
    assert page.click_flame(0.1, 1).startswith(first) and tree_of(page)[1] == "Shop.Api.Handle"
    page.click_flame(0.1, 3)
    page.press("f")
    assert page.details().startswith("Shop.Cart.Add 1.12 KiB")


def test_a_stack_of_thousands_of_frames(browser):
    log = Log()
    log.process(7, "a.exe")
    log.alloc(1, ["Walk"] * 4000 + ["Leaf"], 24)
    page = Page(browser, log.close(2, "a.mlpd")).view("Stacks")

    page.press("/", "leaf", Keys.ENTER)
    assert page.details().startswith("Leaf 24 B") and tree_of(page)[-1] == "Leaf"
    assert page.find("#flame canvas").size["height"] < 1300


@pytest.mark.long
def test_100_000_stacks_put_no_more_into_the_document(browser):
    page = Page(browser, with_many_stacks(100_000).close(1000, "big.mlpd")).view("Stacks")

    page.type("#flame-search", "/^Type7$/")
    assert "(200,000 bytes), 2.0%" in page.text("#flame-found")
    page.click("#flame-reverse")
    assert "(200,000 bytes)" in page.click_flame(0.51, 1)
    assert browser.execute_script("return document.querySelectorAll('*').length") < 2000


def neighbours_of(page, view, table, name, nth=0):
    return page.view(view).click(f"#{table} a", name, nth).neighbours()


def test_a_method_has_the_calls_and_times_of_its_rows(browser):
    """Main calls Even twice. Even calls Odd, which calls Even, which calls Leaf three times. Each
    step comes 1 ms after the last."""
    log = Log(exact=0, noalloc=1, calls=1)
    log.process(7, "a.exe")
    once = ["Even", "Odd", "Even", *["Leaf", "-Leaf"] * 3, "-Even", "-Odd", "-Even"]
    for at_ms, step in enumerate(["Main", *once, *once, "-Main"]):
        log.call(at_ms + 1, step.lstrip("-"), step[0] == "-")
    page = Page(browser, log.close(100, "a.mlpd"))

    for table in "calls", "callers":
        counts = ("Called: 4 calls", ["Main 2", "Odd 2"], ["Leaf 6", "Odd 2"])
        assert neighbours_of(page, "Calls", table, "Even") == counts
    assert neighbours_of(page, "Calls", "calls", "Main") == ("Called: 1 call", [], ["Even 2"])
    for metric, title in ("elapsed", "Elapsed"), ("application", "Application time"):
        page.choose("#flame-metric", metric)
        assert neighbours_of(page, "Calls", "calls", "Even") == (
            f"{title}: 22.0 ms (22,000,000 ns)",
            ["Main 22.0 ms", "Odd 14.0 ms"],
            ["Odd 18.0 ms", "Leaf 6.00 ms"],
        )


def test_a_row_leads_to_its_own_stacks_in_its_modes_words(browser):
    log = Log(contention=1, lifetime=1, exceptions=1)
    log.process(7, "a.exe")
    for lock, ms, method in (1, 30, "Pay"), (1, 10, "Ship"), (2, 5, "Pay"):
        log.wait(10, ["Main", method, "Gate"], ms, lock)
    for method, size, live in ("Cache", 100, 2), ("Parse", 10, 1):
        for at_ms in 1, 2, 3, 60, 61:
            log.alloc(at_ms, ["Main", method, "Item"], size)
        log.fate(70, ["Main", method, "Item"], SURVIVED, live, live * size)
        log.fate(70, ["Main", method, "Item"], FREED, 5 - live, (5 - live) * size)
    for method in "Pay", "Pay", "Ship":
        log.throw(20, ["Main", method, "Refused"])
    page = Page(browser, log.close(100, "a.mlpd"))

    assert neighbours_of(page, "Locks", "contention", "Gate")[:2] == (
        "Waited: 40.0 ms (40,000,000 ns)",
        ["Pay 30.0 ms", "Ship 10.0 ms"],
    )
    assert page.texts("#neighbours caption") == ["Waited for by"]
    assert neighbours_of(page, "Locks", "contention", "Gate", 1)[1] == ["Pay 5.00 ms"]
    assert neighbours_of(page, "Locks", "waits", "Pay")[2] == ["wait for Gate 35.0 ms"]
    assert neighbours_of(page, "Lifetimes", "live", "Item", 1)[:2] == (
        "Still alive: 10 B (10 bytes)",
        ["Parse 10 B"],
    )
    assert neighbours_of(page, "Exceptions", "throws", "Refused", 1)[:2] == (
        "Thrown: 1 throw",
        ["Ship 1"],
    )
    assert page.click("#neighbours a", "Ship").neighbours()[2] == ["throw Refused 1"]
