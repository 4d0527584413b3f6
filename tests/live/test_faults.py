"""What the target and the machine may do to a recording. test_harm.py has allocbpf's own fate."""

import json
import os
import signal
from pathlib import Path

import pytest
from faults import assert_opens, outcome
from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    counts_of,
    in_pid_namespace,
    patched_bytes,
    report_of,
    run,
    wait_until,
)
from runtimes import DEBIAN_MONO, line_for

EVERY_MODE = "--gc --jit --exceptions --lifetime --contention --timeline --stat".split()
MODES = pytest.mark.parametrize("modes", [["--exact"], EVERY_MODE], ids=["exact", "every"])


@pytest.fixture
def target(one_of_each, programs):
    with Workload(*one_of_each.command(programs, "Load")) as workload:
        yield workload


@MODES
def test_a_target_that_is_killed_in_the_middle_of_its_work(target, log, modes):
    with Recording(log, "-p", target.pid, *modes) as recording:
        target.tell("retain 60")
        wait_until(lambda: report_of(log)["gc"], "a collection")
        target.process.kill()
        assert recording.finish().returncode == 0

    assert_opens(log)
    assert report_of(log)["complete"] and counts_of(report_of(log))["Known.Medium"] > 1000


@pytest.mark.parametrize(
    "modes", [["--exact"], pytest.param(EVERY_MODE, marks=pytest.mark.long)], ids=["exact", "every"]
)
def test_a_target_that_calls_exec(target, log, modes):
    with Recording(log, "-p", target.pid, *modes) as recording:
        target.ask("plain 20r 300")
        wait_until(lambda: "Known.Small" in counts_of(report_of(log)), "its types to be read")
        assert target.ask("exec 1r") == "replaced"
        assert recording.finish().returncode == 0
    assert target.ask("still here") == "still here"

    report = report_of(log)
    assert report["complete"]
    assert counts_of(report)["Known.Small"] == pytest.approx(20000, rel=0.1)


def test_types_that_an_exec_took_along_are_owned_up_to(any_load, log):
    any_load.ask("plain 1r")  # its first order allocates more than it counts
    with Recording(log, "-p", any_load.pid) as recording:
        with recording.suspended():
            any_load.ask("plain 5r")
            assert any_load.ask("exec 1r") == "replaced"
        warnings = recording.finish().stderr

    assert "ended before its newest types could be read" in warnings and "laid out" not in warnings
    first = report_of(log)["alloc"]["types"][0]
    assert first["name"] == "[unknown]" and first["bytes"] == pytest.approx(5000 * 88, rel=0.1)


def test_a_fork_that_runs_into_the_probes_is_neither_harmed_nor_counted(any_load, log):
    with Recording(log, "-p", any_load.pid, "--exact") as recording:
        assert [outcome(any_load.ask("fork 1r"))["MakeSmall"] for _ in range(3)] == [1000] * 3
        recording.stop()

    assert counts_of(report_of(log))["Known.Small"] == 3000


def test_nor_is_a_child_on_the_same_runtime(one_of_each, programs, log, monkeypatch):
    monkeypatch.setenv("CHILD", line_for(one_of_each, programs, "Load", "plain", "7r"))
    with Workload(*one_of_each.command(programs, "Load")) as load:
        with Recording(log, "-p", load.pid, "--exact") as recording:
            assert outcome(load.ask("spawn 1r"))["MakeSmall"] == 7000
            load.hear()
            load.ask("plain 1r")
            recording.stop()

    assert counts_of(report_of(log))["Known.Small"] == 1000


@pytest.mark.long
@MODES
def test_a_target_that_starts_2000_threads(one_of_each, target, log, modes):
    with Recording(log, "-p", target.pid, *modes) as recording:
        assert outcome(target.ask("crowd 2000r"))["MakeBig"] == 2000
        recording.stop()

    report = report_of(log)
    assert report["complete"] and patched_bytes(target.pid, one_of_each.binary) == 0
    if modes == ["--exact"]:
        assert (counts_of(report)["Known.Big"], report["lost"]) == (2000, 0)
    else:
        assert len(report["timeline"]["threads"]) > 2000


@pytest.mark.parametrize("mode", ["--alloc", "--exact"])
@pytest.mark.long_on(".NET")
def test_a_pid_that_is_used_again_is_not_recorded(one_of_each, programs, log, mode):
    result = in_pid_namespace(
        f"""mkfifo orders
        {line_for(one_of_each, programs, "Load")} 0<>orders > ready & first=$!
        until [ -s ready ]; do sleep 0.05; done
        {ALLOCBPF} -p $first {mode} -o {log} > /dev/null 2> said & allocbpf=$!
        until [ -s said ]; do sleep 0.05; done
        kill -STOP $allocbpf; kill -KILL $first; wait $first
        echo $((first - 1)) > /proc/sys/kernel/ns_last_pid
        {line_for(one_of_each, programs, "Load", "plain", 1)} & second=$!
        sleep 0.4; kill -CONT $allocbpf
        wait $allocbpf && wait $second && [ $first = $second ]
        """
    )

    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["MakeSmall"] > 0
    assert report_of(log)["complete"] and "Known.Small" not in counts_of(report_of(log))


