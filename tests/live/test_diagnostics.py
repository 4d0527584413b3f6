""".NET's diagnostics socket: finding it, what is in its way, and a runtime that does not answer."""

import ctypes
import json
import os
import shutil
import signal
import tempfile
import uuid
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    OPTIMISED,
    Child,
    Recording,
    Workload,
    output_of,
    report_of,
    run,
    status_of,
    wait_until,
)
from runtimes import case

EVENTS = ("--window", "Replay-Engine")
# Far more than it takes, and far less than the time for which a runtime may be silent.
ON_TIME_S = 30


def replay(dotnet, programs):
    return (*dotnet.command(programs, "Replay"), "number", 100, "dirty", "wait")


def stop(target):
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_of(target.pid, "State") == "T", "the stop")


def assert_finds_three_windows(target, pid, log):
    with Recording(log, "-p", pid, *EVENTS) as recording:
        assert target.ask("go") == "done"
        recording.stop()
    report = report_of(log)

    assert [row["id"] for row in report["windows"]["allocating"]] == ["1", "50", "100"]
    assert report["warnings"] == []


@pytest.mark.parametrize("length", [80, 90])
def test_a_name_that_is_cut_to_fit(dotnet, programs, log, monkeypatch, length):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        long = Path(f"{directory}/".ljust(length, "x"))
        long.mkdir()
        monkeypatch.setenv("TMPDIR", str(long))
        with Workload(*replay(dotnet, programs)) as target:
            assert [len(str(path)) for path in long.glob("dotnet-d*")] == [107]
            assert_finds_three_windows(target, target.pid, log)


def test_a_process_with_clocks_of_its_own(newest_dotnet, programs, log):
    unshare = "unshare --time --boottime 5000 --monotonic 7000 --fork --kill-child".split()
    with Workload(*unshare, *replay(newest_dotnet, programs)) as target:
        pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
        assert_finds_three_windows(target, pid.strip(), log)


@pytest.mark.parametrize(
    "variable",
    ["DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC"],
)
def test_the_variable_that_is_in_the_way_is_named(dotnet, programs, log, variable):
    environment = dict(os.environ, DOTNET_EnableDiagnostics_Debugger="0", **{variable: "0"})
    with Workload(*replay(dotnet, programs), env=environment) as target:
        result = run(ALLOCBPF, "-p", target.pid, *EVENTS, "-o", log)

    assert result.returncode == 1 and f"runs with {variable}=0.\n" in result.stderr


@pytest.mark.parametrize("suffix", ["", "_Profiler"])
def test_the_variable_that_keeps_the_agent_out_is_named(dotnet, programs, log, suffix):
    setting = f"DOTNET_EnableDiagnostics{suffix}=0"
    command = (*dotnet.command(programs, "Replay"), "number", 1, "clean")
    result = run(ALLOCBPF, "-o", log, "--calls", "*.Main", "--", "env", setting, *command)

    assert f"has no calls. Start it without {setting}." in result.stderr


def test_a_runtimeconfig_that_turns_events_off_is_named(dotnet, programs, log):
    program = shutil.copy(programs / "dotnet" / "Replay.dll", ".")
    config = json.loads((programs / "dotnet" / "Replay.runtimeconfig.json").read_text())
    switch = "System.Diagnostics.Tracing.EventSource.IsSupported"
    config["runtimeOptions"]["configProperties"] = {switch: False}
    Path("Replay.runtimeconfig.json").write_text(json.dumps(config))
    result = run(ALLOCBPF, "-o", log, *EVENTS, "--", dotnet.host, program, "number", 1, "clean")

    assert result.returncode == 1 and f"Replay.runtimeconfig.json sets {switch}" in result.stderr


def test_ids_that_are_floats_or_come_beside_an_array(dotnet, programs, log):
    run(ALLOCBPF, "-o", log, "--window", "Window-Ids", "--", *case(dotnet, programs, "WindowIds"))

    ids = [row["id"] for row in report_of(log)["windows"]["allocating"]]
    assert ids == ["0.1", "0.30000000000000004", "77", "A-1"]


