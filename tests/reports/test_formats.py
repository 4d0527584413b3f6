"""Each format, in the program that is meant to read it."""

import base64
import collections
import csv
import json
import re
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from consumers import SPEEDSCOPE, flamegraph, pprof, pprof_stacks
from harness import ALLOCBPF, ROOT, output_of, report_of, run, stacks_of, wait_until
from made_up import Log
from page import Page
from selenium.webdriver import ActionChains, Keys

REAL = ROOT / "tests" / "logs" / "version-1-cpu.mlpd"
METRICS = ["bytes", "objects", "cpu"]
SVG = "{http://www.w3.org/2000/svg}"

# What a target may be called, and what every format must make of it.
HOSTILE = {
    "</script><script>alert(1)</script>": None,
    "<img src=x onerror=alert(1)>": None,
    "]]><!-- &amp; %s {0} $&": None,
    "say \"hi\", 'all'\\": None,
    "=cmd|' /C calc'!A0": None,
    "@SUM(A1)": None,
    "one\ntwo\r\tthree": "one\\x0atwo\\x0d\\x09three",
    "\x1b[2J\x9b\u202e\uffff": "\\x1b[2J\\u009b\\u202e\\uffff",
    b"bad\xff\xc3": "bad\\xff\\xc3",
    "a;b": None,
    "Größe.名前.메서드": None,
}
SHOWN = [shown or name for name, shown in HOSTILE.items()]


def total_of(metric):
    report = report_of(REAL)
    return (
        report["cpu"]["samples"]
        if metric == "cpu"
        else report["alloc"][metric.replace("objects", "count")]
    )


def written(log, name, *options):
    output_of(ALLOCBPF, "report", log, "-o", name, *options)
    return Path(name).resolve()


def rows_of(log, *options):
    with open(written(log, "t.csv", *options), newline="") as file:
        return list(csv.DictReader(file, strict=True))


def titles_of(path):
    return [title.text for title in ElementTree.parse(path).iter(f"{SVG}title")]


def through_speedscope(chromium, path):
    """Imports a file as speedscope's own command does, and gives what it then exports."""
    content = base64.b64encode(path.read_bytes()).decode()
    Path("load.js").write_text(f"speedscope.loadFileFromBase64('{path.name}', '{content}')")
    exported = Path(tempfile.mkdtemp(dir=Path.cwd()))
    chromium.execute_cdp_cmd(
        "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(exported)}
    )
    chromium.get("about:blank")
    chromium.get(f"{SPEEDSCOPE.as_uri()}#localProfilePath={Path('load.js').resolve()}")
    wait_until(lambda: chromium.title.endswith(" - speedscope"), "the import")
    save = ActionChains(chromium)
    wait_until(
        lambda: any(exported.glob("*.json"))
        or save.key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform(),
        "the export",
        every_s=0.3,
    )
    file = max(exported.glob("*.json"), key=lambda found: found.stat().st_size)
    result, stacks = json.loads(file.read_text()), collections.Counter()
    for profile in result["profiles"]:
        stack, last = [], 0
        for event in profile["events"]:
            stacks[tuple(stack)] += event["at"] - last
            last = event["at"]
            name = result["shared"]["frames"][event["frame"]]["name"]
            stack = [*stack, name] if event["type"] == "O" else stack[:-1]
    return {stack: value for stack, value in stacks.items() if stack and value}


@pytest.fixture
def hostile():
    log = Log(hz=100)
    log.process(7, "<script>alert(2)</script>\x1b")
    for i, name in enumerate(HOSTILE):
        log.thread(7, 10 + i, name)
        log.alloc(i, [name, name], 1000)
        log.sample(i, [name], tid=10 + i)
    return log.close(100, "hostile.mlpd")


@pytest.mark.parametrize("metric", METRICS)
def test_flamegraph_pl_and_our_own_graph(metric):
    theirs = flamegraph(written(REAL, "a.folded", "--metric", metric).read_text())
    ours = titles_of(written(REAL, "a.svg", "--metric", metric))

    assert f"all ({total_of(metric):,} samples, 100%)" in theirs and total_of(metric) > 10
    assert re.fullmatch(rf"all \({total_of(metric):,} \w+, 100.00%\)", ours[0]) and len(ours) > 5


