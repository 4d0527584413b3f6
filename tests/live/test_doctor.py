"""doctor, and the messages of a recording on a kernel that lacks something."""

import json
import os
import shutil

import pytest
from harness import ALLOCBPF, AS_NOBODY, OPTIMISED, Child, Workload, assert_refused, run


def checks_of(result):
    printed = json.loads(result.stdout)
    assert result.returncode == (0 if printed["ok"] else 1)
    return {check["name"]: check for check in printed["checks"]}


def not_ok(checks):
    return {name: check["status"] for name, check in checks.items() if check["status"] != "ok"}


@pytest.mark.long_on("Mono")
def test_a_sound_process_passes_every_check(runtime, load):
    checks = checks_of(run(ALLOCBPF, "doctor", "-p", load.pid, "-f", "json"))

    assert set(not_ok(checks)) <= {"sampling"}
    assert f"{runtime.kind} {runtime.version}." in checks["runtime"]["detail"]
    assert "tables" in checks["names"]["detail"] and "probe points" in checks["--exact"]["detail"]
    assert ("events" in checks) == (runtime.kind == ".NET")
    assert json.loads(load.ask("plain 1r"))["MakeSmall"] == 1000


def test_it_tells_of_a_perf_map_and_of_a_missing_socket(newest_dotnet, programs, tmp_path):
    settings = {"PerfMapEnabled": "3", "PerfMapJitDumpPath": tmp_path, "EnableDiagnostics_IPC": "0"}
    environment = os.environ | {f"COMPlus_{name}": value for name, value in settings.items()}
    with Workload(*newest_dotnet.command(programs, "Load"), env=environment) as load:
        checks = checks_of(run(ALLOCBPF, "doctor", "-p", load.pid, "-f", "json"))

    assert f"{tmp_path}/perf-{load.pid}.map" in checks["names"]["detail"]
    assert not_ok(checks)["events"] == "warning" and "EnableDiagnostics" in checks["events"]["cure"]


def test_a_process_with_no_runtime_fails():
    with Child("cat") as cat:
        checks = checks_of(run(ALLOCBPF, "doctor", "-p", cat.pid, "-f", "json"))

    assert not_ok(checks)["runtime"] == "failed" and ".NET 8" in checks["runtime"]["cure"]


def test_without_privileges_it_gives_the_setcap_line_and_what_that_grants(programs):
    allocbpf = shutil.copy(ALLOCBPF, programs / "unprivileged")
    result = run(allocbpf, "doctor", cwd="/", **AS_NOBODY)

    assert result.returncode == 1 and "it lacks cap_sys_admin" in result.stdout
    assert f"=ep {allocbpf}\n" in result.stdout and "watch every process" in result.stdout


def hiding(path):
    return "unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {path} && exec "$@"', "-"


@pytest.mark.parametrize(
    "prefix, name, cure",
    [
        (hiding("/sys/kernel/btf"), "BTF", "CONFIG_DEBUG_INFO_BTF"),
        (hiding("/sys/bus/event_source/devices"), "uprobes", "CONFIG_UPROBE_EVENTS"),
        (("unshare", "--pid", "--fork"), "/proc", "mount -t proc"),
    ],
    ids=["BTF", "uprobes", "proc"],
)
def test_what_is_lacking_is_named_by_both(prefix, name, cure):
    checks = checks_of(run(*prefix, OPTIMISED, "doctor", "-f", "json"))

    assert not_ok(checks) == {name: "failed"} and cure in checks[name]["cure"]
    assert_refused(run(*prefix, OPTIMISED, "--", "echo", "ran"), name, cure)
