"""Whatever becomes of allocbpf, the target goes on and computes the right answer."""

import contextlib
import json
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from faults import assert_opens, moments, outcome
from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    counts_of,
    errors_of,
    output_of,
    patched_bytes,
    report_of,
    run,
    status_of,
    wait_until,
    words,
    worst,
)

ORDER = "cycle 150r 200"
KILLS = [3, pytest.param(12, marks=pytest.mark.long)]


@pytest.mark.parametrize("kills", KILLS)
@pytest.mark.parametrize("host", ["plain", "embedder or parent"])
@pytest.mark.long_on("Mono")
def test_killing_it_at_any_moment_lets_a_launch_finish(
    one_of_each, programs, tmp_path, monkeypatch, host, kills
):
    program = words(*one_of_each.command(programs, "Load"), *ORDER.split())
    if host != "plain" and one_of_each.kind == "Mono":
        program[:1] = [programs / "embedder", "libmonosgen-2.0.so.1"]
    elif host != "plain":
        monkeypatch.setenv("CHILD", " ".join(program))
        program = [*one_of_each.command(programs, "Load"), "spawn", "1r"]
    command = ["sh", "-c", '"$@"; echo $?', "-", *program]
    expected = outcome(output_of(*command).splitlines()[0])

    for number, delay in enumerate(moments(kills, 0.4 if host == "plain" else 0.9)):
        log = tmp_path / f"{number}.mlpd"
        with Child(ALLOCBPF, "-o", log, "--", *command) as allocbpf:
            # The log is made while the command is still held, before it has run at all.
            wait_until(log.exists, "the log", every_s=0.0005)
            time.sleep(delay * number / kills)
            allocbpf.process.kill()
            lines = allocbpf.finish().stdout.splitlines()

        assert outcome(lines[0]) == expected and "0" in lines[1:3]
        assert_opens(log)


def test_probes_are_there_while_it_records_and_gone_after(runtime, load, log):
    with Recording(log, "-p", load.pid) as recording:
        armed = patched_bytes(load.pid, runtime.binary)
        recording.stop()

    large = 2 if runtime.version == "8" else 1  # the jumps that lead to counting one
    expected = 3 + 3 + 1 + 4 + 2 if runtime.kind == "Mono" else 1 + large + 1 + 3 + 2
    assert armed == expected, "for small objects, large ones, a thread's end, GCs and unloading"
    assert patched_bytes(load.pid, runtime.binary) == 0


def test_a_stopped_allocbpf_does_not_keep_the_target_from_unloading_or_exiting(chains, log):
    with Recording(log, "-p", chains.pid) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        assert chains.ask("Domains") == "done"
        assert chains.finish().returncode == 0
        recording.process.send_signal(signal.SIGCONT)
        assert recording.finish().returncode == 0

    assert report_of(log)["complete"]


def test_a_stopped_target_does_not_hang_it(load, log):
    load.process.send_signal(signal.SIGSTOP)
    output_of(ALLOCBPF, "-p", load.pid, "-d", "100ms", "-o", log)
    load.process.send_signal(signal.SIGCONT)

    assert json.loads(load.ask("plain 1r"))["MakeSmall"] == 1000


@pytest.mark.long
def test_a_runtime_that_never_finishes_starting_does_not_hang_it(newest_dotnet, programs, tmp_path):
    environment = dict(os.environ, DOTNET_DiagnosticPorts=str(tmp_path / "nobody-listens"))
    with Child(*newest_dotnet.command(programs, "Load"), env=environment) as load:
        result = run(ALLOCBPF, "-p", load.pid)

    assert result.returncode == 1 and "has not finished starting" in result.stderr


@pytest.mark.parametrize("times", [5, pytest.param(100, marks=pytest.mark.long)])
def test_attaching_the_moment_that_the_pid_exists(dotnet, programs, log, times):
    for delay in moments(times, 0.06):
        # The delay moves the runtime's start across allocbpf's first look at it.
        with Child(
            "sh", "-c", f'sleep {delay}; exec "$@"', "-", *dotnet.command(programs, "Load")
        ) as load:
            with Recording(log, "-p", load.pid) as recording:
                load.hear()
                answer = json.loads(load.ask("plain 300r 300"))
                assert (load.finish().returncode, recording.finish().returncode) == (0, 0)

        assert answer["MakeSmall"] == 300000
        assert worst(errors_of(report_of(log), answer)) < 0.1


MODES = {
    "alloc": ["--alloc"],
    "exact": ["--exact"],
    "stat": ["-F", "499"],
    "costs": ["--gc", "--jit", "--exceptions"],
    "lifetime": ["--lifetime"],
    "heap": ["--gc-dumps", "-1", "--alloc", "--native"],
    "threads": ["--contention", "--timeline"],
    "pieces": ["--exact", "--lifetime", "--every", "200ms"],
}
LAUNCHED_MODES = {"calls": ["--calls", "Worker.Think"], "exact": ["--exact", "--lifetime"]}
ORDERS = "cycle 1r", "retain 3r", "collect 1r"
# With each of the ten modes on each kind of runtime, the long run has 200 kills.
TIMES = [1, pytest.param(10, marks=pytest.mark.long)]


