"""Names as people type them, and as spreadsheets read them."""

import csv

import pytest
from harness import ALLOCBPF, output_of, report_of
from made_up import Log


@pytest.mark.parametrize("name", ["Order-Matching-Worker", "Обработчик заказов", "注文の処理スレッド1"])
def test_a_whole_name_finds_what_linux_kept_of_it(name):
    log = Log(hz=100)
    log.process(7, "a.exe")
    log.process(8, name.encode()[:15], runtime="", sampled=1)
    log.sample(1, ["Main"], pid=8, tid=8)
    for tid, kept in enumerate([name.encode()[:15], name[:3], "Fifteen-letters"], 70):
        log.thread(7, tid, kept)
        log.alloc(1, ["Main", "T"], tid, tid=tid)
    path = log.close(10, "a.mlpd")

    for pattern in name, name.upper(), name[:-1] + "*":
        report = report_of(path, "--thread", pattern)
        assert report["alloc"]["bytes"] == 70 and "first 15 bytes" in report["warnings"][0]
    report = report_of(path, "--thread", "*" + name[-4:])
    assert report["alloc"]["bytes"] == 0 and "first 15 bytes" in report["warnings"][0]
    assert report_of(path, "--process", name)["cpu"]["samples"] == 1


@pytest.mark.parametrize(
    "name, pattern",
    [("Заказ", "зАКАЗ"), ("Οδοσα", "ΟΔΟΣ*"), ("ΟΔΟΣ", "οδοσ"), ("İş", "iŞ"), ("Größe", "grÖ?E")],
)
def test_patterns_ignore_case_in_every_script(name, pattern):
    log = Log()
    log.process(7, name)
    log.thread(7, 7, name)
    log.alloc(1, [name, name], 8)
    path = log.close(10, "a.mlpd")

    filters = [f"--{it}={pattern}" for it in ("process", "thread", "type", "method")]
    assert report_of(path, *filters)["alloc"]["bytes"] == 8
    assert report_of(path, "--ignore", pattern)["ignored"][0]["bytes"] == 8


def test_no_cell_is_a_formula_whichever_mark_parts_the_columns():
    log = Log(exceptions=1)
    log.process(7, "a.exe")
    log.throw(1, ["@a", "x;+b", ' "=c', "＝d", "-5", "-e", "Safe", "T;=f"])
    text = output_of(ALLOCBPF, "report", log.close(2, "a.mlpd"), "-f", "csv", "--table", "throws")

    assert list(csv.reader(text.splitlines()))[1][:2] == [
        "T;'=f",
        "Safe;'-e;-5;'＝d;' \"=c;x;'+b;'@a",
    ]
