"""Threads that wait for allocbpf in a probe. They spin, so a wait shows as the target's CPU time,
which a busy machine does not add to. The bounds are well below one time-out for each hold."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from harness import ALLOCBPF, Recording, Workload, counts_of, output_of, report_of, run, stacks_of
from runtimes import DEBIAN_MONO, DOTNETS, case, line_for, title

PLUGINS, TIME_OUT_MS = 50, 100


@contextlib.contextmanager
def stuck(recording):
    """It is not stopped, but waits to write a message that nobody reads."""
    with open(f"/proc/{recording.pid}/fd/2", "wb", 0) as pipe:
        os.set_blocking(pipe.fileno(), False)
        while pipe.write(b"\n"):
            pass
    recording.process.send_signal(signal.SIGUSR1)
    yield


@pytest.mark.parametrize(
    "fault",
    [Recording.suspended, pytest.param(stuck, marks=pytest.mark.long)],
    ids=["stopped", "stuck"],
)
@pytest.mark.long_on("Mono")
def test_a_hold_is_not_tried_again_after_a_time_out(one_of_each, programs, log, fault):
    with Workload(*case(one_of_each, programs, "Plugins")) as plugins:
        with Recording(log, "-p", plugins.pid) as recording:
            with fault(recording):
                spent_ms = int(plugins.ask("unload"))
            said = recording.stop().stderr

    assert spent_ms < PLUGINS * TIME_OUT_MS / 4
    assert "unloaded code or shut down while allocbpf was stopped or starved" in said


@pytest.mark.parametrize(
    "runtime",
    [DOTNETS[-1], pytest.param(DEBIAN_MONO, marks=pytest.mark.long)],
    ids=title,
    indirect=True,
)
def test_holds_that_are_answered_leave_no_gap(runtime, programs, log):
    with Workload(*case(runtime, programs, "Plugins")) as plugins:
        with Recording(log, "-p", plugins.pid, "--max-alloc-bytes", "1G") as recording:
            plugins.ask("unload")
            recording.stop()

    assert report_of(log)["warnings"] == []


def test_a_fork_on_the_only_core_lets_allocbpf_run(one_of_each, programs, log):
    core, children = {min(os.sched_getaffinity(0))}, 20
    command = [*case(one_of_each, programs, "Children"), children, "/bin/true"]
    with Recording(log, "--", *command, preexec_fn=lambda: os.sched_setaffinity(0, core)) as launch:
        launch.hear()
        assert int(launch.ask("start")) < children * TIME_OUT_MS / 2
        result = launch.finish()

    assert result.returncode == 0 and "starved" not in result.stderr


def test_a_child_that_came_and_went_unseen_fails_a_limit(one_of_each, programs, log):
    child = [*one_of_each.command(programs, "Load"), "plain", "1r"]
    command = [*case(one_of_each, programs, "Children"), 1, *child]
    with Recording(log, "--max-alloc-bytes", "1G", "--", *command) as launch:
        launch.hear()
        with launch.suspended():
            assert "MakeSmall" in launch.ask("start")
            launch.hear()
        result = launch.finish()

    assert result.returncode == 1 and "may be missing from the recording" in result.stderr


@pytest.mark.parametrize("objects", [100, pytest.param(3000, marks=pytest.mark.long)])
@pytest.mark.long_on("Mono")
def test_2000_threads_that_allocate_at_once_lose_nothing(one_of_each, programs, log, objects):
    command = [*case(one_of_each, programs, "Stampede"), 2000, objects]
    output_of(ALLOCBPF, "--max-alloc-bytes", "1G", "--ring-size", "2M", "-o", log, "--", *command)

    stacks = stacks_of(log, "--metric", "objects", "--type", "Hoof")
    assert sum(n for frames, n in stacks.items() if frames[-2] == "Stampede.Run") == 2000 * objects
    assert (report_of(log)["lost"], report_of(log)["warnings"]) == (0, [])


@pytest.mark.long
@pytest.mark.parametrize("count", [8, pytest.param(40, marks=pytest.mark.long)])
def test_processes_that_start_at_once_lose_nothing(one_of_each, programs, log, count):
    script = f"{line_for(one_of_each, programs, 'Load', 'plain', '5r')} &\n" * count + "wait"
    Path("start.sh").write_text(script)
    result = run(ALLOCBPF, "--max-alloc-bytes", "1G", "-o", log, "--", "sh", "start.sh")

    report = report_of(log)
    assert (result.returncode, report["lost"], report["warnings"]) == (0, 0, [])
    assert (len(report["processes"]), counts_of(report)["Known.Small"]) == (count, count * 5000)
