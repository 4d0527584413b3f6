"""The page's selection, address, overview, links and tables, on logs whose figures are known."""

import pytest
from harness import ALLOCBPF, ROOT, output_of, report_of, run
from made_up import FREED, SURVIVED, At, Log
from page import Page
from page_figures import check_figures
from selenium.webdriver import ActionChains, Keys
from shop_log import SHOP, cart


@pytest.fixture
def spiky():
    """Thread 7 makes 100 bytes every 125 ms, for 8 s. In the fifth second, thread 8 makes 50 times
    as much, which sets off a GC, and then it waits for a lock that 7 holds."""
    log = Log(hz=100, gc=1, contention=1, exceptions=1)
    log.process(7, "shop.exe")
    log.thread(7, 7, "clerk")
    log.thread(7, 8, "importer")
    for at_ms in range(0, 8000, 125):
        log.alloc(at_ms + 1, ["Shop.Main", cart("Add", 42, "new"), "Shop.Item"], 100)
    for at_ms in range(4000, 5000, 5):
        log.alloc(at_ms + 1, ["Shop.Main", cart("Import", 70, "array"), "Row[]"], 200, tid=8)
    log.collect(1000, 1, 0, reason="small allocation", stack=["Shop.Main", "Shop.Tick"])
    log.collect(4500, 40, 2, reason="induced", stack=["Shop.Main", "Shop.Tidy"])
    log.wait(5500, ["Shop.Main", "Shop.Pay", "Gate"], 1000, 1)
    log.throw(6000, ["Shop.Main", "Shop.Pay", "Refused"])
    log.sample(4100, ["Shop.Main", "Other.Parse"], tid=8)
    log.sample(6100, ["Shop.Main"])
    return log.close(8000, "shop.mlpd")


def test_the_overview_leads_from_a_spike_to_its_line(browser, spiky):
    page = Page(browser, spiky)
    (spike,) = [text for text in page.texts(".findings li") if "peaked" in text]

    assert "from 4.000 s to 5.000 s" in spike
    page.click(".findings a", "What it was")
    assert page.text("#select-options") == "--from 4s --to 5s"
    assert page.details() == "all 39.8 KiB (40,800 bytes), 100.0%"
    page.view("Allocations")
    assert page.texts("#sites tbody tr")[0] == (
        "Shop.Cart.Import Cart.cs:70 Row[] array 200 39.1 KiB 98.0%"
    )


def test_findings_are_ranked_and_obey_the_selection(browser, spiky):
    page = Page(browser, spiky)
    findings = page.texts(".findings li")

    assert findings[1:3] == [
        "The longest GC, of gen 2, paused the program for 40.0 ms at 4.500 s. GCs",
        "Threads waited 1.00 s for the lock Gate #1. Holders of locks",
    ]
    assert page.go(to=2).texts(".findings li") == [
        "The longest GC, of gen 0, paused the program for 1.00 ms at 1.000 s. GCs",
        "Shop.Cart.Add at Cart.cs:42 allocates 100.0% of the bytes: 1.56 KiB of Shop.Item. "
        "Allocation sites",
    ]
    assert page.texts("#summary h2") == ["Summary of the whole recording"]


def test_a_drag_on_any_chart_selects_for_every_view(browser, spiky):
    page = Page(browser, spiky)

    for chart in "bytes", "pauses":
        page.click("#select-all").drag(f"#chart-{chart}", 0.502, 0.748)
        assert page.state == {"from": "4", "to": "6"}
    assert page.view("Locks").texts("#contention tbody tr") == [
        "Gate #1 1 500 ms 100.0% 1.00 s Gate Shop.Pay"
    ]
    assert page.view("GC").texts("#gc td[data-key=generation]") == ["2"]
    assert page.view("Exceptions").text("#throws .nothing") == "Nothing in this selection."
    page.choose("#select-thread", 7)
    assert page.view("Allocations").names("types") == ["Shop.Item"]
    assert page.view("GC").text("#gc .remark") == "Not narrowed by thread"


