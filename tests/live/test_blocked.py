"""Blocked time and the thread pool, against Blocking.cs's own clocks and the runtime's counters."""

import json
import os
import time

import pytest
from harness import (
    ALLOCBPF,
    ALWAYS_ARMED,
    Recording,
    Workload,
    in_pid_namespace,
    report_of,
    words,
)
from runtimes import CASES, case

REASONS = {
    "Result": "sync over async",
    "Wait": "sync over async",
    "Sleep": "sleep",
    "Monitor": "lock",
    "Semaphore": "lock",
    "Event": "wait",
    "Read": "io",
}
COLLECTORS = ["0", pytest.param("1", marks=pytest.mark.long)]


def line_of(comment):
    lines = (CASES / "Blocking.cs").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def start(runtime, programs, is_server="0"):
    environment = dict(os.environ, DOTNET_gcServer=is_server)
    return Workload(*case(runtime, programs, "Blocking"), env=environment)


def record(log, workload, *options, seconds):
    with Recording(log, "-p", workload.pid, *options) as recording:
        time.sleep(seconds)
        recording.stop()
    return report_of(log)


def assert_each_wait_is_found(report, answer):
    rows = report["blocked"]["lines"]
    for name, reason in REASONS.items():
        row = next(row for row in rows if row["method"] == f"Blocking.Waits.{name}")
        assert (row["reason"], row["thread"]) == (reason, "pool"), name
        # On a busy machine, a task's waiter spins and waits for a core before it blocks.
        least = 0.1 if reason == "sync over async" else 0.6
        assert least < row["blocked_ns"] / answer[name] < 1.3, (name, row, answer)
    assert rows[0]["method"].startswith("Blocking.Waits.")
    dedicated = {row["method"] for row in rows if row["thread"] == "dedicated"}
    assert "Blocking.Program.Housekeeping" in dedicated
    assert not dedicated & {"Blocking.Program.Parked", "Blocking.Program.Consume"}
    assert "Blocking.Program.Parked" in [row["method"] for row in report["blocked"]["parked"]]


def check_waits(log, workload, *options):
    workload.ask("block 0")  # Mono takes seconds to grow its pool
    with Recording(log, "-p", workload.pid, *options) as recording:
        answer = json.loads(workload.ask("block 1.5"))
        recording.stop()
    assert_each_wait_is_found(report_of(log), answer)


@pytest.mark.parametrize("is_server", COLLECTORS)
def test_polls_find_each_wait_and_its_reason(dotnet, programs, log, is_server):
    with start(dotnet, programs, is_server) as workload:
        check_waits(log, workload, "--requests", *ALWAYS_ARMED)


@pytest.mark.long
@pytest.mark.parametrize("modes", [["--timeline"], ["--timeline", "--requests"]], ids=" ".join)
def test_so_do_spans(runtime, programs, log, modes):
    with start(runtime, programs) as workload:
        check_waits(log, workload, *modes)


@pytest.mark.long
def test_so_do_polls_in_a_pid_namespace(one_of_each, programs, log):
    command = " ".join(words(*case(one_of_each, programs, "Blocking")))
    script = f"echo block 1.5 | {ALLOCBPF} --requests --overhead 100 -o {log} -- {command}"
    answer = json.loads(in_pid_namespace(script).stdout.splitlines()[1])

    rows = report_of(log)["blocked"]["lines"]
    (row,) = [
        row for row in rows if (row["method"], row["reason"]) == ("Blocking.Waits.Read", "io")
    ]
    assert row["blocked_ns"] == pytest.approx(answer["Read"], rel=0.3)


@pytest.mark.parametrize("is_server", COLLECTORS)
def test_the_pool_is_as_its_own_counters_say(dotnet, programs, log, is_server):
    """5,000 items fill several of the queue's segments, and each thread has 5 in its own."""
    with start(dotnet, programs, is_server) as workload:
        workload.ask("freeze 5000")
        report = record(log, workload, "--requests", *ALWAYS_ARMED, seconds=2.5)
        counters = json.loads(workload.ask("count"))

    last = report["thread_pool"][-1]
    assert counters["queued"] > 5000
    assert {key: last[key] for key in counters} == counters
    assert last["blocked"] == last["working"] > 0
    assert [row["method"] for row in report["starvation"]] == ["Blocking.Program.Frozen"]


@pytest.mark.long
@pytest.mark.parametrize("mode", ["--requests", "--timeline"])
@pytest.mark.parametrize("method", ["Result", "Sleep"])
def test_starvation_names_the_line(dotnet, programs, log, mode, method):
    with start(dotnet, programs) as workload:
        workload.ask(f"flood {method} {100 * os.cpu_count()}")
        (row,) = record(log, workload, mode, seconds=3)["starvation"]

    expected = f"Blocking.Waits.{method}", line_of(f"the {method.lower()}"), REASONS[method]
    assert (row["method"], row["line"], row["reason"]) == expected


@pytest.mark.long
@pytest.mark.parametrize("order", ["flood Spin 200", "flood Sleep 1"])
def test_a_busy_or_healthy_pool_does_not_starve(dotnet, programs, log, order):
    with start(dotnet, programs) as workload:
        workload.ask(order)
        report = record(log, workload, "--requests", seconds=3)

    assert report["starvation"] == [] and len(report["thread_pool"]) > 5
    assert (max(row["queued"] for row in report["thread_pool"]) > 50) == ("Spin" in order)


@pytest.mark.long
def test_thousands_of_threads_are_all_counted(newest_dotnet, programs, log):
    with start(newest_dotnet, programs) as workload:
        workload.ask("crowd 2000")
        report = record(log, workload, "--requests", seconds=4)

    rows = report["blocked"]["parked"] + report["blocked"]["lines"]
    parked_ns = sum(row["blocked_ns"] for row in rows if row["method"].endswith(".Parked"))
    assert parked_ns == pytest.approx(2001 * report["duration_ns"], rel=0.1)
    assert not [row for row in report["blocked"]["lines"] if row["method"].endswith(".Parked")]