@pytest.mark.parametrize(
    "metric, options, types",
    [
        ("bytes", ["-unit=B"], "alloc_objects/count alloc_space/bytes[dflt]"),
        ("objects", [], "alloc_objects/count[dflt] alloc_space/bytes"),
        ("cpu", ["-sample_index=samples"], "samples/count cpu/nanoseconds[dflt]"),
    ],
)
def test_pprof(metric, options, types):
    path = written(REAL, "a.pb.gz", "--metric", metric)
    raw, (process,) = pprof(path, "-raw"), report_of(REAL)["processes"]

    assert pprof_stacks(path, *options) == stacks_of(REAL, "--metric", metric)
    assert (
        types in raw and f"process:[{process['name']}]" in raw and f"pid:[{process['pid']}]" in raw
    )
    assert f"PeriodType: {'cpu nanoseconds' if metric == 'cpu' else 'space bytes'}" in raw
    assert "Time: 2026-" in raw


@pytest.mark.parametrize("metric", ["bytes", "cpu"])
def test_speedscope(chromium, metric):
    path = written(REAL, "a.speedscope.json", "--metric", metric)

    assert through_speedscope(chromium, path) == stacks_of(REAL, "--metric", metric)


def test_a_trace_has_every_byte_collection_and_sample(chromium):
    path, report = written(REAL, "a.trace.json"), report_of(REAL)
    events = json.loads(path.read_text())["traceEvents"]
    slices = through_speedscope(chromium, path)

    last = [event for event in events if event["name"] == "Allocated"][-1]
    assert last["args"] == {"bytes": total_of("bytes"), "objects": total_of("objects")}
    assert [
        (round(e["ts"] * 1000), round(e["dur"] * 1000)) for e in events if e.get("cat") == "gc"
    ] == [(row["start_ns"], row["pause_ns"]) for row in report["gc"]]
    period_us = 1e6 / report["cpu"]["hz"]
    samples = {
        stack: round(us / period_us)
        for stack, us in slices.items()
        if not re.match("GC|Pause", stack[0])
    }
    assert samples == stacks_of(REAL, "--metric", "cpu")


def test_each_csv_table_is_that_of_the_json_report():
    report = report_of(REAL)
    tables = {
        (): report["alloc"]["types"],
        ("--table", "METHODS"): report["alloc"]["methods"],
        ("--table", "methods", "--metric", "cpu"): report["cpu"]["methods"],
        ("--table", "threads"): report["cpu"]["threads"],
        ("--table", "gc"): report["gc"],
        ("--table", "processes"): report["processes"],
        ("--top", "1"): report["alloc"]["types"][:1],
    }

    for options, rows in tables.items():
        assert (
            rows_of(REAL, *options) == [{k: str(v) for k, v in row.items()} for row in rows] != []
        )
    refused = run(ALLOCBPF, "report", REAL, "-f", "csv", "--table", "windows")
    assert refused.returncode == 1 and "record with --window" in refused.stderr


def test_windows_and_violations_in_csv():
    log = REAL.with_name("version-1-windows.mlpd.gz")
    broken = run(ALLOCBPF, "report", log, "--fail-on-alloc", "-f", "csv", "--table", "violations")

    ids = [row["id"] for row in report_of(log)["windows"]["allocating"]]
    assert [row["id"] for row in rows_of(log, "--table", "windows")] == ids != []
    (first, *_) = csv.DictReader(broken.stdout.splitlines())
    assert broken.returncode == 3 and ";" in first["stack"] and ids[0] in first["window_ids"]


def test_hostile_names_in_files_for_programs(chromium, hostile):
    stacks = {(name, name): 1000 for name in SHOWN}
    cells = {row["name"] for row in rows_of(hostile)}
    trace = json.loads(written(hostile, "h.trace.json").read_text())["traceEvents"]

    assert {row["name"] for row in report_of(hostile)["alloc"]["types"]} == set(SHOWN)
    assert cells == {f"'{name}" if name[0] in "=@" else name for name in SHOWN}
    assert stacks_of(hostile) == {(name.replace(";", ":"),) * 2: 1000 for name in SHOWN}
    assert "all (11,000 samples" in flamegraph(written(hostile, "h.folded").read_text())
    assert pprof_stacks(written(hostile, "h.pprof"), "-unit=B") == stacks
    assert through_speedscope(chromium, written(hostile, "h.speedscope.json")) == stacks
    assert {event["name"] for event in trace if event["ph"] == "B"} == set(SHOWN)


