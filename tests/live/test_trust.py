"""What root does not trust, what it gives up, and what a log may hold."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    AS_NOBODY,
    NOBODY,
    OPTIMISED,
    ROOT,
    Child,
    Recording,
    Workload,
    assert_refused,
    counts_of,
    output_of,
    report_of,
    run,
    status_of,
    wait_until,
)

OLD_LOG = ROOT / "tests" / "logs" / "version-1.mlpd"
CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER = 0, 1, 2, 3
SYS_PTRACE, SYS_ADMIN, SYS_NICE, PERFMON, BPF = 19, 21, 23, 38, 39
FOR_FILES = {CHOWN, DAC_OVERRIDE, FOWNER}


def link(name, target, owner):
    Path(name).symlink_to(target)
    os.lchown(name, owner, owner)


@pytest.mark.parametrize("path", ["theirs.json", "folder/a.json", "ours/a.json", "pipe.json"])
@pytest.mark.long_on(".NET")
def test_an_output_behind_another_users_link_is_refused(any_load, path):
    Path("private").mkdir()
    Path("private/a.json").write_text("kept")
    link("theirs.json", "private/a.json", NOBODY)
    link("folder", "private", NOBODY)
    link("ours", "folder", 0)
    os.mkfifo("pipe.json")
    os.chown("pipe.json", NOBODY, NOBODY)

    for command in ("report", OLD_LOG), ("-p", any_load.pid, "-d", "1ms"):
        assert_refused(run(ALLOCBPF, *command, "-o", path), "belongs to another user", "-o")
    assert [file.read_text() for file in Path("private").iterdir()] == ["kept"]


def test_so_is_a_log(any_load):
    link(f"allocbpf-{any_load.pid}.mlpd", "precious", NOBODY)

    assert_refused(run(ALLOCBPF, "-p", any_load.pid), "belongs to another user", "-o")
    assert not Path("precious").exists()


def test_ones_own_link_is_replaced_and_its_target_left_alone(any_load, monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(NOBODY))
    monkeypatch.setenv("SUDO_GID", str(NOBODY))
    Path("precious").write_text("kept")
    link("here", ".", NOBODY)
    link("a.mlpd", "precious", 0)
    os.link("precious", "a.json")
    output_of(ALLOCBPF, "-p", any_load.pid, "-d", "1ms", "-o", "here/a.mlpd", "-o", "a.json")

    assert Path("precious").read_text() == "kept" and report_of(Path("a.mlpd"))["complete"]


def test_a_link_to_a_stream_is_written_and_not_replaced():
    link("stdout", "/proc/self/fd/1", 0)  # as /dev/stdout is
    link("loop.json", "loop.json", 0)
    printed = output_of(ALLOCBPF, "report", OLD_LOG, "-o", "folded:stdout", "-f", "folded")

    assert printed == 2 * output_of(ALLOCBPF, "report", OLD_LOG, "-f", "folded")
    assert Path("stdout").is_symlink()
    assert_refused(run(ALLOCBPF, "report", OLD_LOG, "-o", "loop.json/a.json"), "levels", "-o")


def capabilities_of(task):
    mask = int(status_of(task, "CapPrm"), 16)
    return {number for number in range(64) if mask >> number & 1}


def test_every_thread_keeps_only_what_recording_needs_and_a_command_keeps_all(programs, log):
    with Recording(log, "--", "mono", programs / "Load.exe") as recording:
        recording.hear()
        tasks = os.listdir(f"/proc/{recording.pid}/task")
        (command,) = Path(f"/proc/{recording.pid}/task/{tasks[0]}/children").read_text().split()
        kept = [capabilities_of(task) for task in tasks[:2]]
        assert capabilities_of(command) == capabilities_of("self")
        assert [status_of(pid, "NoNewPrivs") for pid in (recording.pid, command)] == ["1", "0"]
        recording.finish()

    assert kept == 2 * [
        FOR_FILES | {DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN, SYS_NICE, PERFMON, BPF}
    ]


def test_a_report_keeps_only_what_files_need():
    with Child(ALLOCBPF, "report", "-") as report:
        wait_until(lambda: status_of(report.pid, "NoNewPrivs") == "1", "it to start")

        assert capabilities_of(report.pid) == FOR_FILES


@pytest.fixture
def capable(programs):
    """A copy that has been given the line that doctor prints, and a folder for its user."""
    home = programs / "capable"
    shutil.copytree(OPTIMISED.with_name("agents"), home / "agents")
    allocbpf = shutil.copy(OPTIMISED, home)
    sudo, *setcap = json.loads(output_of(allocbpf, "doctor", "-f", "json"))["setcap"].split()
    output_of(*setcap)
    os.chown(home, NOBODY, NOBODY)
    yield allocbpf, home
    shutil.rmtree(home)


@pytest.mark.long
def test_file_capabilities_work_in_place_of_sudo(one_of_each, programs, capable):
    allocbpf, home = capable
    modes = "--exact --lifetime --stat --timeline --gc".split()
    with Workload(*one_of_each.command(programs, "Load")) as roots:
        assert "failed" not in output_of(allocbpf, "doctor", "-p", roots.pid, **AS_NOBODY)
        with Recording(home / "a.mlpd", "-p", roots.pid, *modes, by=allocbpf, **AS_NOBODY) as it:
            roots.ask("plain 20r 3000")
            it.stop()

    report = report_of(it.log)
    assert counts_of(report)["Known.Small"] == 20000 and report["cpu"]["samples"]
    assert it.log.stat().st_uid == NOBODY


def test_they_lend_nothing_to_a_command_or_to_reading_and_writing(programs, capable):
    allocbpf, home = capable
    script = f"grep CapPrm /proc/self/status; echo $TMPDIR; mono {programs}/Calls.exe Sleep"
    options = dict(AS_NOBODY, cwd=home)
    printed = output_of(allocbpf, "--calls", "Nap", "--", "sh", "-c", script, **options)
    secret = shutil.copy(OLD_LOG, programs / "capable" / "roots.mlpd")
    secret.chmod(0o600)

    assert printed.splitlines()[:2] == [f"CapPrm:\t{0:016}", os.environ["TMPDIR"]]
    assert "Nap" in printed
    assert_refused(run(allocbpf, "report", secret, **options), "Permission denied", "owner")
    outside = ("-o", programs / "a.mlpd", "--", "true")
    assert_refused(run(allocbpf, *outside, **options), "Permission denied", "-o")


def test_a_log_has_nothing_of_what_objects_and_stacks_hold(one_of_each, programs, log):
    """Load.cs fills its strings with x, and the secret is in its orders and its environment."""
    modes = "--exact --lifetime --gc-dumps -1 --gc --jit --exceptions --timeline -F 999".split()
    command, secret = one_of_each.command(programs, "Load"), "hunter2"
    with Workload(*command, env=dict(os.environ, PASSWORD=secret)) as load:
        with Recording(log, "-p", load.pid, *modes) as recording:
            load.ask(f"cycle 3r 0 {secret}")
            load.ask(f"collect 1r 0 {secret}")
            wait_until(lambda: report_of(log)["heap"], "a snapshot")
            recording.stop()

    assert counts_of(report_of(log))["System.String"] > 10000
    for text in secret, "x" * 8:
        assert not any(text.encode(how) in log.read_bytes() for how in ("utf-8", "utf-16-le"))
