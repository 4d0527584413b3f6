"""Sites and leaks in regular loops, at the default budget, against the programs' own counts."""

import os

import pytest
from harness import ALLOCBPF, Child, Workload, report_of, run, wait_until
from known import estimate_of, leak_of, sites_in_lock_step
from runtimes import case

OUTCOMES = "freed", "live", "unjudged", "unfollowed"


@pytest.mark.parametrize(
    "sites, filler, threads, seconds",
    [
        (2, 0, 1, 1),
        (5, 100, 8, 3),
        pytest.param(2, 1000, 1, 10, marks=pytest.mark.long),
        pytest.param(3, 0, 2, 2, marks=pytest.mark.long),
    ],
)
def test_each_site_of_a_type_gets_its_objects(
    runtime, programs, log, sites, filler, threads, seconds
):
    estimates = sites_in_lock_step(runtime, programs, log, sites, filler, threads, seconds)

    assert max(abs(site.error) for site in estimates) < 0.1, estimates
    assert max(site.high - site.low for site in estimates) < 0.5, estimates


@pytest.mark.long_on("Mono")
def test_without_watchpoints_the_interval_is_as_wide_as_the_doubt(one_of_each, programs, log):
    with Child(*case(one_of_each, programs, "LockStep"), 2, 0, 1, 30) as loop:
        wait_until(lambda: len(os.listdir(f"/proc/{loop.pid}/task")) > 2, "its runtime")
        with Workload(programs / "watchpoints", loop.pid):
            said = run(ALLOCBPF, "-o", log, "-p", loop.pid, "-d", "1500ms").stderr

    alloc = report_of(log)["alloc"]
    order = alloc["types"][0]
    sites = [row for row in alloc["methods"] if row["name"].startswith("Trader.Site")]
    assert sites and "could not be told apart" in said
    for site in (estimate_of(row, "self_count", order["count"] / 2) for row in sites):
        assert site.low <= 0 <= site.high
    assert order["name"] == "Order" and order["bytes_low"] > 0.98 * order["bytes"]


@pytest.mark.parametrize(
    "scenario, threads, seconds",
    [
        ("AmongGarbage", 1, 10),
        pytest.param("TwoSizes", 1, 5, marks=pytest.mark.long),
        pytest.param("AmongGarbage", 4, 20, marks=pytest.mark.long),
        pytest.param("AmongArrays", 4, 20, marks=pytest.mark.long),
    ],
)
@pytest.mark.long_on("Mono")
def test_a_leak_has_its_size_and_outcomes_add_up(
    runtime, programs, log, scenario, threads, seconds
):
    report, leak = leak_of(runtime, programs, log, scenario, threads, seconds)

    assert abs(leak.error) < 0.15 and leak.low < leak.error < leak.high, leak
    assert not any("neither freed nor alive" in text for text in report["warnings"])
    for key in "count", "bytes":
        outcomes = {
            row["name"]: sum(row[f"{outcome}_{key}"] for outcome in OUTCOMES)
            for row in report["lifetime"]
        }
        assert outcomes == {row["name"]: row[key] for row in report["alloc"]["types"]}