def test_hostile_names_in_views_for_people(browser, hostile):
    for command in ("report", hostile, "--top", 20), ("diff", REAL, hostile, "--top", 20):
        text = output_of(ALLOCBPF, *command, "-o", "h.svg")
        titles = {title.rsplit(" (", 1)[0] for title in titles_of("h.svg")}
        assert all(name in text for name in SHOWN) and not re.search(
            "[\0-\t\x0b-\x1f\x7f-\x9f]", text
        )
        assert command[0] == "diff" or titles == {"all", *SHOWN}
        assert len(list(ElementTree.parse("h.svg").iter(f"{SVG}script"))) == 1

    page = Page(browser, hostile)
    assert browser.title == "<script>alert(2)</script>\\x1b (7) · allocbpf"
    names = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
    assert set(page.view("Allocations").browser.execute_script(names, "#types td a")) == set(SHOWN)
    page.click("#types td a").click("#sites td a")
    assert browser.execute_script(names, "#neighbours h3")[0] in SHOWN
    for view in page.texts("nav a"):
        counts = "return [document.scripts.length, document.images.length]"
        assert page.view(view).browser.execute_script(counts) == [2, 0]


def test_the_svg_zooms(browser):
    log = Log()
    log.process(7, "a.exe")
    log.alloc(1, ["Main", "Small", "T"], 100)
    log.alloc(2, ["Main", "Large", "T"], 300)
    browser.get(written(log.close(3, "a.mlpd"), "a.svg").as_uri())
    everything, _, large, small, *_ = browser.find_elements("css selector", "#frames rect")

    assert small.rect["width"] == everything.rect["width"] / 4
    small.click()
    assert small.rect["width"] == everything.rect["width"] and not large.is_displayed()


@pytest.mark.parametrize("format", "text json csv folded svg html pprof speedscope trace".split())
def test_a_log_with_nothing_in_it(format):
    Path("cut.mlpd").write_bytes(REAL.read_bytes()[:20])
    result = run(ALLOCBPF, "report", "cut.mlpd", "-f", format, errors="replace")

    assert result.returncode == 0 and "cut short" in result.stderr


@pytest.mark.parametrize(
    "content, what",
    [
        (b"", "it is empty"),
        (b"Nettrace\x14\0\0\0!FastSerialization.1", "a nettrace file"),
        (b"PERFILE2h\0\0\0\0\0\0\0", "a perf.data file"),
        (b"\x7fELF\2\1\1", "a program"),
        (b'{"complete": true}', "JSON"),
        (b"hello", "no format that allocbpf knows"),
        (b"\x1f\x8bnonsense and more", "damaged at or before offset 4"),
        (b"\x01ZPM\1\0\x0c\x08" + bytes(40), "version 12"),
    ],
)
def test_what_is_no_log_is_named(content, what):
    Path("some.mlpd").write_bytes(content)
    result = run(ALLOCBPF, "report", REAL, "some.mlpd")

    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(f"allocbpf: some.mlpd .*{what}.*\n.+\n", result.stderr)


def test_what_is_no_file():
    for path, cause in ("missing", "No such file"), (".", "Is a directory"):
        result = run(ALLOCBPF, "report", path)
        assert result.returncode == 1 and cause in result.stderr and ".mlpd" in result.stderr


@pytest.mark.parametrize("name", ["version-1.mlpd", "version-1-sums.mlpd"])
def test_a_buffer_that_claims_too_much_is_damage_and_not_a_cut(name):
    data = bytearray((ROOT / "tests" / "logs" / name).read_bytes())
    size_at = data.rindex(b"\x01LPM") + 4
    data[size_at + 1] ^= 0x40
    Path("a.mlpd").write_bytes(data)
    report = report_of("a.mlpd")

    assert not report["complete"] and report["alloc"]["bytes"] > 0
    assert f"damaged between offsets {size_at} and {size_at + 4}" in report["warnings"][0]
    assert "cut short" not in str(report["warnings"])
