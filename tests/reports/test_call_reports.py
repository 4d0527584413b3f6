"""The reports of --calls, and the mprof format, on made-up logs."""

import csv
import json
import re

import pytest
from consumers import mprof_sections, pprof_stacks
from harness import ALLOCBPF, output_of, report_of, run, stacks_of
from made_up import MS, Log
from page import Page

HOSTILE = "A.</script>\u20ac"


@pytest.fixture
def shop():
    """Main runs for 100 ms. Pay calls itself once, and its inner call is off the CPU for 20 ms."""
    log = Log(exact=0, noalloc=1, calls=1)
    log.process(7, "shop.exe")
    log.call(0, "A.Main")
    log.call(10, "A.Pay")
    log.call(20, "A.Pay")
    log.call(50, "A.Pay", is_exit=True, off_ms=20)
    log.call(62, "A.Pay", is_exit=True, cost_ms=2)
    log.call(70, HOSTILE)
    log.call(75, "A.Stray", is_exit=True)
    log.call(80, "A.Inner")
    log.call(90, HOSTILE, is_exit=True)  # and so the other too
    log.call(100, "A.Main", is_exit=True)
    return log.close(100, "shop.mlpd")


def figures(rows):
    return [[v / MS if k.endswith("_ns") else v for k, v in row.items()] for row in rows]


def test_times_are_inclusive_and_exclusive_and_recursion_counts_once(shop):
    report = report_of(shop)

    assert figures(report["calls"]) == [
        ["A.Main", 1, 98, 78, 28, 28],
        ["A.Pay", 2, 50, 30, 50, 30],
        [HOSTILE, 1, 20, 20, 10, 10],
        ["A.Inner", 1, 10, 10, 10, 10],
    ]
    assert figures(report["callers"])[:2] == [
        ["A.Main", "A.Pay", 1, 50, 30],
        ["A.Pay", "A.Pay", 1, 30, 10],
    ]


def test_a_range_cuts_the_times(shop):
    calls = report_of(shop, "--from", "15ms", "--to", "35ms")["calls"]

    assert figures(calls) == [["A.Main", 0, 20, 10, 0, 0], ["A.Pay", 1, 20, 10, 20, 10]]


@pytest.mark.parametrize(
    "metric, value", [("calls", 1), ("elapsed", 30 * MS), ("application", 10 * MS)]
)
def test_each_metric_in_folded_stacks_and_pprof(shop, metric, value):
    output_of(ALLOCBPF, "report", shop, "--metric", metric, "-o", "calls.pb.gz")

    stacks = stacks_of(shop, "--metric", metric)
    assert stacks["A.Main", "A.Pay", "A.Pay"] == value
    assert pprof_stacks("calls.pb.gz", *["-unit=ns"] * (metric != "calls")) == stacks


def test_text_csv_trace_and_diff(shop):
    def written(*options):
        return output_of(ALLOCBPF, "report", shop, *options)

    assert "5 of 4 methods: 98.0 ms elapsed, of which 78.0 ms" in written()
    assert next(csv.DictReader(written("-f", "csv").splitlines()))["elapsed_ns"] == str(98 * MS)
    events = json.loads(written("-f", "trace"))["traceEvents"]
    steps = [(event["ph"], event["ts"]) for event in events if event["name"] == "A.Pay"]
    assert steps == [("B", 10e3), ("B", 20e3), ("E", 50e3), ("E", 62e3)]
    empty = Log(exact=0, noalloc=1, calls=1).close(1, "empty.mlpd")
    changes = json.loads(output_of(ALLOCBPF, "diff", empty, shop, "-f", "json"))["calls"]
    assert (changes[0]["name"], changes[0]["delta_count"]) == ("A.Pay", 2)
    assert re.search(r"\+2 +new +0 +2  A.Pay", output_of(ALLOCBPF, "diff", empty, shop))


def test_the_page_has_the_tables_and_three_flame_graphs(shop, browser):
    page = Page(browser, shop)

    assert HOSTILE in page.view("Calls").text("#callers")
    assert page.view("Stacks").text("#flame-metric") == "Calls Elapsed time Application time"


def test_mprof_has_the_calls(shop):
    output_of(ALLOCBPF, "report", shop, "-o", "mprof:shop.txt")

    text = mprof_sections("shop.txt")["execution"]
    assert "(0.098000s, 1 calls) A.Main" in text and "(0.030000s, 1 calls) A.Pay" in text
    assert "A.</script>\\u20ac" in text


def test_mprof_has_objects_samples_collections_and_waits():
    log = Log(hz=99, contention=1)
    log.process(7, "shop.exe")
    for i in range(100):
        log.alloc(i, ["A.Main", f"A.Make{i % 2}", f"Type{i % 50}"], 24 + i)
        log.sample(i, ["A.Main", "A..ctor" if i < 70 else "qsort"])
    log.collect(20, 3, 1)
    stack = log.stack_id(["A.Main", "A.Pay"])
    log.extension(30, 7 << 32 | 7, "wait", type=log.id_of("Gate", True), stack=stack, ns=5 * MS)
    output_of(ALLOCBPF, "report", log.close(100, "shop.mlpd"), "-o", "shop.mprof")

    sections = mprof_sections("shop.mprof")
    assert f"{73 + 123} bytes (2 instances) from A.Make1" in sections["allocations"]
    assert "(70) A..ctor" in sections["statistical"] and "qsort" in sections["statistical"]
    assert "starting at 0.020s (generation 1): duration 3.000ms" in sections["GC"]
    assert "(5000000.000000 ticks) contention time (1 contentions, 0 failures) in Gate" in str(
        sections
    )


def test_mprof_scales_what_would_wrap():
    log = Log()
    log.process(7, "shop.exe")
    log.alloc(1, ["A.Main", "Huge"], 6 * 10**9)
    result = run(ALLOCBPF, "report", log.close(2, "shop.mlpd"), "-o", "shop.mprof")

    assert "divided by 10." in result.stderr
    assert "(600000000 bytes) Huge" in mprof_sections("shop.mprof")["allocations"]
