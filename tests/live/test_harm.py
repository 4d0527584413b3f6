"""Whatever becomes of allocbpf, the target goes on and computes the right answer."""

import json
import os
import random
import signal
import time

import pytest
from harness import (
    ALLOCBPF,
    Child,
    Recording,
    errors_of,
    output_of,
    patched_bytes,
    report_of,
    run,
    wait_until,
    words,
    worst,
)
from runtimes import DEBIAN_MONO

ORDER = "cycle 150r 200"
KILLS = [4, pytest.param(60, marks=pytest.mark.long)]


def outcome(line):
    """What does not depend on when collections happen."""
    return {key: n for key, n in json.loads(line).items() if key.startswith(("Make", "sum"))}


def moments(count, latest_s):
    """Seeded, and spread over the whole span."""
    chance = random.Random(count)
    return [(i + chance.random()) / count * latest_s for i in range(count)]


def assert_opens(log):
    """A log is promised from the `recording` line on. Before that, it may not be there yet."""
    if log.exists() and log.stat().st_size:
        assert "alloc" in report_of(log)
        output_of(DEBIAN_MONO.tool("mprof-report"), log)


@pytest.mark.parametrize("kills", KILLS)
def test_killing_it_at_any_moment_leaves_an_attached_target_as_it_was(
    runtime, load, tmp_path, kills
):
    expected = outcome(load.ask(ORDER))
    for number, delay in enumerate(moments(kills, 1.3)):
        log = tmp_path / f"{number}.mlpd"
        with Child(ALLOCBPF, "-p", load.pid, "-o", log) as allocbpf:
            time.sleep(max(delay - 0.05, 0))
            load.tell(ORDER)
            time.sleep(min(delay, 0.05))
            allocbpf.process.kill()
            said = allocbpf.finish().stderr

        assert outcome(load.hear()) == expected
        assert log.exists() or "recording" not in said
        assert_opens(log)
        wait_until(lambda: patched_bytes(load.pid, runtime.binary) == 0, "probes to go")


@pytest.mark.parametrize("kills", KILLS)
@pytest.mark.parametrize("host", ["plain", "embedder or parent"])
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

    expected = 3 + 3 + 4 + 2 if runtime.kind == "Mono" else 1 + 2 + 3 + 2
    assert armed == expected, "for small objects, large ones, collections and unloading"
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
