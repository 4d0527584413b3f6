"""A limit does not pass where the probes cannot have seen what was allocated."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    Recording,
    Workload,
    code_of,
    output_of,
    patched_bytes,
    run,
    wait_until,
)


@pytest.fixture
def overlay(one_of_each, tmp_path):
    """The runtime's host and binary, as on a container's image."""
    is_mono = one_of_each.kind == "Mono"
    lower = tmp_path / "lower" if is_mono else one_of_each.root
    for name in "lower", "layers", "merged":
        (tmp_path / name).mkdir()
    if is_mono:
        shutil.copy(one_of_each.host, lower)
    output_of("mount", "-t", "tmpfs", "tmpfs", "layers")
    for name in "upper", "work":
        Path("layers", name).mkdir()
    layers = f"lowerdir={lower},upperdir=layers/upper,workdir=layers/work"
    output_of("mount", "-t", "overlay", "-o", layers, "overlay", "merged")
    host = tmp_path / "merged" / one_of_each.host.name
    yield host, host if is_mono else host.parent / one_of_each.binary.relative_to(lower)
    output_of("umount", "merged", "layers")


@pytest.mark.long
def test_a_runtime_that_overlayfs_has_copied_up(one_of_each, programs, overlay, log):
    host, binary = overlay
    limit = ("-d", "300ms", "--fail-on-alloc", "-o", log)
    with Workload(host, one_of_each.command(programs, "Load")[1]) as load:
        load.tell("plain 60 1")
        assert run(ALLOCBPF, "-p", load.pid, *limit).returncode == 3
        os.chown(binary, 1, 1)
        results = [run(ALLOCBPF, "-p", load.pid, *limit), run(ALLOCBPF, "-p", load.pid, "-d", 1)]
        doctor = run(ALLOCBPF, "doctor", "-p", load.pid, "-f", "json")

    for result in results:
        assert result.returncode == 1 and "overlayfs" in result.stderr
    failed = [check for check in json.loads(doctor.stdout)["checks"] if check["status"] == "failed"]
    assert doctor.returncode == 1 and "overlayfs" in failed[0]["detail"]


@pytest.mark.parametrize("window", [[], ["--window", "marker"]], ids=["all", "marker"])
def test_probes_that_a_debugger_has_overwritten(one_of_each, programs, log, monkeypatch, window):
    monkeypatch.setenv("MONO_GC_DEBUG", "no-managed-allocator")
    with Workload(*one_of_each.command(programs, "Load")) as load:
        with Recording(log, "-p", load.pid, "--fail-on-alloc", *window) as recording:
            with open(f"/proc/{load.pid}/mem", "wb", 0) as memory:
                for address, stored in code_of(load.pid, one_of_each.binary):
                    os.pwrite(memory.fileno(), stored, address)
            assert patched_bytes(load.pid, one_of_each.binary) == 0
            load.ask("plain 1r")
            recording.process.send_signal(signal.SIGINT)
            result = recording.finish()

    assert (
        result.returncode == 1 and "bytes where the probes saw 0" in result.stdout + result.stderr
    )


def test_a_process_that_allocates_nothing_passes(load, log):
    load.ask("plain 1r")
    wait_until(lambda: Path(f"/proc/{load.pid}/syscall").read_text().startswith("0 "), "its read")
    output_of(ALLOCBPF, "-p", load.pid, "-d", "300ms", "--fail-on-alloc", "-o", log)
