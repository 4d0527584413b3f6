"""Limits on each window and against a baseline, from logs whose figures are known."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ALLOCBPF, output_of, run
from made_up import At, Log, Module

SHOP, CORE = Module("Shop.dll"), Module("System.Private.CoreLib.dll")


def made(method, line, type, size, *callees):
    frames = [At(callee, CORE) for callee in callees]
    return [At(f"Shop.{method}", SHOP, "/src/Shop.cs", line), *frames, type], size


ORDER, TEXT = made("Buy", 10, "Order", 1000), made("Find", 20, "Text", 500)
USUAL = [("buys", [ORDER]), ("finds", [TEXT]), ("idles", [])]


def write(path, windows):
    log = Log(windows=1)
    log.process(7, "Shop.dll")
    log.windows(windows)
    return log.close(1000, path)


def judge(windows, *options, old=USUAL):
    """The exit code, the status of each id, and all of the limits' JSON."""
    logs = write("new.mlpd", windows), "--baseline", write("old.mlpd", old)
    result = run(ALLOCBPF, "report", *logs, *options, "-f", "json")
    limits = json.loads(result.stdout)["limits"]
    return result.returncode, {row["id"]: row["status"] for row in limits["windows"]}, limits


def test_an_id_that_grew_fails_alone_with_the_line_that_is_new():
    moved = [("buys", [made("Buy", 13, "Order", 1000), made("Buy", 10, "Order", 24)]), *USUAL[1:]]
    code, statuses, limits = judge(moved)
    (grown,) = limits["grown"]

    assert (code, statuses) == (3, {"buys": "broken", "finds": "passed", "idles": "passed"})
    assert [grown[key] for key in ("id", "line", "delta_bytes")] == ["buys", 10, 24]


def test_one_id_cannot_spend_what_another_saves():
    assert judge([("buys", [ORDER]), ("finds", []), ("idles", [ORDER])])[1]["idles"] == "broken"


@pytest.mark.parametrize("tolerance, code", [("9.9", 3), ("10", 0), ("10%", 0), (" 10 % ", 0)])
def test_the_tolerance(tolerance, code):
    windows = [("buys", [made("Buy", 10, "Order", 1100)]), *USUAL[1:]]

    assert judge(windows, "--tolerance", tolerance)[0] == code


def test_new_and_missing_ids_are_reported():
    code, statuses, _ = judge([USUAL[0], ("sells", [ORDER]), USUAL[1]])
    warnings = run(ALLOCBPF, "report", "new.mlpd", "--baseline", "old.mlpd").stderr

    assert (code, statuses["sells"], statuses["idles"]) == (0, "new", "missing")
    assert "not compared: sells" in warnings and "missing since the baseline: idles" in warnings


def test_with_no_id_in_common_nothing_is_checked():
    code, _, limits = judge([("sells", [ORDER])])

    assert code == 1 and "none of these window ids" in limits["reasons"][0]


@pytest.mark.parametrize(
    "more, code",
    [
        ([made("Find", 20, "Text", 32, "System.Text.Encoding..cctor")], 0),
        ([made("Find", 20, "Byte[]", 4096, "System.Buffers.SharedArrayPool<T>.Rent")] * 32, 0),
        ([made("Find", 20, "Byte[]", 4096, "System.Buffers.SharedArrayPool<T>.Rent")] * 33, 3),
        ([made("Find", 20, "Text", 32, "System.String.Concat")], 3),
        ([made("Table..cctor", 30, "Int64[]", 32)], 3),
    ],
)
def test_the_class_librarys_upkeep_is_not_compared(more, code):
    assert judge([USUAL[0], ("finds", [TEXT, *more]), USUAL[2]])[0] == code


@pytest.mark.parametrize("size, code", [(800, 0), (808, 3)])
def test_a_lazy_table_may_fall_to_another_window_unless_it_has_grown(size, code):
    old = [("buys", [ORDER, made("Table.Build", 30, "Int64[]", 800)]), *USUAL[1:]]
    new = [USUAL[0], ("finds", [TEXT, made("Table.Build", 30, "Int64[]", size)]), USUAL[2]]

    assert judge(new, old=old)[0] == code
    assert run(ALLOCBPF, "diff", "old.mlpd", "new.mlpd", "--fail-on-growth", 5).returncode == code


