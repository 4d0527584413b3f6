"""Launching a command, and following what it starts."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    NOBODY,
    WORKLOADS,
    Recording,
    errors_of,
    output_of,
    report_of,
    run,
    stacks_of,
    wait_until,
    worst,
)
from runtimes import DEBIAN_MONO, DOTNETS, line_for, publish

MONO = DEBIAN_MONO.tool("mono")
PLAIN = ("Shop.Chains.Main", "Shop.Chains.Plain", "Shop.Chains.Inner", "Shop.Chains.Allocate")


def launch(log, *arguments, **options):
    return output_of(ALLOCBPF, "-o", log, *arguments, **options)


@pytest.mark.every_runtime
def test_a_launch_is_recorded_from_before_main_to_its_last_allocation(runtime, programs, log):
    launch(log, "--", *runtime.command(programs, "Stacks"), "Plain")

    stacks = stacks_of(log)
    assert stacks[(*PLAIN, "Shop.Leaf")] == pytest.approx(
        50000 * runtime.least_object_bytes, rel=0.03
    )
    assert any(frames[0] == "[runtime]" for frames in stacks), "the runtime's own start-up"
    assert report_of(log)["command_exit"] == 0


def test_a_launched_command_keeps_its_streams_and_gets_no_others(programs, log):
    script = 'ls /proc/$$/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status; echo aside >&2; exec "$@"'
    command = ("sh", "-c", script, "-", MONO, programs / "Load.exe")
    plain = run(*command, input="plain 1r\n")
    recorded = run(ALLOCBPF, "-o", log, "--", *command, input="plain 1r\n")

    assert recorded.returncode == 0 and recorded.stderr.startswith("aside\nallocbpf: recording")
    assert recorded.stdout.startswith(plain.stdout) and '"MakeSmall": 1000' in plain.stdout


def test_a_script_that_forks_has_each_process_recorded(programs, log):
    script = f"{MONO} {programs}/Stacks.exe Plain; {MONO} {programs}/Load.exe plain 100r & wait"
    launch(log, "--", "sh", "-c", script)

    first, second = report_of(log)["processes"]
    roots = {frames[-1]: frames[0] for frames in stacks_of(log)}
    assert roots["Shop.Leaf"] == f"Stacks.exe ({first['pid']})"
    assert roots["Known.Medium"] == f"Load.exe ({second['pid']})"

    launch(log, "-n", "Load", "--", "sh", "-c", script)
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
    options = ("-o", tmp_path / "out.json")
    printed = launch(log, *options, "--", "sh", "-c", script, env=environment, cwd=programs)

    assert printed.splitlines()[:3] == [str(NOBODY), str(NOBODY), "nobody"]
    assert (*PLAIN, "Shop.Leaf") in stacks_of(log)
    for path in log, tmp_path / "out.json":
        assert (path.stat().st_uid, path.stat().st_gid) == (NOBODY, NOBODY)


@pytest.mark.parametrize("child", ["dotnet", "mono behind a shell"])
def test_what_a_managed_process_starts_is_recorded_from_its_start(
    runtime, newest_dotnet, programs, log, monkeypatch, child
):
    if child == "dotnet":
        monkeypatch.setenv("CHILD", line_for(newest_dotnet, programs, "Stacks", "Plain"))
    else:
        monkeypatch.setenv(
            "CHILD", f'sh -c "{line_for(DEBIAN_MONO, programs, "Stacks", "Plain")}; true"'
        )
    text = launch(log, "--", *runtime.command(programs, "Load"), "spawn", "1r")

    parent, started = report_of(log)["processes"]
    root = f"{started['name']} ({started['pid']})"
    stacks = stacks_of(log)
    assert (parent["name"][:4], started["name"][:6]) == ("Load", "Stacks")
    assert (root, *PLAIN, "Shop.Leaf") in stacks
    assert any(frames[:2] == (root, "[runtime]") for frames in stacks), "the runtime's start-up"
    assert started["alloc_bytes"] == sum(n for frames, n in stacks.items() if frames[0] == root)
    assert f"{started['name']} (PID {started['pid']}) on {started['runtime']}: " in text


def tracers_of(pid):
    statuses = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return {int(status.split("TracerPid:")[1].split()[0]) for status in statuses}


def test_a_managed_process_is_not_left_under_ptrace(one_of_each, programs, log, monkeypatch):
    monkeypatch.setenv("CHILD", "true x")
    with Recording(log, "--", *one_of_each.command(programs, "Load")) as recording:
        recording.hear()
        recording.ask("spawn 1r")
        recording.ask("plain 1r")

        assert tracers_of(report_of(log)["processes"][0]["pid"]) == {0}
        assert recording.finish().returncode == 0


@pytest.mark.long
def test_a_stopped_allocbpf_does_not_keep_a_process_from_forking_and_catches_up(
    one_of_each, programs, log, monkeypatch
):
    monkeypatch.setenv("CHILD", line_for(one_of_each, programs, "Load", "plain", 4, 300))
    with Recording(log, "--", *one_of_each.command(programs, "Load")) as recording:
        recording.hear()
        tasks = Path(f"/proc/{report_of(log)['processes'][0]['pid']}/task")
        recording.process.send_signal(signal.SIGSTOP)
        recording.tell("spawn 1r")
        wait_until(lambda: any(path.read_text() for path in tasks.glob("*/children")), "the child")
        time.sleep(1)
        recording.process.send_signal(signal.SIGCONT)
        result = recording.finish()

    assert result.returncode == 0 and "its first allocations may be missing" in result.stderr
    assert report_of(log)["processes"][1]["alloc_bytes"] > 1e6


@pytest.mark.parametrize("form", ["apphost", "self-contained", "single-file"])
@pytest.mark.long
def test_every_form_of_a_published_program(dotnet, programs, log, tmp_path, monkeypatch, form):
    program = publish(dotnet, programs, "Load", form, tmp_path)
    monkeypatch.setenv("DOTNET_ROOT", str(dotnet.root) if form == "apphost" else "/nowhere")
    with Recording(log, "--", program) as launched:
        launched.hear()
        with Recording(
            tmp_path / "attached.mlpd", "-p", report_of(log)["processes"][0]["pid"]
        ) as attached:
            answer = json.loads(launched.ask("cycle 1 1000"))
            attached.stop()
        assert launched.finish().returncode == 0

    for recording in launched, attached:
        report = report_of(recording.log)
        assert worst(errors_of(report, answer)) < 0.1
        assert report["processes"][0]["name"] == "Load"
        assert report["processes"][0]["runtime"] == f".NET {dotnet.binary.parent.name}"
        assert not any("+0x" in frame for frames in stacks_of(recording.log) for frame in frames)


def make_project(dotnet, directory, source):
    """One that needs no package."""
    directory.mkdir()
    shutil.copy(WORKLOADS / source, directory)
    (directory / "nuget.config").write_text(
        "<configuration><packageSources><clear /></packageSources></configuration>"
    )
    (directory / f"{Path(source).stem}.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
        f"<TargetFramework>net{dotnet.version}.0</TargetFramework></PropertyGroup></Project>"
    )


@pytest.mark.long
def test_dotnet_run_records_the_program_that_a_name_picks(
    newest_dotnet, log, tmp_path, monkeypatch
):
    make_project(newest_dotnet, tmp_path / "project", "Stacks.cs")
    monkeypatch.setenv("DOTNET_CLI_HOME", str(tmp_path))
    command = (newest_dotnet.host, "run", "--project", "project", "--", "Plain")
    launch(log, "--", *command)
    everything = [process["name"] for process in report_of(log)["processes"]]
    launch(log, "-n", "Stacks", "--", *command)

    assert (everything[0], everything[-1]) == ("dotnet", "Stacks") and len(everything) >= 3
    assert [process["name"] for process in report_of(log)["processes"]] == ["Stacks"]
    assert stacks_of(log)[(*PLAIN, "Shop.Leaf")] == pytest.approx(50000 * 24, rel=0.03)


@pytest.mark.long
def test_dotnet_test_records_the_test_host(newest_dotnet, programs, log, tmp_path, monkeypatch):
    sdk = DOTNETS[0]
    monkeypatch.setenv("DOTNET_CLI_HOME", str(tmp_path))
    for suffix in ".dll", ".runtimeconfig.json":
        shutil.copy(programs / "dotnet" / f"Suite.TestAdapter{suffix}", tmp_path)
    for pattern in "testhost", "Microsoft*.TestPlatform.*", "Newtonsoft.Json", "NuGet.Frameworks":
        for library in sdk.root.glob(f"sdk/*/{pattern}.dll"):
            shutil.copy(library, tmp_path)
    printed = launch(log, "--", sdk.host, "test", "Suite.TestAdapter.dll", "--framework", "net8.0")

    names = [process["name"] for process in report_of(log)["processes"]]
    assert "Passed!" in printed and names == ["dotnet", "vstest.console.dll", "testhost.dll"]
    ends = {(frames[0].split()[0], *frames[-2:]) for frames in stacks_of(log)}
    assert ("testhost.dll", "Shop.Suite.RunTests", "Shop.Receipt") in ends
