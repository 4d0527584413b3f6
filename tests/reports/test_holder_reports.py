"""The names of locks and the table of their holders, on made-up logs."""

import csv
import json

import pytest
from harness import ALLOCBPF, output_of, report_of, stacks_of
from made_up import MS, At, Log, Module
from page import Page
from page_figures import check_figures

THREAD = 7 << 32 | 8
RUNNING, SLEEP = 2, 5
SHOP = Module("Shop.dll")
PAY = At("Shop.Till.Pay", SHOP, "Till.cs", 42)


def add(log, kind, lock, at_ms, ms, frames, **more):
    site = {"type": log.id_of("Gate", True), "stack": log.stack_id(["Shop.Main", *frames])}
    log.extension(at_ms, THREAD, kind, lock=lock, ns=ms * MS, **site, **more)


def shop(name="shop.mlpd", saving_ms=60):
    """Lock 1 is held while saving, and for 20 ms by nobody known. Lock 2 has an excess."""
    log = Log(exact=0, contention=1)
    log.process(7, "shop.exe")
    add(log, "wait", 1, 0, saving_ms + 20, [PAY])
    add(log, "holder", 1, 0, saving_ms, ["Shop.Save"], over_ns=60 * MS, activity=SLEEP)
    add(log, "wait", 2, 50, 10, [PAY])
    add(log, "holder", 2, 50, 20, ["Shop.Sum"], over_ns=10 * MS, activity=RUNNING)
    return log.close(200, name)


def holders_of(log, *options):
    rows = report_of(log, *options)["contention"]["holders"]
    return [(row["name"], row["activity"], row["wait_ns"] // MS) for row in rows]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("", [("Gate #1", "sleep", 60), ("Gate #1", "unknown", 20), ("Gate #2", "running", 10)]),
        ("--to 30ms", [("Gate", "sleep", 30)]),
        ("--method Shop.Sum", [("Gate #2", "running", 10)]),
    ],
)
def test_holders_add_up_to_the_waits(options, expected):
    assert holders_of(shop(), *options.split()) == expected


def test_they_are_in_each_format():
    log = shop()
    text = output_of(ALLOCBPF, "report", log)
    rows = output_of(ALLOCBPF, "report", log, "-f", "csv", "--metric", "holder").splitlines()

    assert "Gate in Shop.Till.Pay (Till.cs:42) #1: held while sleeping in Shop.Save" in text
    assert next(csv.DictReader(rows))["stack"] == "Shop.Save;Shop.Main"
    stacks = stacks_of(log, "--metric", "holder")
    assert stacks["Shop.Main", "Shop.Save", "Gate in Shop.Till.Pay"] == 60 * MS
    assert sum(stacks.values()) == 90 * MS


def test_the_page_has_their_table_in_any_selection(browser):
    log = shop("shop.mlpd")
    page = Page(browser, log).view("Locks")

    assert all(word in page.texts("#holders tbody tr")[0] for word in ("Gate #1", "sleep", "Save"))
    assert check_figures(page, log, to=0.03125) and check_figures(page, log, **{"from": 0.03125})


def test_a_diff_matches_locks_by_their_place():
    old, new = shop("old.mlpd"), shop("new.mlpd", saving_ms=100)
    changes = json.loads(output_of(ALLOCBPF, "diff", old, new, "-f", "json"))["contention"]

    assert [(row["name"], row["delta_wait_ns"]) for row in changes["locks"]] == [
        ("Gate in Shop.Till.Pay", 40 * MS)
    ]
    assert (changes["holders"][0]["name"], changes["holders"][0]["delta_self_ns"]) == (
        "Shop.Save",
        40 * MS,
    )


def test_thousands_of_twins_take_few_rows():
    log = Log(exact=0, contention=1)
    log.process(7, "shop.exe")
    for lock in range(1, 3001):
        add(log, "wait", lock, 0, 50 if lock == 77 else 1, [PAY])
    rows = report_of(log.close(100, "many.mlpd"))["contention"]["resources"]

    assert len(rows) == 21 and sum(row["wait_ns"] for row in rows) == 3049 * MS
    assert [(row["name"], row["count"]) for row in rows[:2]] == [
        ("Gate (others)", 2980),
        ("Gate #77", 1),
    ]
