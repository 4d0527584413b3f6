"""--contention and --timeline, on Locks.cs."""

import json
import os
import re
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    Recording,
    Workload,
    in_pid_namespace,
    output_of,
    report_of,
    stacks_of,
    wait_until,
)
from runtimes import DEBIAN_MONO

ACCOUNT = "Locks.Account"


@pytest.fixture
def locks(runtime, programs):
    with Workload(*runtime.command(programs, "Locks")) as workload:
        yield workload


def record(locks, log, options, *scenarios):
    with Recording(log, "-p", locks.pid, *options.split()) as recording:
        answers = [json.loads(locks.ask(scenario)) for scenario in scenarios]
        # Until it is back at its input, where a test may look for it.
        wait_until(lambda: Path(f"/proc/{locks.pid}/syscall").read_text()[:2] == "0 ", "a read")
        recording.stop()
    return report_of(log), answers


def named(rows, name):
    (row,) = [row for row in rows if row["name"] == name]
    return row


def life_of(thread):
    return thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"]


def assert_two_accounts(report, waits):
    contention, expected = report["contention"], pytest.approx(waits, rel=0.1)
    first, second = [row for row in contention["resources"] if row["type"] == ACCOUNT]

    assert [first["wait_ns"], second["wait_ns"]] == expected and first["name"] != second["name"]
    assert [
        named(contention["threads"], n)["wait_ns"] for n in ("depositor", "auditor")
    ] == expected
    methods = [named(contention["methods"], f"Locks.Program.{n}") for n in ("Deposit", "Audit")]
    assert [row["self_ns"] for row in methods] == expected


def test_two_locks_of_a_type_are_told_apart_as_they_move(locks, log):
    report, (waits,) = record(locks, log, "--contention --gc", "Monitors")

    assert_two_accounts(report, waits)
    assert len(report["gc"]) >= 8 and report["warnings"] == []
    leaves = {stack[-2:] for stack in stacks_of(log, "--metric", "wait")}
    assert {("Locks.Program.Deposit", ACCOUNT), ("Locks.Program.Audit", ACCOUNT)} <= leaves


@pytest.mark.long
def test_a_launch_in_a_container_with_other_modes_and_pieces(one_of_each, programs, tmp_path):
    command = " ".join(map(str, one_of_each.command(programs, "Locks")))
    modes = "--contention --timeline --alloc --stat --every 1s"
    result = in_pid_namespace(f"{ALLOCBPF} {modes} -o p%n.mlpd -- {command} Work Monitors")
    pieces = sorted(tmp_path.glob("*.mlpd*"))
    report = report_of(*pieces)

    assert result.returncode == 0 and len(pieces) > 1, result.stderr
    assert_two_accounts(report, json.loads(result.stdout.splitlines()[1]))
    assert named(report["timeline"]["threads"], "worker")["sleep_ns"] == pytest.approx(5e8, rel=0.2)
    assert report["cpu"]["samples"] and report["alloc"]["bytes"]


def test_other_locks_show_by_their_stacks(locks, log):
    report, (waits,) = record(locks, log, "--contention", "Others")

    found = {row["name"]: row["wait_ns"] for row in report["contention"]["resources"]}
    assert {name: found[name] for name in waits} == pytest.approx(waits, rel=0.2)
    for stack in stacks_of(log, "--metric", "wait", "--thread", "other"):
        assert stack[-1] not in waits or any(frame.startswith("Locks.") for frame in stack)


def test_idle_threads_and_a_free_lock_are_no_contention(locks, log):
    locks.ask("Calm")  # the pool's threads can meet at a lock as they start
    report, _ = record(locks, log, "--contention", "Calm")

    assert report["contention"]["wait_ns"] < 0.05 * report["duration_ns"]
    assert ACCOUNT not in str(report["contention"]) and "consumer" not in str(report["contention"])


def test_monos_tool_reads_our_monitor_records(one_of_each, programs, log):
    output_of(
        ALLOCBPF,
        "--contention",
        "-o",
        log,
        "--",
        *one_of_each.command(programs, "Locks"),
        "Monitors",
    )
    summary = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=monitor", log)

    seconds = sorted(map(float, re.findall(r"([\d.]+) secs total wait time", summary)))
    ours = [row["wait_ns"] / 1e9 for row in report_of(log)["contention"]["resources"]]
    assert seconds[:-3:-1] == pytest.approx(ours[:2], abs=1e-5)