@pytest.mark.parametrize("size, code", [(1000, 0), (1001, 3)])
def test_without_windows_the_total_is_compared(size, code):
    for path, bytes in ("old.mlpd", 1000), ("new.mlpd", size):
        log = Log()
        log.process(7, "Shop.dll")
        log.alloc(1, ORDER[0], bytes)
        log.close(1000, path)

    assert run(ALLOCBPF, "report", "new.mlpd", "--baseline", "old.mlpd").returncode == code


def test_a_baseline_must_be_whole_exact_and_of_the_same_kind():
    new = write("new.mlpd", USUAL)
    Path("cut.mlpd").write_bytes(new.read_bytes()[:-70])
    for path, exact in ("sampled.mlpd", 0), ("plain.mlpd", 1):
        log = Log(exact=exact)
        log.process(7, "Shop.dll")
        log.close(1000, path)
    causes = {
        "cut": "cannot be a baseline",
        "sampled": "sampled",
        "plain": "has windows",
        "no": "no",
    }

    for name, cause in causes.items():
        result = run(ALLOCBPF, "report", new, "--baseline", f"{name}.mlpd")
        assert result.returncode == 1 and cause in result.stderr, result.stderr


@pytest.mark.parametrize("limit, code", [(1500, 0), (1499, 3)])
def test_each_window_has_a_limit_of_its_own(limit, code):
    log = write("a.mlpd", [("buys", [ORDER]), ("buys", [ORDER, TEXT]), ("buys", [ORDER])])
    result = run(ALLOCBPF, "report", log, "--max-window-bytes", limit)

    assert result.returncode == code and "the largest has 1,500" in result.stdout


@pytest.mark.parametrize(
    "limit", ["--fail-on-alloc", "--baseline=old.mlpd", "--max-window-bytes=1"]
)
def test_a_failure_takes_one_screen_and_a_file_has_the_rest(limit):
    write("old.mlpd", [(f"test {n}", []) for n in range(90)])
    stacks = [[f"Shop.Layer{depth}.Run{n}" for depth in range(30)] + ["Order"] for n in range(90)]
    log = write("new.mlpd", [(f"test {n}", [(stacks[n], 100 + n)]) for n in range(90)])
    result = run(ALLOCBPF, "report", log, limit)
    run(ALLOCBPF, "report", log, limit, "-o", "all.txt")

    assert result.returncode == 3 and "Run89" in result.stdout
    assert len(result.stdout.splitlines()) <= 50
    assert "Layer0.Run0\n" in Path("all.txt").read_text()


HOSTILE = 'a|b`c`<img src=x>&[l](u)@me ~~~~ "]]>'


def test_junit_has_a_case_for_each_id_and_fails_where_the_exit_code_does():
    judge([("buys", [ORDER, TEXT]), ("finds", [TEXT]), (HOSTILE, [ORDER])])
    result = run(ALLOCBPF, "report", "new.mlpd", "--baseline", "old.mlpd", "-o", "a.xml")
    suite = ElementTree.parse("a.xml").find("testsuite")
    outcomes = {case.get("name"): case[0].tag for case in suite}

    assert result.returncode == 3
    assert outcomes == {
        "buys": "failure",
        "finds": "system-out",
        HOSTILE: "skipped",
        "idles": "skipped",
    }
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    assert "+500 bytes of Text at Shop.Find in Shop.cs:20" in suite.find("*/failure").text


@pytest.mark.parametrize(
    "options, outcome",
    [("--max-alloc-bytes 1200", "failure"), ("--fail-on-alloc --type Tpyo", "error")],
)
def test_junit_never_passes_what_no_single_id_is_at_fault_for(options, outcome):
    xml = run(ALLOCBPF, "report", write("a.mlpd", USUAL), *options.split(), "-f", "junit").stdout

    assert len(ElementTree.fromstring(xml).findall(f"*/testcase/{outcome}")) == 1


@pytest.mark.parametrize(
    "command", ["report new.mlpd --baseline old.mlpd", "diff old.mlpd new.mlpd"]
)
def test_names_stay_text_in_markdown(command):
    write("old.mlpd", [(HOSTILE, [])])
    write("new.mlpd", [(HOSTILE, [made(HOSTILE, 1, HOSTILE, 100)])])
    run(ALLOCBPF, *command.split(), "-o", "a.md")
    page = ElementTree.fromstring(
        f"<p>{output_of('cmark-gfm', '--unsafe', '-e', 'table', 'a.md')}</p>"
    )

    assert not page.findall(".//img") and not page.findall(".//a")
    assert HOSTILE in [code.text for code in page.findall(".//td/code")]
