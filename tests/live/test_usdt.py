"""Any USDT probe as a source of allocations."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, run, stacks_of
from runtimes import DEBIAN_MONO, MARKER

PROBE = "shop:made,type=0,size=1"


def types_of(log):
    return {row["name"]: (row["count"], row["bytes"]) for row in report_of(log)["alloc"]["types"]}


def test_every_hit_with_its_type_size_and_stack(native, log):
    with Recording(log, "-p", native.pid, "--usdt", PROBE) as recording:
        assert native.ask("orders 500") == "done; the semaphore is 1"
        recording.stop()

    report = report_of(log)
    assert types_of(log) == {"Order": (500, 24000), "Line": (1000, 16000)}
    assert {frames[-5:-1] for frames in stacks_of(log)} == {("main", "obey", "make_orders", "make")}
    assert report["alloc"]["exact"] and "gc" not in report and not report["warnings"]
    assert native.ask("orders 1") == "done; the semaphore is 0"


def test_a_types_name_in_a_page_that_is_not_in_memory(native, log):
    with Recording(log, "-p", native.pid, "--usdt", PROBE) as recording:
        native.ask("cold 1")
        recording.stop()

    assert types_of(log) == {"Cold": (1, 8)}


def test_a_killed_allocbpf_leaves_the_semaphore_down(native, log):
    with Recording(log, "-p", native.pid, "--usdt", PROBE) as recording:
        recording.process.kill()
        recording.finish()

    assert native.ask("orders 1") == "done; the semaphore is 0"


def test_hits_that_find_the_ring_full_still_count(native, log):
    with Recording(log, "-p", native.pid, "--usdt", PROBE) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        native.ask("orders 30000")
        recording.process.send_signal(signal.SIGCONT)
        recording.stop()

    assert report_of(log)["lost"] > 0
    assert types_of(log) == {"Order": (30000, 30000 * 48), "Line": (60000, 60000 * 16)}


def test_a_launch_with_no_arguments_picked_counts_hits(programs, log):
    script = f"{programs}/native orders 100; true"
    printed = output_of(
        ALLOCBPF, "-o", log, "--usdt", "shop:made", "--stat", "--", "sh", "-c", script
    )

    assert types_of(log) == {"shop:made": (300, 0)}
    assert sum(stacks_of(log).values()) == 300 and "100.0%" in printed


@pytest.mark.parametrize("arguments", ["", ",size=3,type=1"])
def test_the_jvms_allocations(java_program, log, arguments):
    # Before 18, only the JVM's slow path gives the probe a size (JDK-8276209).
    command = (
        "java",
        "-XX:+DTraceAllocProbes",
        "-XX:+UseG1GC",
        "-XX:-UseTLAB",
        *java_program,
        5000,
    )
    output_of(ALLOCBPF, "-o", log, "--usdt", f"hotspot:object__alloc{arguments}", "--", *command)

    assert types_of(log)["Hot$Receipt"] == (5000, 5000 * 24)


def test_a_probe_that_is_not_there(native, programs):
    attached = run(ALLOCBPF, "-p", native.pid, "--usdt", "shop:sold")
    launched = run(ALLOCBPF, "--usdt", "shop:sold", "--", programs / "native", "orders", 1)

    for result in attached, launched:
        assert (
            result.returncode == 1
            and "probe shop:sold" in result.stderr
            and "readelf" in result.stderr
        )


def test_a_file_that_overlayfs_has_copied_up_is_refused(programs, log):
    """The process goes on running the lower file, and probes go into the upper one."""
    for name in "lower", "upper", "work", "merged":
        Path(name).mkdir()
    for name in "Replay.exe", MARKER.name:
        shutil.copy(programs / name, "lower")
    script = (
        "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged && "
        f"exec {DEBIAN_MONO.host} merged/Replay.exe marker 100 dirty wait"
    )
    with Workload("unshare", "--mount", "sh", "-c", script) as target:
        assert target.ask("go") == "done"
        command = (ALLOCBPF, "-o", log, "-p", target.pid, "-d", "100ms")
        assert run(*command, "--usdt", "allocbpf:window_begin").returncode == 0
        os.chown(f"/proc/{target.pid}/cwd/merged/{MARKER.name}", 1, 1)
        results = [
            run(*command, "--usdt", "allocbpf:window_begin"),
            run(*command, "--window", "marker", "--fail-on-alloc"),
        ]

    for result in results:
        assert result.returncode == 1 and f"{MARKER.name} do not reach it" in result.stderr, result