def test_we_read_monos_monitor_records(mono, programs, log):
    option = f"--profile=log:nodefaults,monitor,alloc,gcmove,gc,output={log}"
    waits = json.loads(output_of(mono.host, option, programs / "Locks.exe", "Monitors"))

    assert_two_accounts(report_of(log), waits)


def test_states_add_up_and_agree_with_the_kernel(locks, log):
    locks.ask("Idle")
    report, ((tid, kernel_ns),) = record(locks, log, "--timeline", "Work")
    timeline = report["timeline"]
    worker, idler = named(timeline["threads"], "worker"), named(timeline["threads"], "idler")

    # The kernel's figure leaves out what a hypervisor and interrupts took.
    assert worker["tid"] == tid and 0.95 < worker["running_ns"] / kernel_ns < 1.25
    assert worker["sleep_ns"] == pytest.approx(25 * 20e6, rel=0.2)
    (main,) = [row for row in timeline["threads"] if row["tid"] == locks.pid]
    assert [life_of(main), life_of(idler)] == pytest.approx([report["duration_ns"]] * 2, rel=0.01)
    assert (idler["running_ns"], idler["wait_ns"]) == (0, life_of(idler))
    for reason, method in ("wait", "Forever"), ("sleep", "Nap"), ("io", "Main"):
        stacks = [row["stack"] for row in timeline["blocked"] if row["reason"] == reason]
        assert any(f"Locks.Program.{method}" in stack for stack in stacks)
    assert sum(core["target_ns"] for core in timeline["cores"]) == sum(
        row["running_ns"] for row in timeline["threads"]
    )
    assert sum(core["busy_ns"] for core in timeline["cores"]) > 0.8 * kernel_ns


def test_locks_collections_and_wakers(locks, log):
    report, (waits, _) = record(locks, log, "--timeline", "Monitors", "Collect")
    threads, wakers = report["timeline"]["threads"], report["timeline"]["wakers"]

    assert named(threads, "depositor")["lock_ns"] == pytest.approx(waits[0], rel=0.1)
    assert {
        row["waker_tid"] for row in wakers if row["name"] == "auditor" and row["count"] > 19
    } == {locks.pid}
    spinner = named(threads, "spinner")
    assert spinner["collection_ns"] > 0.5 * spinner["blocked_ns"] > 0


def switches_of(pid):
    status = Path(f"/proc/{pid}/task/{pid}/status").read_text()
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status)))


@pytest.mark.long
@pytest.mark.parametrize("is_starved", [False, True])
def test_in_a_flood_of_switches_nothing_is_lost_uncounted(programs, log, is_starved):
    core = min(os.sched_getaffinity(0))
    with Workload("taskset", "-c", core, *DEBIAN_MONO.command(programs, "Locks")) as locks:
        time.sleep(0.1)  # until it waits for a line
        with Recording(log, "-p", locks.pid, "--timeline") as recording:
            before = switches_of(locks.pid)
            if is_starved:
                with recording.suspended():
                    while switches_of(locks.pid) - before < 200_000:
                        locks.ask("Rally")
            locks.ask("Rally")
            time.sleep(0.1)
            switches = switches_of(locks.pid) - before
            recording.stop()
    report = report_of(log)

    (main,) = [row for row in report["timeline"]["threads"] if row["tid"] == locks.pid]
    assert switches - report["lost"] <= main["switches"] <= switches and switches > 10_000
    assert life_of(main) == pytest.approx(report["duration_ns"], rel=0.01)
    assert not is_starved or report["lost"] > 0


def test_windows_are_in_the_trace(programs, log):
    command = *DEBIAN_MONO.command(programs, "Replay"), "marker", 100, "clean"
    output_of(ALLOCBPF, "--window", "marker", "--timeline", "-o", log, "--", *command)

    events = json.loads(output_of(ALLOCBPF, "report", log, "-f", "trace"))["traceEvents"]
    assert sum(event.get("cat") == "window" for event in events) == 100