@pytest.mark.parametrize("selection", [{"from": 4.25, "to": 5.75}, {"thread": "importer"}], ids=str)
def test_figures_are_the_reports(browser, spiky, selection):
    assert check_figures(Page(browser, spiky), spiky, **selection) >= 8


def test_the_keys_and_the_fields_select_too(browser, spiky):
    page = Page(browser, spiky)

    page.find("#chart-bytes canvas").send_keys(Keys.HOME, *[Keys.PAGE_DOWN] * 13)
    assert page.texts("#chart-bytes li")[:2] == ["at 4.063 s", "Row[]37.5 KiB/s"]
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.RIGHT * 5).key_up(
        Keys.SHIFT
    ).perform()
    assert page.text("#select-options") == "--from 4.0625s --to 4.25s"
    page.type("#select-to", " 6,5 s" + Keys.TAB)
    page.type("#select-from", "500ms" + Keys.TAB)
    assert page.text("#select-options") == "--from 0.5s --to 6.5s"


def test_the_address_brings_the_view_back(browser, spiky):
    def seen():
        return page.texts("nav [aria-current], #select-options, #methods tbody tr, .crumbs")

    page = Page(browser, spiky)
    views = [seen()]
    for act in (
        lambda: page.view("Allocations"),
        lambda: page.click("#methods th button", "Method"),
        lambda: page.choose("#select-thread", 8),
        lambda: page.click("#sites a", "Shop.Cart.Import"),
        lambda: page.click_flame(0.5, 1),
    ):
        act()
        views.append(seen())
    address = browser.current_url

    assert len(set(map(tuple, views))) == len(views)
    for view in views[-2::-1]:
        browser.back()
        assert seen() == view
    for view in views[1:]:
        browser.forward()
        assert seen() == view
    page.open(address)
    assert seen() == views[-1]


@pytest.mark.parametrize(
    "state",
    [
        "view=Nope&from=x&to=-3&thread=99&route=<b>&metric=1",
        "view=Stacks&from=99&zoom=5.x.99999&node=-1&frame=99999&row=sites:999&metric=cpu",
        "view=Allocations&from=7&to=1&sort.types=nope&rows.types=-1&mark=types:99&source.sites=9",
    ],
)
def test_a_mistyped_address_still_shows_a_view(browser, spiky, state):
    page = Page(browser, spiky)
    page.open(f"{page.url}#{state}")

    assert page.texts("main h2")


def test_each_row_leads_on(browser, spiky):
    page = Page(browser, spiky).view("Allocations")

    page.click("#types a", "Row[]")
    assert page.names("sites") == ["Shop.Cart.Import"]
    assert browser.switch_to.active_element.text == "Allocation sites"
    page.click("#sites a", "Shop.Cart.Import")
    assert page.neighbours()[1:] == (["Shop.Main 39.1 KiB"], ["new Row[] 39.1 KiB"])

    page.view("GC").click("#pauses a", "4.500 s")
    assert page.texts("#gc .marked .frames li") == ["Shop.Tidy", "Shop.Main"]
    page.click("#gc a", "4.500 s")
    assert page.text("#select-options") == "--from 1s --to 4.5s" and page.names("types")

    page.click("#select-all").view("Locks").click("#contention a", "Gate #1")
    assert page.find("#holders input").get_attribute("value") == '"Gate #1"'
    assert page.names("holders") == ["Gate #1"]
    page.view("CPU").click("#threads a", "8")
    assert page.names("cpu") == ["Other.Parse", "Shop.Main"]


