"""Narrowing, merging and comparing logs, whose answers are sums of powers of two."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from consumers import flamegraph
from harness import ALLOCBPF, ROOT, output_of, report_of, run
from made_up import WALL_MS, Log

DAY_MS = 86_400_000


@pytest.fixture
def log():
    made = Log(hz=100)
    made.process(7, "Shop.dll")
    made.process(8, "Bank.exe")
    made.alloc(100, ["Shop.Main", "Shop.Cart.Add", "System.String"], 1, tid=70)
    made.alloc(1000, ["Shop.Main", "Shop.Cart+<Add>d__1.MoveNext", "System.String[]"], 2, tid=71)
    made.alloc(2000, ["Shop.Main", "Shop.Cart.AddAll", "Shop.Größe"], 4, tid=71)
    made.alloc(3000, ["Bank.Main", "System.String"], 8, pid=8, tid=80)
    made.sample(500, ["Shop.Main", "Shop.Cart.Add"], tid=70)
    made.sample(2500, ["Shop.Main"], tid=71)
    made.collect(1500, 10, 0)
    made.collect(3500, 20, 1, pid=8)
    made.thread(7, 71, "Worker #1")  # after its events
    return made.close(4000, "a.mlpd")


@pytest.mark.parametrize(
    "filters, size, samples, collections",
    [
        ((), 15, 2, 2),
        (("--from", "1s"), 14, 1, 2),
        (("--from", "0", "--to", "2"), 3, 1, 1),
        (("--from", "1500ms", "--to", "3s"), 4, 1, 1),
        (("--process", "8"), 8, 0, 1),
        (("--process", " shop "), 7, 2, 1),
        (("--thread", "70", "--thread", "80"), 9, 1, 2),
        (("--thread", "worker*"), 6, 1, 2),
        (("--type", "string"), 9, 2, 2),
        (("--type", "System.String[]", "--type", "GRÖßE"), 6, 2, 2),
        (("--method", "Cart.Add"), 3, 1, 2),
        (("--method", "Shop.Cart.Add (iterator)"), 2, 0, 2),
        (("--method", "*d__1*"), 2, 0, 2),
        (("--method", "Main", "--type", "*String*", "--process", "7", "--to", "1s"), 1, 1, 0),
        (("--ignore", "Shop.Cart.Add (iterator)"), 13, 2, 2),
    ],
)
def test_filters(log, filters, size, samples, collections):
    report = report_of(log, *filters, "-o", "a.trace.json")
    trace = json.loads(Path("a.trace.json").read_text())["traceEvents"]

    assert (report["alloc"]["bytes"], report["cpu"]["samples"], len(report["gc"])) == (
        size,
        samples,
        collections,
    )
    assert sum(row["samples"] for row in report["cpu"]["threads"]) == samples
    assert [event["args"]["bytes"] for event in trace if event["name"] == "Allocated"][-1] == size
    assert sum(event["ph"] == "B" and event["name"] == "Shop.Main" for event in trace) == samples
    assert report["warnings"] == []


def test_a_range_has_its_own_length(log):
    assert report_of(log, "--from", "1s", "--to", "1m")["duration_ns"] == 3e9
    assert "Only         3.00 s from 1.00 s on --type A" in output_of(
        ALLOCBPF, "report", log, "--from", 1, "--type", "A"
    )


@pytest.mark.parametrize("filter", ["--thread=9", "--process=Sho", "--from=5s"])
def test_no_limit_passes_on_a_filter_that_leaves_nothing(log, filter):
    result = run(ALLOCBPF, "report", log, "--fail-on-alloc", filter)

    assert result.returncode == 1 and "nothing to judge" in result.stderr
    assert filter.split("=")[0] in result.stderr


def simple(path, size, pid=7, name="a.exe", samples=0, **options):
    made = Log(**options)
    made.process(pid, name)
    made.alloc(100, ["Main", "T"], size, pid=pid)
    made.collect(200, 10, 0, pid=pid)
    for at_ms in range(samples):
        made.sample(at_ms, ["Main"], pid=pid)
    return made.close(1000, path)


def test_logs_of_other_days_and_boots_merge_without_the_time_between():
    first = simple("first.mlpd", 1)
    later = simple("later.mlpd", 2, 8, wall_ms=WALL_MS + DAY_MS, clock_ms=1)
    beside = simple("beside.mlpd", 4, 9, wall_ms=WALL_MS + 500, clock_ms=DAY_MS)
    report = report_of(later, first, beside)

    assert (report["alloc"]["bytes"], report["duration_ns"], report["complete"]) == (7, 2.5e9, True)
    assert [(row["pid"], row["start_ns"]) for row in report["gc"]] == [
        (7, 2e8),
        (9, 7e8),
        (8, 17e8),
    ]
    assert report_of(later, first, beside, "--from", "1.5s")["alloc"]["bytes"] == 2


@pytest.mark.parametrize(
    "name", ["version-1-cpu.mlpd", "version-1-windows.mlpd.gz", "mono/known-v14.mlpd"]
)
def test_a_log_twice_has_twice_of_everything(name):
    def figures(report):
        return [
            report["alloc"]["bytes"],
            report.get("cpu", {}).get("samples", 0),
            report.get("windows", {}).get("count", 0),
            sum(row["pause_ns"] for row in report["gc"]),
        ]

    path = ROOT / "tests" / "logs" / name

    assert figures(report_of(path, path)) == [2 * figure for figure in figures(report_of(path))]


def test_merged_logs_are_only_as_good_as_the_worst():
    exact, sampled = simple("exact.mlpd", 1), simple("sampled.mlpd", 2, name="b.exe", exact=0)
    Path("cut.mlpd").write_bytes(exact.read_bytes()[:-1])

    assert (
        report_of(exact, exact)["alloc"]["exact"]
        and not report_of(exact, sampled)["alloc"]["exact"]
    )
    assert not report_of("cut.mlpd", exact)["complete"]


def test_samples_at_another_rate_count_for_their_time():
    slow, fast = simple("slow.mlpd", 1, samples=10, hz=100), simple(
        "fast.mlpd", 1, 8, samples=50, hz=500
    )

    assert [row["cpu_samples"] for row in report_of(slow, fast)["processes"]] == [10, 10]


@pytest.fixture
def pair():
    sizes = {
        "Grows": (100, 400),
        "Shrinks": (300, 200),
        "Goes": (50, 0),
        "Comes": (0, 20),
        "Stays": (70, 70),
    }
    for side, path in enumerate(["old.mlpd", "new.mlpd"]):
        made = Log(hz=100)
        made.process(7 + side, "a.exe")
        for name, both in list(sizes.items())[:: 1 - 2 * side]:
            if both[side]:
                made.alloc(1, ["Main", f"Make{name}", name], both[side], pid=7 + side)
        for at_ms in range(2 + side):
            made.sample(at_ms, ["Main"], pid=7 + side)
        made.close(1000, path)
    return "old.mlpd", "new.mlpd"


def test_a_diff_in_json_csv_and_text(pair):
    text = output_of(ALLOCBPF, "diff", *pair, "-o", "d.json", "-o", "d.csv")
    diff = json.loads(Path("d.json").read_text())

    changes = [("Grows", 300), ("Shrinks", -100), ("Goes", -50), ("Comes", 20), ("Stays", 0)]
    assert [(row["name"], row["delta_bytes"]) for row in diff["alloc"]["types"]] == changes
    assert [
        (row["name"], int(row["delta_bytes"])) for row in csv.DictReader(open("d.csv"))
    ] == changes
    methods = {row["name"]: row for row in diff["alloc"]["methods"]}
    assert (methods["Main"]["delta_total_bytes"], methods["MakeGoes"]["delta_self_count"]) == (
        170,
        -1,
    )
    assert (diff["cpu"]["delta_samples"], diff["warnings"]) == (1, [])
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "Allocated 520 B to 690 B: +170 B (+32.7%)" in lines and "Stays" not in text
    assert lines.index("+20 B new 0 B 20 B Comes") < lines.index("Types that shrank, in bytes")
    assert "-100 B -33.3% 300 B 200 B MakeShrinks" in lines


def test_a_diff_is_red_and_blue(pair):
    folded = output_of(ALLOCBPF, "diff", *pair, "-o", "d.svg", "-f", "folded")
    boxes = {}
    for title, rect, _ in ElementTree.parse("d.svg").find(".//*[@id='frames']"):
        red, _, blue = map(int, rect.get("fill")[4:-1].split(","))
        boxes[title.text.split()[0]] = (red > blue) - (red < blue), round(
            float(rect.get("width")) / 1180 * 840
        )

    assert [boxes[name] for name in ("Grows", "Shrinks", "Goes", "Stays")] == [
        (1, 400),
        (-1, 300),
        (-1, 50),
        (0, 70),
    ]
    assert "Main;MakeGoes;Goes 50 0\n" in folded and "all (690 samples" in flamegraph(folded)


def test_a_diff_of_unlike_logs_says_so(pair):
    longer = Log()
    longer.process(7, "a.exe")
    result = run(ALLOCBPF, "diff", pair[0], longer.close(3000, "longer.mlpd"))
    no_cpu = run(ALLOCBPF, "diff", pair[0], "longer.mlpd", "--metric", "cpu")

    assert result.returncode == 0 and "per second. Old sums are multiplied by 3," in result.stdout
    assert no_cpu.returncode == 1 and "longer.mlpd holds no CPU samples" in no_cpu.stderr
