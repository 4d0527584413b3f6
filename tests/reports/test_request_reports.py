"""--requests in every format, from logs whose figures are known by arithmetic."""

import csv
import json
import random
import re
from pathlib import Path

import pytest
from consumers import pprof
from harness import ALLOCBPF, OPTIMISED, output_of, report_of, run, stacks_of
from made_up import MS, At, Log, Module
from page import Page
from page_figures import check_figures

SHOP, LIBRARY = Module("Shop.dll"), Module("System.Net.Http.dll")
ORDERS, PAY, OUTSIDE = "GET /orders/{id}", "POST /pay", "[outside requests]"
GET = At("Shop.Api.Get", SHOP, "/src/Api.cs", 10)
LOAD = At("Shop.Orders.Load", SHOP, "/src/Orders.cs", 21)
SEND = At("System.Net.Http.HttpClient.SendAsync", LIBRARY)
CHARGE = At("Shop.Bank.Charge", SHOP, "/src/Bank.cs", 33)
SLOW, FAST = "a" * 32, "b" * 32


def service_log(**modes):
    log = Log(requests=1, **modes)
    log.process(7, "Shop.dll")
    return log


def write_shop(path, order_bytes=1000, order_ms=10):
    """100 orders, of which two are slow, and 10 payments. Half of their time was sampled."""
    log = service_log(hz=100)
    with log.labeled(log.labels(ORDERS)):
        log.request(100, order_ms, count=98)
        log.request(300, 200, count=2)
        log.request(900, 500, "awaiting", [GET, LOAD, SEND], "spent", samples=50)
        log.request(900, 52, "queued", [GET, LOAD], "spent", samples=5)
        log.request(900, 138, "running", [GET], "spent", samples=14)
        log.alloc(100, [GET, LOAD, "Order"], 60 * order_bytes)
        log.sample(100, [GET])
    with log.labeled(log.labels(ORDERS, SLOW)):
        log.request(200, 700, "awaiting", [GET, LOAD, SEND], count=0)
        log.alloc(200, [GET, LOAD, "Text"], 40 * order_bytes)
        log.sample(200, [GET])
    with log.labeled(log.labels(PAY, FAST)):
        log.request(600, 30, "lock", [CHARGE], count=10)
        log.request(900, 100, "lock", [CHARGE], "spent", samples=20)
        log.request(900, 50, "unknown", [], "spent", samples=10)
        log.alloc(600, [CHARGE, "Text"], 500)
    log.alloc(700, ["Shop.Cache.Refresh", "Text"], 7000)
    log.sample(700, ["Shop.Cache.Refresh"])
    return log.close(1000, path)


@pytest.fixture
def shop():
    return write_shop("shop.mlpd")


def routes_of(*arguments):
    return {row["route"]: row for row in report_of(*arguments)["requests"]}


def picked(row, keys):
    return [row[key] for key in keys.split()]


def test_each_route_has_its_requests_and_their_cost(shop):
    routes = routes_of(shop)
    keys = "count seen alloc_bytes alloc_count bytes_per_request cpu_samples cpu_ns_per_request"

    assert {route: picked(row, keys) for route, row in routes.items()} == {
        ORDERS: [100, 3, 100_000, 2, 1000, 2, 0.2 * MS],
        PAY: [10, 1, 500, 1, 50, 0, 0],
        OUTSIDE: [0, 0, 7000, 1, 0, 1, 0],
    }
    assert picked(routes[ORDERS], "p50_ns p99_ns max_ns") == [10 * MS, 200 * MS, 700 * MS]
    assert report_of(shop)["request_totals"] == {"count": 110, "seen": 4}


def test_the_parts_add_up_to_the_latency(shop):
    routes, none = routes_of(shop), dict.fromkeys(
        "running gc lock blocked queued awaiting".split(), 0
    )
    parts = {"awaiting": 1000 * MS, "queued": 104 * MS, "running": 276 * MS}

    assert picked(routes[ORDERS], "total_ns time_ns unknown_ns") == [1380 * MS, none | parts, 0]
    assert picked(routes[PAY], "time_ns unknown_ns") == [none | {"lock": 200 * MS}, 100 * MS]


