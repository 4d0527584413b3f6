"""Whatever becomes of allocbpf, the target goes on and computes the right answer."""

import json
import random
import signal
import time

import pytest
from harness import (
    ALLOCBPF,
    DEBIAN_MONO,
    Child,
    Recording,
    output_of,
    patched_bytes,
    report_of,
    wait_until,
)

ORDER = "cycle 150r 200"
KILLS = [8, pytest.param(60, marks=pytest.mark.long)]


def outcome(line):
    """What does not depend on when collections happen."""
    return {key: n for key, n in json.loads(line).items() if key not in ("young", "old", "bytes")}


def moments(count, latest_s):
    """Seeded, and spread over the whole span."""
    chance = random.Random(count)
    return [(i + chance.random()) / count * latest_s for i in range(count)]


def assert_opens(log):
    """A log is promised from the `recording` line on. Before that, it may not be there yet."""
    if log.exists() and log.stat().st_size:
        assert report_of(log)["complete"] is False
        output_of(DEBIAN_MONO.tool("mprof-report"), log)


@pytest.mark.parametrize("kills", KILLS)
def test_killing_it_at_any_moment_leaves_an_attached_target_as_it_was(mono, load, tmp_path, kills):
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
        wait_until(lambda: patched_bytes(load.pid, mono.tool("mono")) == 0, "probes to go")


@pytest.mark.parametrize("kills", KILLS)
@pytest.mark.parametrize("host", ["mono", "embedder"])
def test_killing_it_at_any_moment_lets_a_launch_finish(programs, tmp_path, host, kills):
    runtime = [DEBIAN_MONO.tool("mono")]
    if host == "embedder":
        runtime = [programs / "embedder", "libmonosgen-2.0.so.1"]
    command = ["sh", "-c", '"$@"; echo $?', "-", *runtime, programs / "Load.exe", *ORDER.split()]
    expected = outcome(output_of(*command).splitlines()[0])

    for number, delay in enumerate(moments(kills, 0.4)):
        log = tmp_path / f"{number}.mlpd"
        with Child(ALLOCBPF, "-o", log, "--", *command) as allocbpf:
            # The log is made while the command is still held, before it has run at all.
            wait_until(log.exists, "the log", every_s=0.0005)
            time.sleep(delay * number / kills)
            allocbpf.process.kill()
            answer, code = allocbpf.finish().stdout.splitlines()[:2]

        assert (outcome(answer), code) == (expected, "0")
        assert_opens(log)


def test_probes_are_there_while_it_records_and_gone_after(mono, load, log):
    with Recording(log, "-p", load.pid) as recording:
        armed = patched_bytes(load.pid, mono.tool("mono"))
        recording.stop()

    assert armed == 3 + 3 + 4 + 1, "for small objects, large ones, collections and unloading"
    assert patched_bytes(load.pid, mono.tool("mono")) == 0


def test_a_stopped_allocbpf_does_not_keep_the_target_from_unloading_or_exiting(chains, log):
    with Recording(log, "-p", chains.pid) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        assert chains.ask("Domains") == "done"
        assert chains.finish().returncode == 0
        recording.process.send_signal(signal.SIGCONT)
        assert recording.finish().returncode == 0

    assert report_of(log)["complete"]


def test_a_stopped_target_does_not_hang_it(any_load, log):
    any_load.process.send_signal(signal.SIGSTOP)
    output_of(ALLOCBPF, "-p", any_load.pid, "-d", "100ms", "-o", log)
    any_load.process.send_signal(signal.SIGCONT)

    assert json.loads(any_load.ask("plain 1r"))["MakeSmall"] == 1000
