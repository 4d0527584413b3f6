"""The reports of --contention and --timeline, on made-up logs."""

import csv
import json
from pathlib import Path

import pytest
from consumers import pprof_stacks
from harness import ALLOCBPF, output_of, report_of, run, stacks_of
from made_up import MS, Log, with_many_switches
from page import LANES_LEFT, Page
from selenium.webdriver import Keys

RUNNING, RUNNABLE, LOCK, IO, SLEEP = range(5)
HOSTILE = "</script><b>"


@pytest.fixture
def shop():
    log = Log(exact=0, contention=1, timeline=1)
    log.process(7, "shop.exe")
    log.thread(7, 8, HOSTILE)
    log.thread(7, 9, "clerk")
    for at_ms, ms, method in (10, 30, "A.Pay"), (50, 10, "A.Audit"):
        stack = log.stack_id(["A.Main", method])
        log.extension(
            at_ms, 7 << 32 | 8, "wait", type=log.id_of("Gate", True), stack=stack, ns=ms * MS
        )
    log.spans(
        [
            (8, RUNNING, 0, 10, 1),
            (8, LOCK, 10, 60, log.stack_id(["A.Main", "A.Pay"]), 9),
            (8, RUNNABLE, 70, 5),
            (8, RUNNING, 75, 25, 0),
            (9, SLEEP, 0, 100, log.stack_id(["A.Nap"]), 0),
        ]
    )
    return log.close(100, "shop.mlpd")


@pytest.mark.parametrize(
    "options, waited, running, blocked",
    [("", 40, 35, 60), ("--from 20ms --to 80ms", 30, 5, 50), ("--thread 8", 40, 35, 60)],
)
def test_times_are_cut_to_what_is_asked_for(shop, options, waited, running, blocked):
    report = report_of(shop, *options.split())
    thread = report["timeline"]["threads"][0]

    assert report["contention"]["wait_ns"] == waited * MS
    assert (thread["running_ns"], thread["lock_ns"]) == (running * MS, blocked * MS)


def test_each_table_is_in_csv_as_in_json(shop):
    def cell(value):
        return ";".join(value) if isinstance(value, list) else str(value)

    report = report_of(shop)
    tables = {
        **dict(
            zip(
                ("contention", "waiters", "waits"),
                map(report["contention"].get, ("resources", "threads", "methods")),
            )
        ),
        "timeline": report["timeline"]["threads"],
        **{name: report["timeline"][name] for name in ("cores", "blocked", "wakers")},
    }
    for table, rows in tables.items():
        text = output_of(ALLOCBPF, "report", shop, "-f", "csv", "--table", table)

        expected = [{key: cell(value) for key, value in row.items()} for row in rows]
        assert list(csv.DictReader(text.splitlines())) == expected != []
    assert [(row["waker_name"], row["count"]) for row in tables["wakers"]] == [("clerk", 1)]


def test_the_wait_metric(shop):
    output_of(ALLOCBPF, "report", shop, "--metric", "wait", "-o", "a.pb.gz")
    stacks = stacks_of(shop, "--metric", "wait")

    assert stacks == {("A.Main", "A.Pay", "Gate"): 30 * MS, ("A.Main", "A.Audit", "Gate"): 10 * MS}
    assert sum(pprof_stacks("a.pb.gz", "-unit=ns").values()) == 40 * MS
    result = run(ALLOCBPF, "report", Log().close(1, "plain.mlpd"), "--metric", "wait")
    assert result.returncode == 1 and "record with --contention" in result.stderr


def test_the_trace_has_slices_that_do_not_overlap(shop):
    events = json.loads(output_of(ALLOCBPF, "report", shop, "-f", "trace"))["traceEvents"]

    (track,) = [
        e["tid"] for e in events if e["ph"] == "M" and e["args"]["name"] == f"{HOSTILE} (8)"
    ]
    slices = [(e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["tid"] == track]
    assert slices == [(0, 10_000), (10_000, 60_000), (70_000, 5_000), (75_000, 25_000)]


def test_a_slices_details_stay_and_can_be_pinned(browser, shop):
    def details():
        return page.texts("#lanes-details :is(h3, p, li)")

    page = Page(browser, shop).view("Threads")
    blocked = [
        f"{HOSTILE} (8)",
        "Blocked for 60.0 ms: lock, from 0.010 s",
        *("Woken by clerk (9)", "Who held the lock", "Select this time", "Select this thread"),
        *("A.Pay", "A.Main"),
    ]

    page.point_at_lane(2, 0.5).move_to_element(page.find("h1")).perform()
    assert details() == blocked
    page.point_at_lane(2, 0.5).click().perform()
    page.point_at_lane(2, 0.05).perform()
    page.open(browser.current_url)
    assert details() == blocked and page.find("#lanes-pin").get_attribute("aria-pressed") == "true"
    page.click("#lanes-details a", "Woken by clerk (9)")
    assert details()[0] == "clerk (9)"


def test_the_lanes_select_and_work_from_the_keys(browser, shop):
    page = Page(browser, shop).view("Threads")

    page.find(".lanes").send_keys("+", Keys.DOWN, Keys.RIGHT)
    assert page.text("#lanes-range") == "50.0 ms from 0.025 s"
    assert page.text("#lanes-details p") == "Waiting 5.00 ms for a core, from 0.070 s"
    page.press(Keys.ESCAPE)
    page.drag("#lanes", 0.32, 0.62, LANES_LEFT)
    assert page.text("#select-options") == "--from 0.03125s --to 0.0625s"
    page.type("#timeline input", "8")
    assert page.texts("#timeline tbody [data-key=lock_ns]") == ["31.3 ms"]
    page.type("#lanes input", "nobody")
    assert page.text("#lanes > .nothing") == "No thread matches."


def test_the_page_does_not_grow_with_the_switches(browser):
    page = Page(browser, with_many_switches(400_000).close(2000, "busy.mlpd")).view("Threads")

    page.find(".lanes").send_keys(Keys.DOWN)
    assert "of short spans: " in page.text("#lanes-details")
    assert Path("page.html").stat().st_size < 1e6
