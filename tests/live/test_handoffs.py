"""A window whose work may have gone on in another thread never passes a limit."""

import signal

import pytest
from harness import ALLOCBPF, Recording, Workload, run
from runtimes import DEBIAN_MONO, case

LIMIT = ("--max-alloc-bytes", "64K")  # a task is within it, and the work's 1 MB is not


@pytest.fixture(params=["events", pytest.param("marker", marks=pytest.mark.long), "mono-marker"])
def handoff(request, programs):
    """The option for its windows, and Handoff.cs without its last argument."""
    is_mono = request.param == "mono-marker"
    runtime = DEBIAN_MONO if is_mono else request.getfixturevalue("newest_dotnet")
    window = "Handoff-Jobs" if request.param == "events" else "marker"
    return ("--window", window), (*case(runtime, programs, "Handoff"), request.param)


def launch(handoff, log, way, *options, scope="thread"):
    window, command = handoff
    options = "--window-scope", scope, *LIMIT, *options
    return run(ALLOCBPF, "-o", log, *window, *options, "--", *command, way)


def attach(handoff, log, way, scope="thread"):
    window, command = (*handoff[0], "--window-scope", scope), handoff[1]
    with Workload(*command, way) as target:
        with Recording(log, "-p", target.pid, *window, *LIMIT) as recording:
            assert target.ask("go") == "done"
            recording.process.send_signal(signal.SIGINT)
            return recording.finish()


@pytest.mark.parametrize(
    "way, cause", [("await", "ended on another"), ("never-ends", "a window never ended")]
)
def test_a_window_must_end_on_its_own_thread(handoff, log, way, cause):
    result = launch(handoff, log, way)

    assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert run(ALLOCBPF, "report", log, *LIMIT).returncode == 1


@pytest.mark.parametrize(
    "way, cause", [("ends-elsewhere", "ended on another"), ("thread-exits", "a window never ended")]
)
def test_also_in_a_process_that_goes_on(handoff, log, way, cause):
    result = attach(handoff, log, way)

    assert result.returncode == 1 and cause in result.stderr, result.stderr


@pytest.mark.parametrize("way", ["task", "pool"])
def test_a_window_that_hands_work_off_and_waits_for_it(handoff, log, way):
    result = launch(handoff, log, way)

    assert result.returncode == 1 and "gone on in another thread" in result.stderr, result.stderr
    assert run(ALLOCBPF, "report", log, *LIMIT, "--type", "System.Byte[]").returncode == 1
    assert run(ALLOCBPF, "report", log, *LIMIT, "--ignore", "System.Threading.*").returncode == 0


@pytest.mark.long
def test_a_task_in_the_warm_up_casts_no_doubt(handoff, log):
    result = launch(handoff, log, "task-in-warm-up", "--warmup", 1)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("scope", ["thread", "async"])
def test_a_recording_may_begin_and_end_inside_a_window(handoff, log, scope):
    result = attach(handoff, log, "straddles", scope)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "way, scope, code",
    [
        ("await", "async", 3),
        ("pool", "async", 3),
        pytest.param("task", "async", 3, marks=pytest.mark.long),
        pytest.param("pool", "process", 3, marks=pytest.mark.long),
        ("never-ends", "async", 1),
    ],
)
def test_a_wider_scope_sees_the_work_or_does_not_pass(handoff, log, way, scope, code):
    result = launch(handoff, log, way, scope=scope)

    assert result.returncode == code, result.stderr


def test_an_end_in_work_that_the_window_never_reached(handoff, log):
    result = attach(handoff, log, "ends-elsewhere", "async")

    assert result.returncode == 1 and "ended" in result.stderr, result.stderr