def test_time_is_charged_to_the_innermost_line_of_the_users(shop):
    report = report_of(shop)

    assert [
        picked(row, "route method file line wait_ns queued_ns") for row in report["awaits"]
    ] == [[ORDERS, LOAD.method, LOAD.file, 21, 1104 * MS, 104 * MS]]
    assert [picked(row, "route part line ns_per_request") for row in report["request_lines"]] == [
        [ORDERS, "running", 10, 2.76 * MS],
        [PAY, "lock", 33, 20 * MS],
    ]
    assert stacks_of(shop, "--metric", "await") == {
        (GET.method, LOAD.method, SEND.method): 1000 * MS,
        (GET.method, LOAD.method): 104 * MS,
    }
    slowest = report["slowest_requests"][0]
    assert picked(slowest, "trace_id duration_ns time_ns part line") == [
        *(SLOW, 700 * MS, 200 * MS, "awaiting", 21)
    ]


def test_the_text_leads_with_the_routes(shop):
    text = re.sub(" +", " ", output_of(ALLOCBPF, "report", shop))

    assert "Requests 110 on 2 routes, 110.0/s; 4 (3.64%) were seen" in text
    assert text.split("\n\n")[1].splitlines()[2:] == [
        f" 100 10.0 ms 200 ms 700 ms {ORDERS} awaiting 72%, running 20%, queued 8%",
        f" 10 30.0 ms 30.0 ms 30.0 ms {PAY} lock 67%, unknown 33%",
    ]
    assert f" 700 ms {SLOW} {ORDERS} awaiting Orders.cs:21\n" in text