@pytest.mark.long_on("Mono")
def test_of_two_allocbpf_one_is_killed_and_the_other_counts_on(target, log):
    with Recording(log, "-p", target.pid, "--exact") as survivor:
        with Recording(Path("other.mlpd"), "-p", target.pid, "--exact", "--lifetime"):
            target.ask("plain 5r")
        target.ask("plain 5r")
        survivor.stop()

    assert counts_of(report_of(log))["Known.Small"] == 10000
    assert_opens(Path("other.mlpd"))


@pytest.mark.long_on("Mono")
def test_a_disk_that_fills_up(target, small_disk):
    log = small_disk / "a.mlpd"
    with Recording(log, "-p", target.pid, "--exact", "-f", "json") as recording:
        target.ask("plain 1r")
        wait_until(lambda: "Known.Small" in counts_of(report_of(log)), "a flush")
        assert outcome(target.ask("plain 30r"))["MakeSmall"] == 30000
        recording.process.send_signal(signal.SIGINT)
        result = recording.finish()

    assert result.returncode == 1 and "No space left" in result.stderr
    assert counts_of(json.loads(result.stdout))["Known.Small"] == 31000
    assert not report_of(log)["complete"] and counts_of(report_of(log))["Known.Small"] >= 1000
    assert list(small_disk.iterdir()) == [log]


def test_a_disk_that_is_full_already(any_load, small_disk):
    run("dd", "if=/dev/zero", f"of={small_disk}/filler")
    result = run(ALLOCBPF, "-p", any_load.pid, "-d", "0.2", "-o", small_disk / "a.mlpd")

    assert result.returncode == 1 and "No space left" in result.stderr
    assert "allocbpf: recording" not in result.stderr
    assert patched_bytes(any_load.pid, DEBIAN_MONO.binary) == 0


@pytest.mark.long_on("Mono")
def test_standard_streams_that_are_closed(any_load, log):
    with Recording(log, "-p", any_load.pid, "--exact") as recording:
        recording.stdout.close()
        recording.stderr.close()
        any_load.ask("plain 2r")
        recording.process.send_signal(signal.SIGINT)
        assert recording.process.wait() == 0

    assert report_of(log)["complete"] and counts_of(report_of(log))["Known.Small"] == 2000


@pytest.mark.long_on("Mono")
def test_a_log_in_a_pipe_whose_reader_leaves(any_load, log):
    os.mkfifo(log)
    with Child("sh", "-c", f"exec cat {log} > /dev/null") as reader:
        with Recording(log, "-p", any_load.pid, "--exact", "-f", "json") as recording:
            reader.process.kill()
            reader.finish()
            any_load.ask("plain 2r")
            recording.process.send_signal(signal.SIGINT)
            result = recording.finish()

    assert result.returncode == 1 and "Broken pipe" in result.stderr
    assert counts_of(json.loads(result.stdout))["Known.Small"] == 2000


@pytest.mark.long_on("Mono")
def test_a_full_ring_counts_the_samples_that_it_loses(target, log):
    with Recording(log, "-p", target.pid, "-F", 999, "--ring-size", "1M") as recording:
        with recording.suspended():
            target.ask("plain 1 1000")
        said = recording.stop().stderr

    report = report_of(log)
    assert report["lost"] > 100 and "lost" in said
    assert report["lost"] + report["cpu"]["samples"] < 1.2 * 999 * report["duration_ns"] / 1e9


@pytest.mark.long
def test_a_full_map_behind_a_full_ring_counts_what_it_loses(one_of_each, programs, log):
    """The map has room for 4,096 pairs of a thread and a type, and the crowd makes 6,000."""
    command = one_of_each.command(programs, "Load")
    with Recording(log, "--exact", "--ring-size", "1M", "--", *command) as recording:
        recording.hear()
        with recording.suspended():
            recording.ask("plain 20r")
            assert outcome(recording.ask("crowd 2000r"))["MakeBig"] == 2000
        recording.finish()

    report = report_of(log)
    assert counts_of(report).get("Known.Big", 0) < 2000 and report["lost"] >= 6000
    assert run(ALLOCBPF, "report", log, "--max-alloc-objects", 10**9).returncode == 1