def test_tables_have_totals_shares_and_filters(browser, spiky):
    page = Page(browser, spiky).view("Allocations")

    assert page.texts("#types tr") == [
        "Type Objects Bytes Share Samples",
        "Row[] 200 39.1 KiB 86.2% 200",
        "Shop.Item 64 6.25 KiB 13.8% 64",
        "Total of 2 rows 264 45.3 KiB 100.0% 264",
    ]
    page.click("#types th button", "Objects").click("#types th button", "Objects")
    assert page.names("types") == ["Shop.Item", "Row[]"]
    for query, names in (
        ("cart.*", ["Shop.Cart.Import", "Shop.Cart.Add"]),
        ("Shop.*d", ["Shop.Cart.Add"]),
        (" /main$/ ", ["Shop.Main"]),
        ("art.*", []),
    ):
        page.type("#methods input", query)
        assert page.names("methods") == names
    assert page.text("#methods .nothing") == "Nothing matches art.*."
    page.type("#types input", "item")
    assert page.texts("#types tfoot tr") == ["Total of 1 row 64 6.25 KiB 13.8% 64"]
    page.view("CPU").type("#threads input", "8")
    assert page.texts("#threads td[data-key=name]") == ["importer"]


def test_a_filter_ignores_case_in_every_script(browser):
    names = {"ΟΔΟΣΑ": "οδος", "Заказ": "зАКАЗ", "Größe": "GRÖSSE", "İzmir": "izm", "Été": "/^éT/"}
    log = Log()
    log.process(7, "a.exe")
    for name in names:
        log.alloc(1, ["Main", name], 8)
    page = Page(browser, log.close(2, "a.mlpd")).view("Allocations")

    for name, query in names.items():
        page.type("#types input", query)
        assert page.names("types") == [name]


def test_an_estimate_keeps_its_error_everywhere(browser):
    log = Log(exact=0)
    log.process(7, "shop.exe")
    log.estimate(10, ["Sure", "T"], 640000, [2, -2])
    log.estimate(10, ["Unsure", "U"], 64000, [64, -64])
    log.estimate(900, ["Late", "V"], 1000, [2, -2])
    page = Page(browser, log.close(1000, "shop.mlpd"))

    for selection in {}, {"to": 0.5}:
        page.go(view="Allocations", **selection)
        sure, _, unsure = page.texts("#types tbody .error")[:3]
        assert sure == "±6.9%" and float(unsure[1:-2]) == pytest.approx(545, rel=0.02)
    assert page.find("#types tr + tr .error").get_attribute("title") == "Too uncertain to rank"
    assert page.texts("#types tfoot .error") == ["±29%"] * 2
    assert page.view("Stacks").click_flame(0.5, 1) == "Sure 625 KiB (640,000 bytes) ±6.9%, 90.9%"
    assert page.texts("#neighbours-callees tr") == ["new T 625 KiB±6.9% 100.0%"]


def test_an_estimate_is_spread_over_its_round(browser):
    log = Log(exact=0)
    log.process(7, "a.exe")
    log.estimate(990, ["Main", "T"], 1000, [1])
    log.extension(1000, 0, "progress")
    log.estimate(1500, ["Main", "T"], 500_000, [1])
    page = Page(browser, log.close(2000, "a.mlpd"))

    page.find("#chart-bytes canvas").send_keys(Keys.HOME)
    assert page.texts("#chart-bytes li")[1] == "T0.98 KiB/s"
    page.press(Keys.END, Keys.ENTER)
    assert page.texts("#chart-bytes li")[1] == "T488 KiB/s"
    assert page.find("[data-metric=bytes]").get_attribute("data-value") == "500000"


def test_a_window_is_selected_by_its_row(browser):
    log = Log(windows=1)
    log.process(7, "a.exe")
    log.windows([("buy", [(["Buy", "Order"], 24)]), ("sell", [(["Sell", "Fill"], 40)])] * 2)
    page = Page(browser, log.close(9, "a.mlpd"))

    assert page.view("Windows").click("#windows a", "sell").details().startswith("all 80 B")
    assert page.view("Allocations").names("types") == ["Fill"]
    page.choose("#select-window", "buy")
    assert page.texts("#types tbody tr") == ["Order 2 48 B 100.0% 2"]


