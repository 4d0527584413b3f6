"""Picking a running target, and every way for a recording to end."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    errors_of,
    in_pid_namespace,
    output_of,
    report_of,
    stacks_of,
    wait_until,
    worst,
)
from runtimes import DEBIAN_MONO, publish

MONO = DEBIAN_MONO.tool("mono")
PLAIN = ("Shop.Chains.Main", "Shop.Chains.Plain", "Shop.Chains.Inner", "Shop.Chains.Allocate")


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.long_on("Mono")
def test_a_signal_stops_it_cleanly(any_load, log, by):
    def as_without_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with Recording(log, "-p", any_load.pid, preexec_fn=as_without_nohup) as recording:
        any_load.ask("plain 100r")
        result = recording.stop(by)

    assert "Known.Medium" in result.stdout
    assert report_of(log)["complete"]
    assert json.loads(any_load.ask("plain 1r"))["MakeSmall"] == 1000


def test_duration_stops_it(one_of_each, any_load, log):
    report = json.loads(
        output_of(ALLOCBPF, "-p", any_load.pid, "-d", "0.4", "-o", log, "-f", "json")
    )

    assert report["complete"] and report["duration_ns"] >= 0.4e9
    assert "command_exit" not in report
    (process,) = report["processes"]
    assert (process["pid"], Path(process["name"]).stem) == (any_load.pid, "Load")
    assert process["runtime"].startswith(f"{one_of_each.kind} {one_of_each.version}.")


def test_a_target_that_exits_leaves_a_whole_log_with_its_names(runtime, chains, log):
    with Recording(log, "-p", chains.pid) as recording:
        chains.tell("Plain")
        chains.finish()
        assert recording.finish().returncode == 0

    assert report_of(log)["complete"]
    assert stacks_of(log)[(*PLAIN, "Shop.Leaf")] == pytest.approx(
        50000 * runtime.least_object_bytes, rel=0.05
    )


def test_a_target_that_is_killed_leaves_a_whole_log_with_its_names(load, log):
    with Recording(log, "-p", load.pid) as recording:
        load.tell("cycle 60")
        wait_until(lambda: report_of(log)["alloc"]["bytes"] > 1e8, "a flush")
        load.process.kill()
        assert recording.finish().returncode == 0

    report = report_of(log)
    methods = {row["name"]: row["total_bytes"] for row in report["alloc"]["methods"]}
    assert report["complete"] and methods["Known.Load.Work"] > 0.98 * report["alloc"]["bytes"]


def test_a_process_that_has_not_loaded_its_runtime_yet_is_waited_for(programs, log):
    with Child("sh", "-c", 'sleep 0.5; exec "$@"', "-", MONO, programs / "Load.exe") as load:
        with Recording(log, "-p", load.pid) as recording:
            load.hear()
            answer = json.loads(load.ask("plain 1 1000"))
            recording.stop()

    assert worst(errors_of(report_of(log), answer)) < 0.1


def test_a_runtime_whose_file_is_gone_is_still_recorded(programs, log, tmp_path):
    copy = shutil.copy(MONO, tmp_path / "mono")
    with Workload(
        copy, programs / "Stacks.exe", env=dict(os.environ, MONO_PATH="/usr/lib/mono/4.5")
    ) as chains:
        os.unlink(copy)
        with Recording(log, "-p", chains.pid) as recording:
            chains.ask("Plain")
            recording.stop()

    assert (*PLAIN, "Shop.Leaf") in stacks_of(log)


@pytest.mark.long
def test_two_recordings_of_one_process_agree(any_load, log, tmp_path):
    with Recording(log, "-p", any_load.pid) as one:
        with Recording(tmp_path / "other.mlpd", "-p", any_load.pid) as other:
            answer = json.loads(any_load.ask("cycle 2"))
            other.stop()
        one.stop()

    for recording in one, other:
        assert abs(errors_of(report_of(recording.log), answer)["total"]) < 0.01


def test_only_the_target_is_recorded(any_load, programs, log):
    with Workload(MONO, programs / "Load.exe") as neighbour:
        with Recording(log, "-p", any_load.pid) as recording:
            neighbour.ask("cycle 100r")
            recording.stop()

    report = report_of(log)
    assert (report["alloc"]["bytes"], report["gc"]) == (0, [])


START_AND_WAIT = """
    start() { mkfifo "$1"; "$HOST" "$2" 0<>"$1" > "$1.out" & }
    ready() { until [ -s "$1.out" ]; do sleep 0.05; done; }
"""


@pytest.mark.parametrize("name", ["Load.exe", "load", "./LOAD.EXE"])
def test_a_name_picks_the_process_of_that_assembly(programs, log, name):
    result = in_pid_namespace(
        f"""{START_AND_WAIT}
        start other {programs}/Stacks.exe; start load {programs}/Load.exe; echo $!
        ready other; ready load; echo "plain 100" > load
        sh -c 'sleep 100' Load.exe &
        {ALLOCBPF} -n {name} -d 1 -o {log} > /dev/null
        """,
        HOST=MONO,
    )

    assert result.returncode == 0, result.stderr
    report = report_of(log)
    assert report["processes"][0]["pid"] == int(result.stdout)
    assert report["alloc"]["types"][0]["name"] == "Known.Medium"
    # Thread ids are those of the namespace too, which is how their names are found.
    assert thread_ids(log) and max(thread_ids(log)) < 1000


def thread_ids(log):
    listing = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=thread", log)
    return [int(word.rstrip(","), 16) & 0xFFFFFFFF for word in listing.split() if word[:2] == "0x"]


def test_a_name_that_fits_several_lists_them(programs):
    result = in_pid_namespace(
        f"""{START_AND_WAIT}
        start one {programs}/Load.exe; echo $!; start two {programs}/Stacks.exe; echo $!
        ready one; ready two
        {ALLOCBPF} -n mono
        """,
        HOST=MONO,
    )

    assert result.returncode == 1 and "-p PID" in result.stderr
    for pid, program in zip(result.stdout.split(), ["Load.exe", "Stacks.exe"]):
        assert f" {pid}  {MONO} {programs / program}\n" in result.stderr


@pytest.mark.parametrize(
    "name, program", [("Load", "Load"), ("load.dll", "Load"), ("Stacks", "Stacks.dll")]
)
def test_a_name_picks_an_apphost_or_an_assembly_under_dotnet(
    newest_dotnet, programs, log, tmp_path, name, program
):
    apphost = publish(newest_dotnet, programs, "Load", "apphost", tmp_path)
    result = in_pid_namespace(
        f"""{START_AND_WAIT}
        start stacks {programs}/dotnet/Stacks.dll; ready stacks
        {apphost} plain 100 0 Stacks.dll &
        until grep -q libclrjit /proc/$!/maps; do sleep 0.05; done
        {ALLOCBPF} -n {name} -d 100ms -o {log}
        """,
        HOST=newest_dotnet.host,
        DOTNET_ROOT=newest_dotnet.root,
    )

    assert result.returncode == 0, result.stderr
    assert [process["name"] for process in report_of(log)["processes"]] == [program]