def modes_with_few_in_ci(*few):
    return [pytest.param(mode, marks=[pytest.mark.long] * (mode not in few)) for mode in MODES]


def kill(allocbpf):
    allocbpf.process.kill()


def stop_for_a_while(allocbpf):
    allocbpf.process.send_signal(signal.SIGSTOP)
    time.sleep(0.4)
    allocbpf.process.send_signal(signal.SIGCONT)


def starve(allocbpf):
    """It gets only the time that a busy process leaves on one core."""
    cores = os.sched_getaffinity(0)

    def schedule(policy, allowed):
        for tid in map(int, os.listdir(f"/proc/{allocbpf.pid}/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, allowed)
                os.sched_setscheduler(tid, policy, os.sched_param(0))

    with Child("taskset", "-c", min(cores), "sh", "-c", "while :; do :; done"):
        schedule(os.SCHED_IDLE, {min(cores)})
        time.sleep(0.5)
        schedule(os.SCHED_OTHER, cores)


def work_through(load, delay, fault):
    """Keeps the target busy until the fault is over, and gives how many Small it has made."""
    timer, smalls = threading.Timer(delay, fault), 0
    timer.start()
    while timer.is_alive():
        cycle, retain, _ = (outcome(load.ask(order)) for order in ORDERS)
        assert (cycle["MakeSmall"], cycle["MakeText"], retain["MakeMedium"]) == (4096, 4096, 3000)
        smalls += cycle["MakeSmall"]
    return smalls


def own_files():
    return {path for path in Path().iterdir() if not path.name.startswith(("clr-", "dotnet-"))}


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("mode", modes_with_few_in_ci("alloc", "lifetime", "threads", "pieces"))
@pytest.mark.long_on(".NET")
def test_killing_it_in_any_mode_leaves_an_attached_target_as_it_was(
    one_of_each, programs, mode, times
):
    with Workload(*one_of_each.command(programs, "Load")) as load:
        for number, delay in enumerate(moments(times, 0.7, mode)):
            log = Path(f"{number}.mlpd")
            with Child(ALLOCBPF, "-p", load.pid, "-o", log, *MODES[mode]) as allocbpf:
                is_recording = number % 3 != 1 and "recording" in allocbpf.stderr.readline()
                work_through(load, delay, lambda: kill(allocbpf))
                assert allocbpf.finish().returncode == -signal.SIGKILL

            wait_until(lambda: patched_bytes(load.pid, one_of_each.binary) == 0, "probes to go")
            assert status_of(load.pid, "TracerPid") == "0"
            assert own_files() or not is_recording
            for path in own_files():
                assert path.suffix == ".mlpd"
                assert_opens(path)
                path.unlink()
        work_through(load, 0.05, lambda: None)
        assert load.finish().returncode == 0


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("mode", LAUNCHED_MODES)
@pytest.mark.long_on("Mono")
def test_killing_it_in_any_mode_lets_a_launch_go_on(one_of_each, programs, log, mode, times):
    command = ["sh", "-c", '"$@"; echo $?', "-", *one_of_each.command(programs, "Load")]
    for delay in moments(times, 0.5, mode):
        with Recording(log, *LAUNCHED_MODES[mode], "--", *command) as allocbpf:
            allocbpf.hear()
            work_through(allocbpf, delay, lambda: kill(allocbpf))
            work_through(allocbpf, 0.05, lambda: None)
            assert allocbpf.finish().stdout == "0\n"

        assert_opens(log)
        assert {path.name for path in own_files()} <= {log.name, f"{log.name}.old"}


@pytest.mark.parametrize("fault", [stop_for_a_while, starve])
@pytest.mark.parametrize("mode", modes_with_few_in_ci("exact"))
@pytest.mark.long_on("Mono")
def test_keeping_it_from_running_loses_nothing_in_silence(one_of_each, programs, mode, fault):
    (delay,) = moments(1, 0.3, mode + fault.__name__)
    with Workload(*one_of_each.command(programs, "Load")) as load:
        with Recording(Path("a.mlpd"), "-p", load.pid, *MODES[mode]) as recording:
            smalls = work_through(load, delay, lambda: fault(recording))
            recording.process.send_signal(signal.SIGINT)
            result = recording.finish()
        assert patched_bytes(load.pid, one_of_each.binary) == 0

    report = report_of(*sorted(own_files()))
    assert report["complete"] and (result.returncode == 0 or "partial" in result.stderr)
    if "--exact" in MODES[mode]:
        is_owned_up = report["lost"] or "missed some allocations" in str(report["warnings"])
        assert counts_of(report)["Known.Small"] == smalls or is_owned_up
