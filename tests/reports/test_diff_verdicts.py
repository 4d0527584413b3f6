"""What a diff is per, and what it calls a change, from logs whose figures are known."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ALLOCBPF, ROOT, output_of, run
from made_up import At, Log, Module
from page import Page
from test_budgets import ORDER, TEXT, write

SHOP = Module("Shop.dll")
BUY, FIND = "POST /buy", "GET /find"
WIDE, NARROW = [16, -16], [1, -1]  # deviations, in 64ths


def diff(*words):
    result = run(ALLOCBPF, "diff", *words, "-f", "json")
    return result.returncode, json.loads(result.stdout)


def verdicts(rows):
    return {row["name"]: row["verdict"] for row in rows}


def service(path, counts, buy_bytes=10_000, deviations=NARROW, line=10):
    """A sampled one. A search costs 1,000 bytes."""
    log = Log(exact=0, requests=1)
    log.process(7, "Shop.dll")
    for route, count, each in zip((BUY, FIND), counts, (buy_bytes, 1000)):
        name = route.split("/")[1]
        with log.labeled(log.labels(route)):
            log.request(100, 5, count=count)
            stack = [At(f"Shop.{name}", SHOP, "/src/Shop.cs", line), f"{name}[]"]
            log.estimate(100, stack, count * each, deviations)
    return log.close(1000, path)


@pytest.mark.parametrize("counts", [(1000, 1000), (3000, 3000), (200, 200), (1100, 1000)])
@pytest.mark.parametrize(
    "buy_bytes, verdict, code", [(10_000, "noise", 0), (12_000, "more", 3), (8000, "less", 0)]
)
def test_a_service_is_compared_per_request_whatever_its_load(counts, buy_bytes, verdict, code):
    logs = service("old.mlpd", (1000, 1000)), service("new.mlpd", counts, buy_bytes)
    exit_code, report = diff(*logs, "--fail-on-growth", 10)

    assert (exit_code, report["basis"], report["verdict"]) == (code, "request", verdict)
    assert verdicts(report["requests"]["routes"]) == {BUY: verdict, FIND: "noise"}


@pytest.mark.parametrize("counts", [(5000, 100), (100, 5000)])
def test_another_mix_of_routes_is_no_change(counts):
    old = service("old.mlpd", (1000, 1000))

    assert diff(old, service("new.mlpd", counts))[1]["verdict"] == "noise"
    assert diff(old, service("new.mlpd", counts, 20_000), "--fail-on-growth", 10)[0] == 3


@pytest.mark.parametrize("buy_bytes, code", [(10_000, 1), (12_000, 1), (40_000, 3)])
def test_wide_intervals_cannot_tell_a_small_change(buy_bytes, code):
    logs = service("old.mlpd", (99, 99), deviations=WIDE), service(
        "new.mlpd", (99, 99), buy_bytes, WIDE
    )
    exit_code, report = diff(*logs, "--fail-on-growth", 10)

    assert (exit_code, report["verdict"]) == (code, "more" if code == 3 else "noise")
    assert code == 3 or "too short to tell 10%" in report["limits"]["reasons"][0]
    assert diff(*logs)[0] == 0


def test_growth_beyond_the_noise_and_within_the_limit_passes():
    logs = service("old.mlpd", (99, 99)), service("new.mlpd", (99, 99), 12_000)
    code, report = diff(*logs, "--fail-on-growth", 25)

    assert (code, report["verdict"], report["limits"]["status"]) == (0, "more", "passed")


def test_an_edit_that_moves_lines_changes_nothing():
    _, report = diff(service("old.mlpd", (99, 99)), service("new.mlpd", (99, 99), line=17))

    assert [(row["line"], row["delta_bytes"]) for row in report["alloc"]["sites"]] == [(17, 0)] * 2


def test_windows_are_compared_one_for_one():
    old = write("old.mlpd", [("buys", [ORDER]), ("finds", [TEXT])])
    code, report = diff(
        old, write("new.mlpd", [("buys", [ORDER])] * 3 + [("finds", [TEXT])]), "--fail-on-growth", 0
    )

    assert (code, report["basis"], report["verdict"]) == (0, "window", "noise")
    assert (
        diff(old, write("new.mlpd", [("buys", []), ("finds", [TEXT] * 2)]), "--fail-on-growth", 99)[
            0
        ]
        == 3
    )


def steady(path, seconds, rate, swing=0.0, **modes):
    log = Log(exact=0, **modes)
    log.process(7, "Shop.dll")
    for second in range(seconds):
        size = round(rate * (1 + swing * (-1) ** (second // 5)))
        log.estimate(1000 * second + 500, ["Shop.Buy", "Order"], size, NARROW)
        log.extension(1000 * second + 999, 0, "progress")
    return log.close(1000 * seconds, path)


@pytest.mark.parametrize(
    "seconds, rate, swing, verdict",
    [(20, 10**6, 0, "noise"), (20, 12 * 10**5, 0, "more"), (20, 12 * 10**5, 0.3, "noise")],
)
def test_an_attached_process_is_compared_per_second(seconds, rate, swing, verdict):
    _, report = diff(steady("old.mlpd", 10, 10**6), steady("new.mlpd", seconds, rate, swing))

    assert (report["basis"], report["scale"], report["verdict"]) == ("second", 2, verdict)


def test_a_launch_is_compared_in_total():
    logs = steady("old.mlpd", 10, 10**6, launch=1), steady("new.mlpd", 20, 5 * 10**5, launch=1)
    code, report = diff(*logs, "--fail-on-growth", 10)

    assert (code, report["basis"], report["verdict"]) == (0, "total", "noise")


def test_a_limit_needs_whole_logs_and_something_in_them():
    old = service("old.mlpd", (99, 99))
    Path("cut.mlpd").write_bytes(old.read_bytes()[:-70])

    assert diff(old, "cut.mlpd", "--fail-on-growth", 10)[0] == 1
    assert diff(old, old, "--fail-on-growth", 10, "--type", "Tpyo")[0] == 1


@pytest.mark.parametrize(
    "log", sorted((ROOT / "tests" / "logs").glob("*-mode-*.gz")), ids=lambda log: log.name
)
def test_a_log_of_any_mode_is_like_itself(log):
    result = run(ALLOCBPF, "diff", log, log, *"-o a.json -o a.md -o a.xml -o a.html".split())

    assert result.returncode == 0, result.stderr
    assert json.loads(Path("a.json").read_text())["verdict"] == "noise"
    assert ElementTree.parse("a.xml").find("testsuite").get("failures") == "0"


@pytest.fixture
def grown():
    return service("old.mlpd", (100, 100)), service("new.mlpd", (200, 200), 15_000)


def test_a_broken_limit_names_the_route_and_the_line(grown):
    result = run(ALLOCBPF, "diff", *grown, "--fail-on-growth", 10)
    run(ALLOCBPF, "diff", *grown, "--fail-on-growth", 10, "-o", "a.xml")
    cases = ElementTree.parse("a.xml").iter("testcase")

    assert f"route {BUY} +50.0%" in result.stderr and "Shop.cs:10  Shop.buy" in result.stdout
    assert {case.get("name"): case[0].tag for case in cases} == {
        "total": "failure",
        BUY: "failure",
        FIND: "system-out",
    }


def test_the_page_has_a_flame_graph_of_the_change(browser, grown):
    output_of(ALLOCBPF, "diff", *grown, "-o", "diff.html")
    page = Page(browser, path="diff.html")

    assert "Verdict" in page.texts("#summary dt")
    assert any(BUY in text and "changed by +" in text for text in page.texts(".findings li"))
    assert (
        page.view("Allocations").click("#view td a", "Shop.buy").text("#neighbours h3")
        == "Shop.buy"
    )
    assert page.click_flame(0.3, 1).endswith("1.91 MiB to 2.86 MiB: +50.0%")
