"""Each failure gets one message, with its cause and its cure, before anything is armed."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ALLOCBPF, AS_NOBODY, Child, Workload, assert_refused, in_pid_namespace, run
from runtimes import DEBIAN_MONO, publish

MONO = DEBIAN_MONO.tool("mono")


def assert_no_files():
    assert not list(Path().glob("*.mlpd*"))


@pytest.fixture(scope="module")
def public_allocbpf(programs):
    return shutil.copy(ALLOCBPF, programs)


def test_no_privileges_on_another_users_process(public_allocbpf, any_load):
    result = run(public_allocbpf, "-p", any_load.pid, cwd="/", **AS_NOBODY)

    assert_refused(result, "is not permitted", "sudo")


def test_no_privileges_on_ones_own_process(public_allocbpf, programs):
    with Workload(MONO, programs / "Load.exe", cwd="/", **AS_NOBODY) as load:
        result = run(public_allocbpf, "-p", load.pid, cwd="/", **AS_NOBODY)

    assert_refused(result, "is not permitted", "sudo")


def test_no_privileges_and_the_command_does_not_run(public_allocbpf):
    result = run(public_allocbpf, "--", "echo", "ran", cwd="/", **AS_NOBODY)

    assert_refused(result, "loading BPF programs is not permitted", "sudo")


def test_root_without_capabilities(any_load):
    drop = "--bounding-set=-bpf,-sys_admin,-perfmon"
    result = run("setpriv", drop, ALLOCBPF, "-p", any_load.pid)

    assert_refused(result, "is not permitted", "--privileged")
    assert_no_files()


def test_no_such_process():
    assert_refused(
        in_pid_namespace(f"{ALLOCBPF} -p 4321"), "no running process with PID 4321", "-n"
    )
    assert_refused(in_pid_namespace(f"{ALLOCBPF} -n Shop"), "no managed process", "-p")
    assert_no_files()


def test_no_known_runtime():
    with Child("cat") as cat:
        result = run(ALLOCBPF, "-p", cat.pid)

    assert_refused(result, f"{cat.pid} (cat): it runs no runtime", "Mono 6.8")
    assert_no_files()


def test_a_command_that_starts_no_runtime():
    assert_refused(run(ALLOCBPF, "--", "true"), "true started no runtime", "Mono 6.8")


def test_a_command_that_is_not_there():
    assert_refused(run(ALLOCBPF, "--", "no-such-program"), "no such program", "full path")
    assert_no_files()


def test_a_runtime_with_another_collector(programs):
    with Workload("mono-boehm", programs / "Load.exe") as load:
        result = run(ALLOCBPF, "-p", load.pid)

    assert_refused(result, "Mono 6.8.0.105, failed a check", "SGen")
    assert_no_files()


def test_a_runtime_of_an_unknown_version(programs, tmp_path):
    future = tmp_path / "mono"
    future.write_bytes(MONO.read_bytes().replace(b"\x006.8.0.105\0", b"\x007.1.0.105\0"))
    future.chmod(0o755)
    environment = dict(os.environ, MONO_PATH="/usr/lib/mono/4.5")
    with Workload(future, "-O=-aot", programs / "Load.exe", env=environment) as load:
        result = run(ALLOCBPF, "-p", load.pid)

    assert_refused(result, "Mono 7.1.0.105, failed a check", "6.8 to 6.12")


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (b"@(#)Version 10.0.", b"@(#)Version 47.0.", ".NET 47.0.12, failed a check: its version"),
        (b"BEGINGC", b"begingc", ".NET 10.0.12, failed a check: the start of a GC"),
    ],
)
def test_a_dotnet_that_differs(newest_dotnet, programs, tmp_path, old, new, cause):
    program = publish(newest_dotnet, programs, "Load", "self-contained", tmp_path)
    runtime = program.with_name("libcoreclr.so")
    runtime.write_bytes(runtime.read_bytes().replace(old, new))
    with Workload(program) as load:
        result = run(ALLOCBPF, "-p", load.pid)

    assert_refused(result, cause, ".NET 8, 9 and 10")
    assert_no_files()


def test_a_launched_runtime_that_fails_its_check_still_runs(programs):
    result = run(ALLOCBPF, "--", "mono-boehm", programs / "Load.exe", "plain", "1r")

    assert result.returncode == 1 and '"MakeSmall": 1000' in result.stdout
    assert result.stderr.count("allocbpf: ") == 1 and "failed a check" in result.stderr


@pytest.mark.parametrize(
    "path", ["missing/a.mlpd", "/proc/a.mlpd", "missing/a.json", "folder.mlpd"]
)
@pytest.mark.long_on(".NET")
def test_an_unwritable_output(any_load, path):
    Path("folder.mlpd").mkdir()

    assert_refused(run(ALLOCBPF, "-p", any_load.pid, "-o", path), f"cannot write {path}", "-o")
    assert_refused(run(ALLOCBPF, "-o", path, "--", "echo", "ran"), f"cannot write {path}", "-o")


def test_usage_errors_give_2():
    assert_refused(run(ALLOCBPF), "say what to record", "--help", code=2)
    assert_refused(run(ALLOCBPF, "-p", 1, "-d", "soon"), "not 'soon'", "--help", code=2)
    assert_refused(run(ALLOCBPF, "docter"), "Did you mean doctor?", "--help", code=2)
    assert_refused(run(ALLOCBPF, "doctor", "--pdi", 1), "Did you mean --pid?", "--help", code=2)