def test_a_stopped_process_is_asked_nothing(newest_dotnet, programs, log):
    with Workload(*newest_dotnet.command(programs, "Heap")) as target:
        collections = target.ask("nothing")
        stop(target)
        result = run(ALLOCBPF, "-p", target.pid, *EVENTS, "-d", "2s", "-o", log, timeout=ON_TIME_S)
        target.process.send_signal(signal.SIGCONT)

        assert result.returncode == 1 and "it is stopped" in result.stderr
        assert target.ask("nothing") == collections


def test_doctor_tells_of_a_stopped_process(newest_dotnet, programs):
    with Workload(*newest_dotnet.command(programs, "Heap")) as target:
        stop(target)
        result = run(ALLOCBPF, "doctor", "-p", target.pid, timeout=ON_TIME_S)

    assert "it is stopped" in result.stdout


def test_a_process_that_stops_between_windows_cannot_pass(newest_dotnet, programs, log):
    with Workload(*replay(newest_dotnet, programs)) as target:
        with Recording(log, "-p", target.pid, *EVENTS, "--max-alloc-bytes", "1M") as recording:
            target.ask("go")
            stop(target)
            recording.process.send_signal(signal.SIGTERM)
            recording.process.wait(ON_TIME_S)
            result = recording.finish()
        target.process.send_signal(signal.SIGCONT)

        assert result.returncode == 1 and "cut short" in result.stderr
        assert target.finish().returncode == 0


def test_a_process_that_stops_once_it_is_asked(newest_dotnet, programs, log):
    with Workload(*case(newest_dotnet, programs, "BadDiagnostics")) as target:
        with Child(ALLOCBPF, "-p", target.pid, *EVENTS, "-o", log) as allocbpf:
            assert target.hear() == "asked"
            stop(target)
            allocbpf.process.wait(ON_TIME_S)
            result = allocbpf.finish()

    assert result.returncode == 1 and "did not turn on the events" in result.stderr, result.stderr


@pytest.mark.parametrize("server", ["0", "1"], ids=["workstation", "server"])
def test_no_session_ends_a_no_gc_region(dotnet, programs, log, monkeypatch, server):
    monkeypatch.setenv("DOTNET_gcServer", server)
    with Workload(*case(dotnet, programs, "NoGc")) as target:
        output_of(ALLOCBPF, "-p", target.pid, "--heap-shot", "-o", log)
        with Recording(log, "-p", target.pid, "--window", "No-Gc") as recording:
            recording.stop()

        assert (target.greeting, target.ask("go")) == ("ready", "finished")


def test_the_agent_answers_the_interface_that_the_runtime_expects():
    agent = ctypes.CDLL(str(OPTIMISED.with_name("agents") / "liballocbpf_coreclr.so"))
    table = ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))
    create_instance = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
    callback3 = uuid.UUID("4fd2ed52-7731-4b8d-9469-03d2cc3086c5").bytes_le
    factory, profiler = table(), table()

    assert agent.DllGetClassObject(None, callback3, ctypes.byref(factory)) == 0
    assert create_instance(factory[0][3])(factory, None, callback3, ctypes.byref(profiler)) == 0
    assert all(profiler[0][slot] for slot in range(83))


def test_a_signal_ends_the_wait_for_a_session(newest_dotnet, programs, log):
    with Workload(*case(newest_dotnet, programs, "BadDiagnostics"), "mute") as target:
        with Child(ALLOCBPF, "-p", target.pid, *EVENTS, "-o", log) as allocbpf:
            assert target.hear() == "asked"
            allocbpf.process.send_signal(signal.SIGTERM)
            result = allocbpf.finish()

    assert result.returncode == 1 and "told to stop" in result.stderr
