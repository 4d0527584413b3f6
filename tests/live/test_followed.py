"""Windows that follow their work across awaits, on Followed.cs."""

import json
import signal

import pytest
from harness import ALLOCBPF, Recording, Workload, report_of, run
from runtimes import case

FIFTY = {f"job {n}": 10 * n for n in range(1, 51)}
SOURCES = {"events": "Followed-Jobs", "marker": "marker"}
LIMIT = ("--max-window-bytes", "1M")


def launch(runtime, programs, log, marks, way, *options):
    window = ("--window", SOURCES[marks], *LIMIT, *options)
    command = (*case(runtime, programs, "Followed"), marks, way)
    return run(ALLOCBPF, "-o", log, *window, "--", *command)


def tokens_in(log):
    rows = report_of(log, "--type", "Token")["windows"]["allocating"]
    return {row["id"]: row["count"] for row in rows}


@pytest.mark.parametrize("marks", SOURCES)
@pytest.mark.every_runtime
def test_fifty_at_once_are_each_exact(dotnet, programs, log, marks):
    result = launch(dotnet, programs, log, marks, "timers")

    assert (result.returncode, tokens_in(log)) == (0, FIFTY), result.stderr
    types = " ".join(row["name"] for row in report_of(log)["alloc"]["types"])
    # What the marks make, and what an await would with the runtime's task events on.
    assert "Activity" not in types and "ContinuationWrapper" not in types


def test_mono_follows_all_but_a_timer_and_then_passes_no_limit(mono, programs, log):
    result = launch(mono, programs, log, "marker", "awaits")
    assert (result.returncode, tokens_in(log)) == (0, FIFTY), result.stderr

    result = launch(mono, programs, log, "marker", "timers")
    assert result.returncode == 1 and "a System.Threading.Timer" in result.stderr


@pytest.mark.parametrize("marks", SOURCES)
def test_in_a_running_process(runtime, programs, log, marks):
    marks = "marker" if runtime.kind == "Mono" else marks
    with Workload(*case(runtime, programs, "Followed"), marks, "awaits", "wait") as target:
        with Recording(log, "-p", target.pid, "--window", SOURCES[marks], *LIMIT) as recording:
            assert target.ask("go") == "done"
            recording.process.send_signal(signal.SIGINT)
            result = recording.finish()

    assert (result.returncode, tokens_in(log)) == (0, FIFTY), result.stderr


@pytest.mark.parametrize("way", ["some-locals", "many-locals"])
@pytest.mark.long
def test_among_other_async_locals(dotnet, programs, log, way):
    result = launch(dotnet, programs, log, "events", way)

    assert (result.returncode, tokens_in(log)) == (0, FIFTY), result.stderr


@pytest.mark.parametrize("marks, way", [("marker", "nested"), ("events", "recursive")])
def test_an_inner_window_takes_its_own_work_and_gives_back_the_rest(
    dotnet, programs, log, marks, way
):
    result = launch(dotnet, programs, log, marks, way)

    assert result.returncode == 0, result.stderr
    assert tokens_in(log) == {"outer": 400, "inner 1": 1, "inner 2": 2}


def test_an_event_that_is_not_recursive_cannot_pass_inside_itself(newest_dotnet, programs, log):
    result = launch(newest_dotnet, programs, log, "events", "nested")

    assert result.returncode == 1 and "EventActivityOptions.Recursive" in result.stderr


@pytest.mark.parametrize("marks", SOURCES)
def test_work_that_outlives_its_window_is_still_its_own(newest_dotnet, programs, log, marks):
    result = launch(newest_dotnet, programs, log, marks, "forgets")

    assert (result.returncode, tokens_in(log)) == (0, {"forgets": 5}), result.stderr


@pytest.mark.parametrize("marks", SOURCES)
@pytest.mark.long
def test_over_the_process_windows_at_once_are_not_told_apart(newest_dotnet, programs, log, marks):
    result = launch(newest_dotnet, programs, log, marks, "nested", "--window-scope", "process")
    assert sum(tokens_in(log).values()) == 403

    result = launch(newest_dotnet, programs, log, marks, "awaits", "--window-scope", "process")
    assert result.returncode == 1 and "cannot be told apart" in result.stderr, result.stderr
    assert run(ALLOCBPF, "report", log, "--max-alloc-bytes", "1G").returncode == 0


@pytest.mark.parametrize("mode", ["--async", "--timeline"])
@pytest.mark.long
def test_beside_other_modes(newest_dotnet, programs, log, mode):
    result = launch(newest_dotnet, programs, log, "events", "timers", mode, "-f", "json")

    assert (json.loads(result.stdout)["limits"]["status"], tokens_in(log)) == ("passed", FIFTY)
