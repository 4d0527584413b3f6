"""CPU samples of code that has no runtime of ours: native code, the kernel, and other JITs."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    NOBODY,
    WORKLOADS,
    Recording,
    Workload,
    is_whole,
    output_of,
    report_of,
    share_of,
    stacks_of,
    wait_until,
)


def sample(log, workload, *steps):
    """Each step is an order for the workload, or something to do between two."""
    with Recording(log, "-p", workload.pid, "-F", 1999) as recording:
        for step in steps:
            step() if callable(step) else workload.ask(step)
        return recording.stop().stderr


def share_with(log, *chain):
    """Of the stacks that are whole, and hold these frames in a row."""
    return share_of(
        stacks_of(log),
        lambda frames: frames[0] == "_start" and f";{';'.join(chain)};" in f"{';'.join(frames)};",
    )


def test_code_without_frame_pointers_and_its_demangled_names(native, log):
    sample(log, native, "hot 0.3")

    assert (
        share_with(log, "main", "obey", "Shop::Cart<int>::total", "shop::cart::total", "hot_leaf")
        > 0.95
    )
    assert report_of(log)["processes"][0]["runtime"] == ""


def test_a_signal_handler_is_above_what_it_interrupted(native, log):
    sample(log, native, "signal 0.3")

    handled = [frames for frames in stacks_of(log) if "hot_leaf" in frames]
    assert handled and all(frames[0] == "_start" and "signal_self" in frames for frames in handled)
    assert share_with(log, "[signal]", "on_signal", "hot_leaf") > 0.5


def test_the_vdso(native, log):
    sample(log, native, "clock 0.3")

    assert share_with(log, "obey", "read_clock") > 0.95
    assert share_of(stacks_of(log), lambda frames: any("vdso" in frame for frame in frames)) > 0.3


def test_kernel_frames_follow_the_call_that_led_there(native, log):
    sample(log, native, "kernel 0.3")

    def is_in_getrandom(frames):
        kernel = [frame for frame in frames if frame.endswith("_[k]")]
        return (
            kernel
            and frames[-len(kernel) - 2 :] == ("call_kernel", "syscall", *kernel)
            and "random" in "".join(kernel)
        )

    assert share_of(stacks_of(log), is_in_getrandom) > 0.5
    assert share_of(stacks_of(log), is_whole) >= 0.99


@pytest.mark.parametrize(
    "where", ["nowhere", "link", "link without id", "build id", "mini", "another build"]
)
def test_the_names_of_a_stripped_program(programs, log, where):
    ids = {"link without id": "none"}.get(where, "0xabcdef0123456789")
    output_of("gcc", "-O2", f"-Wl,--build-id={ids}", "-o", "program", WORKLOADS / "native.c")
    debug = programs / "native" if where == "another build" else "program"
    output_of("objcopy", "--only-keep-debug", debug, "program.debug")
    output_of("strip", "program")
    start = "exec ./program"
    if where == "mini":
        output_of("xz", "program.debug")
        output_of("objcopy", "--add-section", ".gnu_debugdata=program.debug.xz", "program")
    elif where == "build id":
        folder = "/usr/lib/debug/.build-id/ab"
        overlay = "lowerdir=/usr/lib,upperdir=/mnt/upper,workdir=/mnt/work"
        start = f"""
            mount -t tmpfs none /mnt; mkdir /mnt/upper /mnt/work
            mount -t overlay -o {overlay} none /usr/lib
            mkdir -p {folder}; ln -s $PWD/program.debug {folder}/cdef0123456789.debug
            {start}"""
    elif where != "nowhere":
        output_of("objcopy", "--add-gnu-debuglink=program.debug", "program")
    with Workload("unshare", "--mount", "sh", "-ec", start) as program:
        sample(log, program, "hot 0.2")

    leaf = report_of(log)["cpu"]["methods"][0]["name"]
    assert (
        leaf.startswith("program+0x")
        if where in ("nowhere", "another build")
        else leaf == "hot_leaf"
    )
    assert share_of(stacks_of(log), is_whole) >= 0.99


@pytest.mark.parametrize("compiler, is_stripped", [("gcc", False), ("clang", True)])
def test_lines_and_inlined_functions(log, compiler, is_stripped):
    source = WORKLOADS / "inlines.c"
    output_of(compiler, "-O2", "-g", "-Wl,--build-id", "-o", "program", source)
    if is_stripped:
        output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", "program", "debug")
        output_of("objcopy", "--strip-all", "--add-gnu-debuglink=debug", "program")
    output_of(ALLOCBPF, "-o", log, "-F", 1999, "--", "./program", 0.3)

    text = source.read_text().splitlines()
    top = report_of(log)["cpu"]["lines"][0]
    assert (top["method"], top["file"]) == ("inner", str(source))
    assert text[top["line"] - 1].endswith(("/* loop */", "/* add */"))
    assert share_with(log, "main", "outer", "middle", "inner") > 0.8
    assert not any("inner" in frames for frames in stacks_of(log, "--no-inlined"))


def test_node_through_its_perf_map(log):
    with Workload(
        "node", "--perf-basic-prof", "--no-turbo-inlining", WORKLOADS / "hot.js", 60
    ) as node:
        output_of(ALLOCBPF, "-o", log, "-p", node.pid, "-F", 499, "-d", 1)
        os.unlink(f"/tmp/perf-{node.pid}.map")

    assert "hotLeaf" in report_of(log)["cpu"]["methods"][0]["name"]
    assert (
        share_of(stacks_of(log), lambda frames: "node::Start" in frames and "hotLeaf" in frames[-1])
        > 0.8
    )


@pytest.mark.long
def test_java_through_the_perf_map_that_it_writes_at_its_end(java_program, log):
    flags = "+UnlockDiagnosticVMOptions +DumpPerfMapAtExit +PreserveFramePointer -Inline"
    options = [f"-XX:{flag}" for flag in flags.split()]
    output_of(ALLOCBPF, "-o", log, "-F", 499, "--", "java", *options, *java_program, 0)
    report = report_of(log)
    os.unlink(f"/tmp/perf-{report['processes'][0]['pid']}.map")

    assert "Hot.hotLeaf" in report["cpu"]["methods"][0]["name"]
    assert (
        share_of(
            stacks_of(log),
            lambda frames: frames[0] != "[truncated]" and "Hot.hotLeaf" in frames[-1],
        )
        > 0.7
    )


@pytest.fixture
def perf_map(native):
    path = Path(f"/tmp/perf-{native.pid}.map")
    yield path
    path.unlink(missing_ok=True)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def names_of_made_code(log):
    """Samples by the name of the frame above its caller."""
    names = {}
    for frames, n in stacks_of(log).items():
        if "call_made_code" in frames[:-1] and not (
            name := frames[frames.index("call_made_code") + 1]
        ).endswith("_[k]"):
            names[name] = names.get(name, 0) + n
    return names


def test_bad_lines_are_counted_and_long_names_cut(native, perf_map, log):
    name = "Made" + "e" * 100000
    append(perf_map, f"\ufeffjunk\r\n\r\n {native.greeting}  10 {name} \r\n12 zz A\n1000\n")
    warnings = sample(log, native, "jit 0.2")

    assert warnings.count(f"{perf_map} has 3 bad lines") == 1
    (leaf,) = names_of_made_code(log)
    assert leaf.startswith("Made") and "...#" in leaf and len(leaf) <= 4096


def test_a_half_written_line_names_nothing_until_it_is_whole(native, perf_map, log):
    append(perf_map, f"{native.greeting} 10 Hal")
    sample(log, native, "jit 0.2")
    assert list(names_of_made_code(log)) == ["[unknown]"]

    sample(log, native, "jit 0.2", lambda: append(perf_map, "f and half\n"))
    assert list(names_of_made_code(log)) == ["Half and half"]


@pytest.mark.parametrize("how", [append, Path.write_text], ids=["appended", "written anew"])
def test_an_address_that_is_used_again_gets_its_new_name(native, perf_map, log, how):
    def reuse():
        time.sleep(0.3)  # for the samples so far to be taken in
        how(perf_map, f"1000 10 Other\n{native.greeting} 20 Second\n")

    append(perf_map, f"{native.greeting} 10 First\n")
    sample(log, native, "jit 0.2", reuse, "jit 0.6")

    names = names_of_made_code(log)
    assert set(names) == {"First", "Second"} and names["Second"] > 1.5 * names["First"]


def test_a_stale_map_stays_unread_when_the_process_appends_to_it(native, perf_map, log):
    def write_more():
        time.sleep(0.3)
        append(perf_map, "1000 10 Other\n")

    append(perf_map, f"{native.greeting} 10 Wrong\n")
    os.utime(perf_map, (0, 0))
    sample(log, native, "jit 0.1", write_more, "jit 0.1")

    assert list(names_of_made_code(log)) == ["[unknown]"]


def test_a_million_lines(native, perf_map, log):
    lines = [f"{0x10000 + 16 * n:x} 10 Filler{n}\n" for n in range(1000000)]
    lines.insert(777777, f"{native.greeting} 10 Needle\n")
    append(perf_map, "".join(lines))
    sample(log, native, "jit 0.2")

    assert list(names_of_made_code(log)) == ["Needle"]


@pytest.mark.parametrize(
    "kind, objection",
    [
        ("stale", "older than the process"),
        ("symbolic link", "not a plain file"),
        ("hard link", "hard link"),
        ("fifo", "not a plain file"),
        ("foreign", "belongs to another user"),
    ],
)
def test_a_map_that_cannot_be_trusted_is_refused_with_a_warning(
    native, perf_map, log, kind, objection
):
    real = perf_map.with_suffix(".real")
    real.write_text(f"{native.greeting} 10 Wrong\n")
    ways = {
        "symbolic link": os.symlink,
        "hard link": os.link,
        "fifo": lambda _, path: os.mkfifo(path),
    }
    ways.get(kind, shutil.copy)(real, perf_map)
    if kind == "stale":
        os.utime(perf_map, (time.time() - 1,) * 2)
    if kind == "foreign":
        os.chown(perf_map, NOBODY, NOBODY)
    warnings = sample(log, native, "jit 0.1")
    real.unlink()

    assert list(names_of_made_code(log)) == ["[unknown]"]
    assert warnings.count(f"{perf_map} is ignored: ") == 1 and objection in warnings


@pytest.mark.parametrize("is_lowered_later", [False, True])
def test_under_a_low_limit_on_the_rate_fewer_samples_give_the_same_time(
    native, log, is_lowered_later
):
    """Only allocbpf sees this limit."""

    def cpu_seconds():
        return int(Path(f"/proc/{native.pid}/schedstat").read_text().split()[0]) / 1e9

    limit, script = Path("limit"), Path("limited")
    limit.write_text("100000" if is_lowered_later else "2000")
    bind = "mount --bind limit /proc/sys/kernel/perf_event_max_sample_rate"
    script.write_text(
        f"""#!/bin/sh\nexec unshare -m sh -c '{bind}; exec "$@"' - {ALLOCBPF} "$@"\n"""
    )
    script.chmod(0o755)
    with Recording(log, "-p", native.pid, "-F", 4000, by=script.resolve()) as recording:
        limit.write_text("2000")
        wait_until(lambda: "rate is 2000" in str(report_of(log)["warnings"]), "the warning")
        before = cpu_seconds()
        native.ask("hot 1")
        seconds = cpu_seconds() - before
        recording.stop()

    report = report_of(log)
    weight = int(re.search(r"counts (\d+) times", str(report["warnings"]))[1])
    assert weight > 2 and all(count % weight == 0 for count in stacks_of(log).values())
    assert report["cpu"]["samples"] / report["cpu"]["hz"] == pytest.approx(seconds, rel=0.15)
