"""Windows and limits, on the replay of Replay.cs."""

import json
import os
import re
import shutil
import signal
import socket
import tempfile
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    ROOT,
    Child,
    Recording,
    Workload,
    output_of,
    report_of,
    run,
    wait_until,
)
from runtimes import DEBIAN_MONO, MARKER, line_for

SOURCE = "Replay-Engine"
EVENTS = ("--window", SOURCE)
MARKS = ("--window", "marker")
SIZES = [20_000, pytest.param(1_000_000, marks=pytest.mark.long)]


@pytest.fixture(autouse=True)
def short_tmpdir(in_own_directory, monkeypatch):
    """With a TMPDIR of over 93 bytes, the runtime makes no socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o1777)
        monkeypatch.setenv("TMPDIR", directory)
        yield Path(directory)


def check(log, *arguments, **options):
    """The result of --fail-on-alloc, and its report."""
    result = run(ALLOCBPF, "--fail-on-alloc", "-o", log, "-f", "json", *arguments, **options)
    return result, json.loads(result.stdout)


def replay(runtime, programs, *arguments):
    return ("--", *runtime.command(programs, "Replay"), *arguments)


def ids_of(report):
    return [row["id"] for row in report["windows"]["allocating"]]


def assert_three_orders(result, report, log, events, size):
    ids = ["1", str(events // 2), str(events)]
    assert result.returncode == 3, result.stderr
    assert (report["windows"]["count"], ids_of(report)) == (events, ids)
    assert (report["limits"]["status"], report["limits"]["reasons"]) == ("broken", [])
    (violation,) = [row for row in report["limits"]["violations"] if row["type"] == "Trading.Order"]
    assert violation["stack"] == ["Trading.Replay.Dirty", "Trading.Replay.Main"]
    assert (violation["count"], violation["bytes"], violation["window_ids"]) == (3, 3 * size, ids)
    listed_ids = events if events <= 10_000 else 0
    assert log.stat().st_size < 200_000 + 40 * listed_ids
    assert not re.search(rb"Noise|Trading\.Message", log.read_bytes()), "not even their names"


@pytest.mark.parametrize("events", SIZES)
@pytest.mark.every_runtime
def test_three_events_that_allocate_are_found(dotnet, programs, log, events):
    result, report = check(log, *EVENTS, *replay(dotnet, programs, "number", events, "dirty"))

    assert_three_orders(result, report, log, events, 24)
    assert report["alloc"]["count"] == 3
    again = run(ALLOCBPF, "report", log, "--fail-on-alloc", "-f", "json")
    assert (again.returncode, again.stdout) == (3, result.stdout)
    assert run(DEBIAN_MONO.tool("mprof-report"), log).stdout.count("in 3 objects") == 1


@pytest.mark.parametrize("events", SIZES)
def test_three_marked_events_that_allocate_are_found(runtime, programs, log, events):
    result, report = check(log, *MARKS, *replay(runtime, programs, "marker", events, "dirty"))

    assert_three_orders(result, report, log, events, runtime.least_object_bytes)


@pytest.mark.parametrize("marks", ["number", "marker"])
@pytest.mark.parametrize(
    "times, events", [(1, 20_000), pytest.param(20, 1_000_000, marks=pytest.mark.long)]
)
def test_a_clean_replay_passes_every_time_through_a_script(
    newest_dotnet, programs, log, marks, times, events
):
    script = line_for(newest_dotnet, programs, "Replay", marks, events, "clean") + " & wait"
    for _ in range(times):
        result, report = check(
            log, *(MARKS if marks == "marker" else EVENTS), "--", "sh", "-c", script
        )

        assert (result.returncode, report["limits"]["status"]) == (0, "passed"), result.stderr
        assert report["windows"] == {"count": events, "allocating": []}


def test_a_clean_marked_replay_passes(runtime, programs, log):
    result, report = check(log, *MARKS, *replay(runtime, programs, "marker", 1000, "clean"))

    assert (result.returncode, report["windows"]) == (0, {"count": 1000, "allocating": []})


def check_attached(log, target, pid, window):
    with Recording(log, "-p", pid, *window, "--fail-on-alloc", "-f", "json") as recording:
        assert target.ask("go") == "done"
        recording.process.send_signal(signal.SIGINT)
        result = recording.finish()
    return result, json.loads(result.stdout)


@pytest.mark.parametrize("marks", ["number", "marker"])
def test_a_running_process_is_checked(runtime, programs, log, marks):
    command = replay(runtime, programs, marks, 5000, "dirty", "wait")[1:]
    with Workload(*command) as target:
        if runtime.kind == "Mono" and marks == "number":
            result = run(ALLOCBPF, "-p", target.pid, *EVENTS)
            assert result.returncode == 1 and "--window marker" in result.stderr
            return
        window = MARKS if marks == "marker" else EVENTS
        result, report = check_attached(log, target, target.pid, window)
        assert target.finish().returncode == 0

    assert_three_orders(result, report, log, 5000, runtime.least_object_bytes)


@pytest.mark.parametrize("marks, window", [("number", EVENTS), ("marker", MARKS)])
def test_a_replay_at_full_speed_is_joined_and_left(newest_dotnet, programs, log, marks, window):
    with Workload(*replay(newest_dotnet, programs, marks, 10**12, "clean", "wait")[1:]) as target:
        target.tell("go")
        result, report = check(log, *window, "-p", target.pid, "-d", "500ms")

    assert (result.returncode, report["warnings"]) == (0, []), result.stderr
    assert report["windows"]["count"] > 1000


def test_a_process_in_a_container_is_checked(newest_dotnet, programs, log, short_tmpdir):
    line = line_for(newest_dotnet, programs, "Replay", "number", 5000, "dirty", "wait")
    script = f"mount -t tmpfs private {short_tmpdir} && exec {line}"
    with Workload(
        "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script
    ) as target:
        pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
        result, report = check_attached(log, target, pid, EVENTS)

    assert_three_orders(result, report, log, 5000, 24)


@pytest.mark.parametrize(
    "marks, source, ids",
    [
        ("text", SOURCE, [rf"№ {n}\x0a😀" for n in (1, 5, 10)]),
        ("guid", SOURCE, [f"0000000{n}-0002-0003-0405-060708090a0b" for n in "15a"]),
        ("named", f" {SOURCE}: enter, LEAVE\r", ["-1", "-5", "-10"]),
    ],
)
def test_ids_of_other_types_and_events_of_other_names(
    newest_dotnet, programs, log, marks, source, ids
):
    _, report = check(log, "--window", source, *replay(newest_dotnet, programs, marks, 10, "dirty"))

    assert (report["windows"]["count"], ids_of(report), report["alloc"]["count"]) == (10, ids, 3)


@pytest.mark.parametrize("marks, window", [("number", EVENTS), ("marker", MARKS)])
def test_an_object_belongs_to_the_innermost_window(newest_dotnet, programs, log, marks, window):
    _, report = check(log, *window, *replay(newest_dotnet, programs, marks, 2, "nested"))

    counts = [(row["id"], row["count"]) for row in report["windows"]["allocating"]]
    assert counts == [("1", 2), ("1001", 1), ("2", 2), ("1002", 1)]


def test_warm_up_patterns_and_limits_on_a_log(newest_dotnet, programs, log):
    """The first 20 of 100 windows make an Order, and the fifth an Audit too, by way of Log."""
    result, _ = check(
        log, *EVENTS, "--warmup", 20, *replay(newest_dotnet, programs, "number", 100, "cold")
    )

    def status(*options):
        return run(ALLOCBPF, "report", log, *options).returncode

    assert result.returncode == 0 and len(ids_of(report_of(log))) == 20
    assert [status("--fail-on-alloc", "--warmup", n) for n in (19, 99, 100, "1h")] == [3, 0, 1, 1]
    assert [status("--max-alloc-objects", n) for n in (20, 21)] == [3, 0]
    assert [status("--max-alloc-bytes", n) for n in (503, 504, "1k")] == [3, 0, 0]
    assert status("--fail-on-alloc", "--ignore", "Trading.Order") == 3
    patterns = ("--ignore", "trading.order", "--ignore", "*.Log", "--ignore", "Order")
    report = report_of(log, "--fail-on-alloc", *patterns)
    assert [(row["count"], row["bytes"]) for row in report["ignored"]] == [
        (20, 480),
        (1, 24),
        (0, 0),
    ]
    assert (report["alloc"]["count"], ids_of(report)) == (0, [])


@pytest.mark.parametrize(
    "source, handler, environment, reason",
    [
        ("replay-engine", "clean", {}, "no window was seen"),
        ("marker", "clean", {}, "never loaded liballocbpf_marker.so"),
        (SOURCE, "clean", {"DOTNET_EnableDiagnostics": "0"}, "DOTNET_EnableDiagnostics=0"),
    ],
)
def test_it_never_passes_on_nothing(
    newest_dotnet, programs, log, source, handler, environment, reason
):
    command = replay(newest_dotnet, programs, "number", 100, handler)
    result, report = check(log, "--window", source, *command, env=dict(os.environ, **environment))

    assert (result.returncode, report["limits"]["status"]) == (1, "unchecked")
    assert reason in result.stderr
    assert run(ALLOCBPF, "report", log, "--fail-on-alloc").returncode == 1


def test_one_process_that_cannot_be_armed_keeps_the_rest_from_passing(newest_dotnet, programs, log):
    line = line_for(newest_dotnet, programs, "Replay", "number", 100, "clean")
    script = f"{line}; DOTNET_EnableDiagnostics=0 {line}"
    result, report = check(log, *EVENTS, "--", "sh", "-c", script)

    assert (result.returncode, report["windows"]["count"]) == (1, 100)
    assert "could not be recorded" in run(ALLOCBPF, "report", log, "--fail-on-alloc").stderr


@pytest.mark.parametrize(
    "scope, cause", [("thread", "more than 64 windows open"), ("async", "a window never ended")]
)
def test_windows_that_never_end_are_refused(programs, log, scope, cause):
    command = replay(DEBIAN_MONO, programs, "marker", 1000, "unclosed")
    result, _ = check(log, *MARKS, "--window-scope", scope, "--ignore", "*", *command)

    assert result.returncode == 1 and cause in result.stderr


def test_a_killed_target_cannot_pass(newest_dotnet, programs, log):
    with Workload(*replay(newest_dotnet, programs, "number", 100, "clean", "wait")[1:]) as target:
        with Recording(log, "-p", target.pid, *EVENTS, "--fail-on-alloc") as recording:
            target.ask("go")
            wait_until(lambda: report_of(log)["windows"]["count"] == 100, "the windows")
            target.process.kill()
            result = recording.finish()

    assert result.returncode == 1 and "stream of events was cut short" in result.stderr


def test_a_sampled_or_cut_log_cannot_pass_and_a_failed_command_comes_first(programs, log):
    line = line_for(DEBIAN_MONO, programs, "Stacks", "Plain")
    output_of(ALLOCBPF, "-o", log, "--", *line.split())
    sampled = run(ALLOCBPF, "report", log, "--max-alloc-bytes", "1G")
    result, report = check(log, "--", "sh", "-c", f"{line}; exit 9")
    log.write_bytes(log.read_bytes()[:-1])
    cut = run(ALLOCBPF, "report", log, "--max-alloc-bytes", "1G")

    assert sampled.returncode == 1 and "are sampled" in sampled.stderr
    assert (result.returncode, report["limits"]["status"]) == (4, "broken")
    assert cut.returncode == 1 and "cut short" in cut.stderr
    assert run(ALLOCBPF, "report", log, "--fail-on-alloc").returncode == 3


def test_a_socket_that_is_not_the_targets_is_refused(newest_dotnet, programs, short_tmpdir):
    with Workload(*replay(newest_dotnet, programs, "number", 1, "clean", "wait")[1:]) as target:
        (path,) = short_tmpdir.glob("dotnet-diagnostic-*")
        path.unlink()
        with socket.socket(socket.AF_UNIX) as other:
            other.bind(str(path))
            other.listen()
            result = run(ALLOCBPF, "-p", target.pid, *EVENTS)

    assert result.returncode == 1 and "another process listens there" in result.stderr


@pytest.mark.parametrize("marks, window", [("number", EVENTS), ("marker", MARKS)])
@pytest.mark.parametrize("kills", [2, pytest.param(40, marks=pytest.mark.long)])
def test_killing_it_at_any_moment_leaves_nobody_waiting(
    newest_dotnet, programs, tmp_path, marks, window, kills
):
    line = line_for(newest_dotnet, programs, "Replay", marks, 100_000, "clean")
    for number in range(kills):
        log = tmp_path / f"{number}.mlpd"
        with Child(
            ALLOCBPF, *window, "-o", log, "--", "sh", "-c", f"{line} && {line}; echo $?"
        ) as allocbpf:
            wait_until(log.exists, "the log", every_s=0.0005)
            time.sleep(0.8 * number / kills)
            allocbpf.process.kill()

            assert allocbpf.finish().stdout == "0\n"


@pytest.mark.long
def test_the_example_in_the_docs(newest_dotnet, monkeypatch):
    """Runs the page's commands, and holds it to the output that it shows."""
    page = (ROOT / "docs" / "ci.md").read_text()
    build, failing, passing, marked = re.findall(r"```sh\n(.*?)```", page, re.S)[:4]
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        shutil.copytree(ROOT / "examples", home / "examples")
        shutil.copytree(ROOT / "user" / "agent", home / "user" / "agent")
        (home / "build").mkdir()
        for path in ALLOCBPF, MARKER:
            shutil.copy(path, home / "build")
        (home / "nuget.config").write_text(
            "<configuration><packageSources><clear /></packageSources></configuration>"
        )
        monkeypatch.setenv("DOTNET_CLI_HOME", directory)
        monkeypatch.setenv("PATH", f"{newest_dotnet.root}:{os.environ['PATH']}")

        def shell(script):
            return run("sh", "-ec", f'sudo() {{ "$@"; }}\n{script}', cwd=home)

        built = shell(build)
        results = [shell(script) for script in (failing, passing, marked)]

    assert built.returncode == 0, built.stdout
    assert [result.returncode for result in results] == [3, 0, 0], results
    (shown,) = re.findall(r"```\n(Limit broken.*?)```", page, re.S)
    assert results[0].stdout.endswith(shown)
