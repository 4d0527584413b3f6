"""Picking a target, launching one, and every way for a recording to end."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    DEBIAN_MONO,
    Child,
    Recording,
    Workload,
    errors_of,
    in_pid_namespace,
    output_of,
    report_of,
    run,
    stacks_of,
    wait_until,
    worst,
)

MONO = DEBIAN_MONO.tool("mono")
NOBODY = 65534
PLAIN = ("Shop.Chains.Main", "Shop.Chains.Plain", "Shop.Chains.Inner", "Shop.Chains.Allocate")


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_cleanly(any_load, log, by):
    with Recording(log, "-p", any_load.pid) as recording:
        any_load.ask("plain 100r")
        result = recording.stop(by)

    assert "Known.Medium" in result.stdout
    assert report_of(log)["complete"]
    assert json.loads(any_load.ask("plain 1r"))["MakeSmall"] == 1000


def test_duration_stops_it(any_load, log):
    report = json.loads(
        output_of(ALLOCBPF, "-p", any_load.pid, "-d", "0.4", "-o", log, "-f", "json")
    )

    assert report["complete"] and report["duration_ns"] >= 0.4e9
    assert "command_exit" not in report
    (process,) = report["processes"]
    assert (process["pid"], process["name"]) == (any_load.pid, "Load.exe")
    assert process["runtime"].startswith("Mono 6.8.")


def test_a_target_that_exits_leaves_a_whole_log_with_its_names(chains, log):
    with Recording(log, "-p", chains.pid) as recording:
        chains.tell("Plain")
        chains.finish()
        assert recording.finish().returncode == 0

    assert report_of(log)["complete"]
    assert stacks_of(log)[(*PLAIN, "Shop.Leaf")] == pytest.approx(800000, rel=0.05)


def test_a_target_that_is_killed_leaves_a_whole_log_with_its_names(load, log):
    with Recording(log, "-p", load.pid) as recording:
        load.tell("cycle 60")
        wait_until(lambda: report_of(log)["alloc"]["bytes"] > 1e8, "a flush")
        load.process.kill()
        assert recording.finish().returncode == 0

    report = report_of(log)
    methods = {row["name"]: row["total_bytes"] for row in report["alloc"]["methods"]}
    assert report["complete"] and methods["Known.Worker.Cycle"] > 0.98 * report["alloc"]["bytes"]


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
    start() { mkfifo "$1"; "$MONO" "$2" 0<>"$1" > "$1.out" & }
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
        MONO=MONO,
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
        MONO=MONO,
    )

    assert result.returncode == 1 and "-p PID" in result.stderr
    for pid, program in zip(result.stdout.split(), ["Load.exe", "Stacks.exe"]):
        assert f" {pid}  {MONO} {programs / program}\n" in result.stderr


def test_a_launch_is_recorded_from_before_main_to_its_last_allocation(mono, programs, log):
    output_of(ALLOCBPF, "-o", log, "--", mono.tool("mono"), programs / "Stacks.exe", "Plain")

    stacks = stacks_of(log)
    assert stacks[(*PLAIN, "Shop.Leaf")] == pytest.approx(800000, rel=0.02)
    assert any(frames[0] == "[runtime]" for frames in stacks), "the runtime's own start-up"
    assert report_of(log)["command_exit"] == 0


def test_a_launched_command_keeps_its_streams_and_gets_no_others(programs, log):
    script = 'ls /proc/$$/fd; grep -E "^Sig(Blk|Ign)" /proc/$$/status; echo aside >&2; exec "$@"'
    command = ("sh", "-c", script, "-", MONO, programs / "Load.exe")
    plain = run(*command, input="plain 1r\n")
    recorded = run(ALLOCBPF, "-o", log, "--", *command, input="plain 1r\n")

    assert recorded.returncode == 0 and recorded.stderr.startswith("aside\nallocbpf: recording")
    assert recorded.stdout.startswith(plain.stdout) and '"MakeSmall": 1000' in plain.stdout


def test_a_script_that_forks_has_each_process_recorded(programs, log):
    script = f"{MONO} {programs}/Stacks.exe Plain; {MONO} {programs}/Load.exe plain 100r & wait"
    output_of(ALLOCBPF, "-o", log, "--", "sh", "-c", script)

    first, second = report_of(log)["processes"]
    roots = {frames[-1]: frames[0] for frames in stacks_of(log)}
    assert roots["Shop.Leaf"] == f"Stacks.exe ({first['pid']})"
    assert roots["Known.Medium"] == f"Load.exe ({second['pid']})"

    output_of(ALLOCBPF, "-o", log, "-n", "Load", "--", "sh", "-c", script)
    assert [process["name"] for process in report_of(log)["processes"]] == ["Load.exe"]


def test_a_command_that_fails_gives_4_and_still_a_report(programs, log):
    script = f"{MONO} {programs}/Stacks.exe Plain; exit 7"
    result = run(ALLOCBPF, "-o", log, "--", "sh", "-c", script)

    assert result.returncode == 4 and "Shop.Leaf" in result.stdout
    assert report_of(log)["command_exit"] == 7 and report_of(log)["complete"]


def test_a_command_is_waited_for_past_the_duration(programs, log):
    with Recording(
        log, "-d", "200ms", "-f", "json", "--", MONO, programs / "Load.exe"
    ) as recording:
        assert "waiting" in recording.stderr.readline()
        assert recording.hear() == "ready"
        assert json.loads(recording.ask("plain 100r"))["MakeMedium"] == 100000
        result = recording.finish()

    report = json.loads(result.stdout)
    assert (result.returncode, report["command_exit"]) == (0, 0)
    assert "Known.Medium" not in [row["name"] for row in report["alloc"]["types"]]


def test_job_control_still_works_on_a_traced_script(programs, log):
    script = f"{MONO} {programs}/Stacks.exe Plain; echo $$; kill -STOP $$; touch continued"
    with Recording(log, "--", "sh", "-c", script) as recording:
        shell = int(recording.hear())
        time.sleep(0.3)
        assert not Path("continued").exists()
        os.kill(shell, signal.SIGCONT)
        assert recording.finish().returncode == 0

    assert Path("continued").exists()


def test_under_sudo_the_command_and_the_files_are_the_callers(programs, log, tmp_path):
    environment = dict(os.environ, SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY))
    script = f'id -u; id -G; echo "$USER"; exec {MONO} {programs}/Stacks.exe Plain'
    options = ("-o", log, "-o", tmp_path / "out.json")
    printed = output_of(ALLOCBPF, *options, "--", "sh", "-c", script, env=environment, cwd=programs)

    assert printed.splitlines()[:3] == [str(NOBODY), str(NOBODY), "nobody"]
    assert (*PLAIN, "Shop.Leaf") in stacks_of(log)
    for path in log, tmp_path / "out.json":
        assert (path.stat().st_uid, path.stat().st_gid) == (NOBODY, NOBODY)
