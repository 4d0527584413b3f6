"""The reports of --gc, --lifetime, --jit and --exceptions, on made-up logs."""

import csv
import json

import pytest
from consumers import pprof, pprof_stacks
from harness import ALLOCBPF, output_of, report_of, run, stacks_of
from made_up import MS, Log
from page import Page

SURVIVED, FREED, LOST, CARRIED, UNJUDGED = range(5)
HOSTILE = "</script>=\x1b[2J"


def fate(log, at_ms, kind, stack, count, **more):
    ids = {"type": log.id_of(stack[-1], True), "stack": log.stack_id(stack[:-1])}
    log.extension(
        at_ms, 7 << 32 | 7, "fate", **{"is": kind}, **ids, n=count, bytes=10 * count, **more
    )


@pytest.fixture
def shop():
    log = Log(gc=1, lifetime=1, jit=1, exceptions=1)
    log.process(7, "shop.exe")
    for n in range(100):
        log.collect(10 * n, (n + 1) / 100, 0, reason=HOSTILE if n else "first", stack=["A.Main"])
    fate(log, 10.01, SURVIVED, ["A.Main", "A.Leak", "Node"], 30)
    fate(log, 10.01, SURVIVED, ["A.Main", "A.Cache", "Node"], 50)
    fate(log, 10.01, FREED, ["A.Main", "Text"], 400, age_ns=MS // 2)
    fate(log, 500.01, FREED, ["A.Main", "A.Cache", "Node"], 40, age_ns=495 * MS, live=1)
    fate(log, 500.01, LOST, ["A.Main", "A.Cache", "Node"], 5, live=1)
    fate(log, 999, UNJUDGED, ["A.Main", "Text"], 7)
    for ns in 3000, 4000:
        log.extension(20, 7 << 32 | 7, "jit", stack=log.stack_id(["A.Leak"]), ns=ns)
    for _ in range(3):
        log.throw(30, ["A.Main", "A.Cache", "Oops"])
    return log.close(1000, "shop.mlpd")


def pairs(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_percentiles_times_and_causes(shop):
    report = report_of(shop)

    assert report["pause_summary"] == {
        "count": 100,
        "total_ns": pytest.approx(50.5 * MS, abs=100),
        "percent": pytest.approx(5.05, abs=0.001),
        **{f"p{n}_ns": pytest.approx(n * MS / 100, abs=1) for n in (50, 90, 99)},
        "max_ns": MS,
    }
    assert report["gc"][2]["time"] == "2027-01-15T08:00:00.020Z"
    assert pairs(report["causes"], "reason", "count") == [("</script>=\\x1b[2J", 99), ("first", 1)]


def test_each_log_of_several_keeps_its_own_wall_clock(shop):
    later = Log(wall_ms=1_800_003_600_000, gc=1)
    later.process(8, "other.exe")
    later.collect(5, 1, 0, pid=8)

    last = report_of(shop, later.close(10, "later.mlpd"))["gc"][-1]
    assert (last["time"], last["start_ns"]) == ("2027-01-15T09:00:00.005Z", 1005 * MS)


def test_lifetimes(shop):
    report = report_of(shop)

    keys = "name", "freed_count", "live_count", "unjudged_count", "mean_age_ns"
    assert pairs(report["lifetime"], *keys) == [
        ("Node", 40, 35, 0, 495 * MS),
        ("Text", 400, 0, 7, MS / 2),
    ]
    assert pairs(report["freed"], "start_ns", "name") == [(10 * MS, "Text"), (500 * MS, "Node")]
    assert pairs(report["ages"], "under_1ms", "under_1s") == [(0, 40), (400, 0)]
    assert [row["count"] for row in report["history"]] == [80, 35]
    assert stacks_of(shop, "--metric", "live") == {
        ("A.Main", "A.Leak", "Node"): 300,
        ("A.Main", "A.Cache", "Node"): 50,
    }


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--to 100ms", [("Node", 0, 80), ("Text", 400, 0)]),
        ("--from 100ms", [("Node", 40, 35), ("Text", 0, 0)]),
        ("--method Leak", [("Node", 0, 30)]),
        ("--ignore Node", [("Text", 400, 0)]),
    ],
)
def test_filters(shop, options, expected):
    rows = report_of(shop, *options.split())["lifetime"]

    assert pairs(rows, "name", "freed_count", "live_count") == expected


def test_compilations_and_throws(shop):
    report = report_of(shop)

    assert report["jit"] == [{"name": "A.Leak", "ns": 7000, "count": 2}]
    assert report["exceptions"] == [{"type": "Oops", "count": 3, "rethrown": 0}]


def test_each_table_is_in_csv_as_in_json(shop):
    def cell(value):
        return ";".join(map(str, value)) if isinstance(value, list) else str(value)

    report = report_of(shop)
    for table in "gc pauses causes lifetime live ages freed history jit exceptions throws".split():
        text = output_of(ALLOCBPF, "report", shop, "-f", "csv", "--table", table)

        expected = [{key: cell(value) for key, value in row.items()} for row in report[table]]
        assert list(csv.DictReader(text.splitlines())) == expected != []


@pytest.mark.parametrize("metric, kind", [("live", "inuse_space"), ("throws", "exceptions")])
def test_pprof(shop, metric, kind):
    output_of(ALLOCBPF, "report", shop, "--metric", metric, "-o", "a.pb.gz")

    assert f"Type: {kind}" in pprof("a.pb.gz", "-top")
    assert pprof_stacks("a.pb.gz") == stacks_of(shop, "--metric", metric)


def test_a_diff_of_what_is_alive(shop):
    grown = Log(lifetime=1)
    grown.process(7, "shop.exe")
    fate(grown, 1, CARRIED, ["A.Main", "A.Leak", "Node"], 100)
    logs = shop, grown.close(1000, "grown.mlpd")

    changes = json.loads(output_of(ALLOCBPF, "diff", *logs, "-f", "json"))["live"]
    assert pairs(changes["methods"][:2], "name", "delta_self_bytes") == [
        ("A.Leak", 700),
        ("A.Cache", -50),
    ]
    assert "+700 B" in output_of(ALLOCBPF, "diff", *logs, "--metric", "live")


def test_a_mode_that_was_not_recorded_is_named():
    log = Log().close(1, "plain.mlpd")

    result = run(ALLOCBPF, "report", log, "--metric", "live")
    assert result.returncode == 1 and "record with --lifetime" in result.stderr
    assert not {"lifetime", "jit", "exceptions", "causes"} & set(report_of(log))


def test_the_page(browser, shop):
    page = Page(browser, shop, "--metric", "live")

    assert "Node" in page.texts("#chart-live li") and "350 bytes" in page.view("Stacks").details()
    assert "A.Leak" in page.view("Lifetimes").text("#live tbody")
    assert "7.00 µs" in page.view("JIT").text("#jit tbody")
    assert "</script>=" in page.view("GC").text("#causes tbody")
    assert "Oops 3" in page.view("Exceptions").text("#exceptions tbody")