def test_percentiles_are_within_a_hundredth():
    log, generator = service_log(), random.Random(1)
    latencies = [(generator.lognormvariate(1, 2), generator.randrange(5)) for _ in range(3000)]
    log.process(8, "Shop.dll")
    with log.labeled(log.labels(ORDERS)):
        for i, (ms, count) in enumerate(latencies):
            log.request(1, ms, count=count, pid=7 + i % 2)
    ranked = sorted(ms * MS for ms, count in latencies for _ in range(count))
    report = report_of(log.close(10, "a.mlpd"))
    (row,) = report["requests"]

    assert row["count"] == len(ranked) and row["unknown_ns"] == row["total_ns"]
    assert row["p50_ns"] == pytest.approx(ranked[(len(ranked) - 1) // 2], rel=0.01)
    assert row["p99_ns"] == pytest.approx(ranked[(len(ranked) * 99 - 1) // 100], rel=0.01)
    longest = [round(ms * MS) for ms, _ in sorted(latencies, reverse=True)[:10]]
    assert [row["duration_ns"] for row in report["slowest_requests"][:10]] == longest


def test_estimates_have_intervals_and_bytes_without_a_stack_have_no_route():
    log = service_log(exact=0, alloc=1)
    with log.labeled(log.labels(ORDERS)):
        log.request(1, 5, count=100)
        log.request(1, 5, "running", [GET], "spent", samples=1)
        log.estimate(1, [GET, "Order"], 1_000_000, [1, -1])
    log.estimate(1, ["[unknown]", "Order"], 200_000, [0])
    routes = routes_of(log.close(10, "a.mlpd"))
    low, each, high = picked(
        routes[ORDERS], "bytes_per_request_low bytes_per_request bytes_per_request_high"
    )

    assert 8000 < low < each == 10_000 and high > 12_000
    assert routes["[unknown]"]["alloc_bytes"] == 200_000 and OUTSIDE not in routes
    assert routes[ORDERS]["cpu_ns_per_request"] == 5 * MS  # without --stat, its running time


@pytest.mark.long
def test_the_intervals_of_guessed_counts_hold_the_truth():
    """In each of 100 rounds, one request in 20 is seen, and they share out the known total."""
    held, generator = 0, random.Random(1)
    for _ in range(100):
        log = service_log()
        seen = {ORDERS: 9000, PAY: 1000}
        seen = {
            route: sum(generator.random() < 0.05 for _ in range(n)) for route, n in seen.items()
        }
        each = 10_000 / sum(seen.values())
        for route, times in seen.items():
            with log.labeled(log.labels(route)):
                log.alloc(1, [GET, "Order"], 100_000)
                for i in range(times):
                    log.request(1, 5, count=int((i + 1) * each) - int(i * each), guessed=1)
        row = routes_of(log.close(10, "a.mlpd"))[PAY]
        held += row["count_low"] <= 1000 <= row["count_high"]
        assert row["count_high"] < 1.5 * row["count"]
        assert row["bytes_per_request_low"] == pytest.approx(100_000 / row["count_high"], abs=1)
        assert row["bytes_per_request_high"] == pytest.approx(100_000 / row["count_low"], abs=1)

    assert 88 <= held < 100
    assert "bytes each  error" in output_of(ALLOCBPF, "report", "a.mlpd")


def test_a_count_is_less_sure_for_bursts_and_where_no_interval_saw_its_route():
    def record(route_at):
        """In each of 20 intervals, 100 requests stand for ten each."""
        log = service_log()
        with log.labeled(log.labels("GET /rare")):
            log.request(1, 5, count=1)
        for interval in range(20):
            for i in range(100):
                with log.labeled(log.labels(route_at(interval, i))):
                    log.request(200 * interval + 1, 5, count=10, guessed=1)
        return routes_of(log.close(4000, "a.mlpd"))

    steady = record(lambda interval, i: (ORDERS, PAY)[i % 2])
    bursts = record(lambda interval, i: (ORDERS, PAY)[interval % 2])

    # 1.96 standard errors of half of 2,000 requests, and of half of 20 intervals.
    assert steady[PAY]["count_high"] - 10_000 == pytest.approx(415, rel=0.1)
    assert (bursts[PAY]["count_high"] - bursts[PAY]["count_low"]) / 2 == pytest.approx(
        4265, rel=0.1
    )
    assert (steady["GET /rare"]["count_low"], steady["GET /rare"]["count_high"]) == (1, 28)


@pytest.mark.parametrize(
    "pattern, alloc_bytes, samples, routes",
    [
        (ORDERS, 100_000, 2, {ORDERS}),
        ("/Orders/{id}", 100_000, 2, {ORDERS}),
        ("post *", 500, 0, {PAY}),
        ("*", 100_500, 2, {ORDERS, PAY}),
        (OUTSIDE, 7000, 1, set()),
    ],
)
def test_a_route_narrows_every_table(shop, pattern, alloc_bytes, samples, routes):
    report = report_of(shop, "--route", pattern, "-o", "a.trace.json")

    assert (report["alloc"]["bytes"], report["cpu"]["samples"]) == (alloc_bytes, samples)
    assert {row["route"] for row in report["requests"] + report["slowest_requests"]} == routes
    assert (GET.method in Path("a.trace.json").read_text()) == (ORDERS in routes)
    assert not [text for text in report["warnings"] if "--route" in text]


def test_a_conventional_route_matches_by_its_template_or_its_action():
    log = service_log()
    for action in "Home.Index", "Cart.Show":
        with log.labeled(log.labels(f"GET /{{controller}}/{{action}} ({action})")):
            log.request(1, 5, count=1)
    path = log.close(10, "a.mlpd")

    assert len(routes_of(path, "--route", "/{controller}/{action}")) == 2
    assert len(routes_of(path, "--route", "*Cart.*")) == 1


def test_other_filters_change_the_cost_of_a_request_and_not_their_number(shop):
    assert picked(routes_of(shop, "--type", "Text")[ORDERS], "count bytes_per_request") == [
        100,
        400,
    ]
    assert routes_of(shop, "--from", "250ms")[ORDERS]["count"] == 2


def test_a_route_that_matches_nothing_is_told(shop):
    plain = Log()
    plain.process(7, "a.exe")

    assert "A route is a template" in run(ALLOCBPF, "report", shop, "--route", "/orders/7").stderr
    result = run(ALLOCBPF, "report", plain.close(1, "a.mlpd"), "--route", "*")
    assert "the log has no routes. Record with --requests" in result.stderr
    assert run(ALLOCBPF, "report", shop, "--route", "/no", "--fail-on-alloc").returncode == 1
    assert run(ALLOCBPF, "report", shop, "--route", PAY, "--max-alloc-bytes", 500).returncode == 0
    assert run(ALLOCBPF, "report", shop, "--route", PAY, "--max-alloc-bytes", 499).returncode == 3


def test_without_requests_it_says_so_and_the_rest_is_whole():
    log = service_log()
    log.alloc(1, [GET, "Order"], 100)
    path = log.close(10, "a.mlpd")
    report = report_of(path, "-o", "a.txt", "-o", "a.html")

    assert report["requests"] == report["awaits"] == [] and report["alloc"]["bytes"] == 100
    assert report["warnings"][0].startswith("no requests were seen")
    assert "Requests     none\n" in Path("a.txt").read_text()


def tags_of(path, *options):
    blocks = re.findall(
        r"^ *(\w+): Total .*\n((?: +\d.*\n)+)", pprof(path, "-tags", *options), re.M
    )
    rows = r"([\d.]+)\w* \( *[\d.]+%\): (.*)"
    return {key: {name: float(n) for n, name in re.findall(rows, text)} for key, text in blocks}


def test_routes_and_traces_are_labels_in_pprof(shop):
    assert report_of(shop, "-o", "bytes.pb.gz") == report_of(shop)
    output_of(ALLOCBPF, "report", shop, "--metric", "await", "-o", "await.pb.gz")
    tags = tags_of("bytes.pb.gz", "-unit=B")

    assert tags["route"] == {ORDERS: 100_000, PAY: 500}
    assert tags["trace_id"] == {SLOW: 40_000, FAST: 500}
    assert tags_of("await.pb.gz", "-unit=ms")["route"] == {ORDERS: 1104}


def test_csv_has_the_parts_as_columns(shop):
    text = output_of(ALLOCBPF, "report", shop, "-f", "csv", "--table", "requests")
    awaits = output_of(ALLOCBPF, "report", shop, "-f", "csv", "--metric", "await")

    assert next(csv.DictReader(text.splitlines()))["time_ns.awaiting"] == str(1000 * MS)
    assert next(csv.DictReader(awaits.splitlines()))["line"] == "21"


def test_merged_logs_join_their_routes(shop):
    row = routes_of(shop, write_shop("more.mlpd", 3000, 20))[ORDERS]

    assert picked(row, "count bytes_per_request p50_ns") == [200, 2000, 20 * MS]


def test_a_diff_compares_one_request_of_each_route(shop):
    logs = shop, write_shop("new.mlpd", 1500, 20)
    diff = json.loads(output_of(ALLOCBPF, "diff", *logs, "-f", "json"))["requests"]
    table = output_of(ALLOCBPF, "diff", *logs, "-f", "csv", "--table", "requests")

    assert picked(diff["routes"][0], "name delta_bytes_per_request") == [ORDERS, 500]
    assert picked(diff["p50"][0], "name old_ns new_ns") == [ORDERS, 10 * MS, 20 * MS]
    assert next(csv.DictReader(table.splitlines()))["new_bytes_per_request"] == "1500"
    # Three requests were seen, which is too few to tell.
    assert "Routes within the noise, in p50 latency" in output_of(ALLOCBPF, "diff", *logs)
    assert "Orders.Load" in output_of(ALLOCBPF, "diff", *logs, "--metric", "await")


def test_on_the_page_a_route_leads_to_its_flame_graph(browser, shop):
    page = Page(browser, shop)

    assert page.texts(".findings li")[0].startswith(f"{ORDERS} takes ")
    assert page.view("Requests").names("requests") == [ORDERS, PAY, OUTSIDE]
    assert page.texts("#latency tr:first-child td")[:3] == [ORDERS, "13.8 ms", "2.76 ms"]
    assert SLOW in page.texts("#slowest td") and "Orders.cs:21" in page.texts("#awaits td")
    assert page.click("#requests a", PAY).details().startswith("all 500 B")
    assert check_figures(page, shop, route=ORDERS) and check_figures(page, shop, process=7)


def test_a_route_stays_text_and_any_figure_is_safe(browser):
    route = b"=GET /</script><img src=x onerror=alert(1)>{route}%s\x1b[2J\n\xff"
    log = service_log()
    with log.labeled(log.labels(route, route)):
        for part in 6, 200:
            most = dict(ns=2**64 - 1, part=part, stack=log.stack_id([GET]))
            log.extension(1, 7 << 32, "request", count=2**32 - 1, unfinished=1, **most)
            log.extension(1, 7 << 32, "spent", samples=2**32 - 1, **most)
    path = log.close(10, "a.mlpd")
    (row,) = report_of(path, "-o", "a.txt", "-o", "a.pb.gz")["requests"]

    assert "\x1b" not in Path("a.txt").read_text() and row["route"].isprintable()
    assert row["unknown_ns"] + sum(row["time_ns"].values()) == row["total_ns"] == 2**63 - 1
    assert Page(browser, path).view("Requests").names("requests") == [row["route"]]
    assert "\"'=GET" in output_of(ALLOCBPF, "report", path, "-f", "csv", "--table", "requests")


def peak_kib(requests):
    """Each request has its own trace, and ids are used again as the recorder does."""
    log = service_log()
    for i in range(requests):
        with log.labeled(log.labels(ORDERS, f"{i:032x}", id=1 + i % 65536)):
            log.request(1, 1 + i / 1000, count=1)
            log.alloc(1, ["Shop.Api.Get", "Order"], 100)
    command = OPTIMISED, "report", log.close(10, "a.mlpd"), "-f", "json", "-o", "a.pb.gz"
    report = json.loads(output_of("/usr/bin/time", "-o", "peak", "-f", "%M", *command))

    assert picked(report["requests"][0], "count bytes_per_request") == [requests, 100]
    assert report["slowest_requests"][0]["trace_id"] == f"{requests - 1:032x}"
    return int(Path("peak").read_text())


@pytest.mark.long
def test_memory_does_not_follow_the_number_of_traces():
    assert peak_kib(600_000) < 1.1 * peak_kib(150_000)