def test_a_part_has_rows_that_the_whole_lacks(browser):
    log = Log(lifetime=1)
    log.process(7, "a.exe")
    stack = ["Main", "Cache", "Item"]
    log.alloc(1, stack, 100)
    log.fate(300, stack, SURVIVED, 1, 100)
    log.fate(700, stack, FREED, 1, 100, live=1)
    page = Page(browser, log.close(1000, "a.mlpd"))

    assert page.view("Lifetimes").names("live") == []
    assert page.go(view="Lifetimes", to=0.5).texts("#live tbody tr") == [
        "Item Cache 1 100 B 100.0%"
    ]


def test_a_broken_limit_comes_first(browser, spiky):
    run(ALLOCBPF, "report", spiky, "-o", "page.html", "--fail-on-alloc", "--warmup", "7s")
    page = Page(browser)

    assert page.texts(".findings li")[0] == (
        "Shop.Cart.Add at Cart.cs:42 breaks the limit, with 800 B of Shop.Item. Violations"
    )
    page.click("#violations a", "Shop.Item")
    assert page.neighbours()[:2] == ("Allocated: 800 B (800 bytes)", ["Shop.Cart.Add 800 B"])


def test_at_800_pixels_all_is_in_reach_and_names_break_at_dots(browser, narrow):
    name = "Shop.Ordering.Pipeline.ValidatingOrderHandlerDecorator.HandleWithRetriesAsync"
    log = Log()
    log.process(7, "a.exe")
    log.alloc(1, [At(name, SHOP, "Handler.cs", 9), "Shop.Ordering.Order"], 24)
    page = Page(browser, log.close(2, "a.mlpd")).view("Allocations")
    lines = browser.execute_script(
        """const parts = [...document.querySelector('#sites .name').childNodes];
        return parts.filter(({data}) => data).map((part) => {
            const range = new Range();
            range.selectNode(part);
            return [...range.getClientRects()].map(({top}) => top);
        })"""
    )

    assert all(len(tops) == 1 for tops in lines) and lines[0] < lines[-1]
    page = Page(browser, ROOT / "tests" / "logs" / "version-1-costs.mlpd.gz")
    for view in page.texts("nav a"):
        assert page.view(view).overflowing() == []


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(browser, spiky, system):
    def is_dark():
        script = "return getComputedStyle(document.body).backgroundColor"
        return browser.execute_script(script) < "rgb(2"

    feature = {"name": "prefers-color-scheme", "value": system}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
    page = Page(browser, spiky)

    assert is_dark() == (system == "dark")
    page.press("t")
    assert is_dark() != (system == "dark")


def test_shortcuts_wait_while_someone_types_or_a_dialog_is_open(browser, spiky):
    page = Page(browser, spiky)
    theme = page.find("html").get_attribute("data-theme")

    page.press("]", "/", "rt]?")
    page.find("#select-thread").send_keys("rt]")
    page.find(".flame").send_keys("?", "rt]")
    assert page.find("dialog").is_displayed()
    page.press(Keys.ESCAPE)
    assert page.find("html").get_attribute("data-theme") == theme
    assert page.state == {"view": "Stacks", "search": "rt]?"}


@pytest.mark.parametrize(
    "log", sorted((ROOT / "tests" / "logs").glob("*-mode-*.gz")), ids=lambda log: log.name
)
def test_every_mode_has_distinct_columns_and_the_reports_figures(browser, log):
    page = Page(browser, log)
    half_s = report_of(log)["duration_ns"] / 2e9
    script = """return [...document.querySelectorAll('thead')]
        .map(({rows}) => [...rows[0].cells].map(({innerText}) => innerText))"""

    for view in page.texts("nav a"):
        for labels in page.go(view=view).browser.execute_script(script):
            assert len(labels) == len(set(labels)), labels
    assert check_figures(page, log, **({"to": half_s} if half_s > 0.01 else {}))


def test_the_same_log_gives_the_same_page():
    log = ROOT / "tests" / "logs" / "version-1-threads.mlpd.gz"

    assert len({output_of(ALLOCBPF, "report", log, "-f", "html") for _ in range(3)}) == 1
