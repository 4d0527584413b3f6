"""Every process at once, and containers. Each test has a PID namespace of its own."""

import json
import shutil
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    NOBODY,
    WORKLOADS,
    Recording,
    Workload,
    errors_of,
    in_pid_namespace,
    report_of,
    share_of,
    stacks_of,
    worst,
)
from runtimes import DEBIAN_MONO, line_for

AS_NOBODY = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
CONTAINER = "unshare --pid --fork --kill-child --mount-proc"
WAIT = 'wait_for() { until [ -s "$1" ]; do sleep 0.05; done; }'


def hottest_by_process(log):
    """The frame that each process's samples most often end in, apart from the kernel's."""
    counts = {}
    for frames, n in stacks_of(log).items():
        leaves = counts.setdefault(frames[0].split()[0], {})
        leaf = next(frame for frame in frames[::-1] if not frame.endswith("_[k]"))
        leaves[leaf] = leaves.get(leaf, 0) + n
    return {name: max(leaves, key=leaves.get) for name, leaves in counts.items()}


def test_each_processs_hot_function_is_named(newest_dotnet, programs, native):
    native.tell("clock 8")  # outside the namespace
    result = in_pid_namespace(
        f"""{WAIT}
        {line_for(newest_dotnet, programs, "Spin")} shares 20 &
        {CONTAINER} {line_for(DEBIAN_MONO, programs, "Spin")} shares 20 &
        {CONTAINER} sh -c 'mount -t tmpfs none /tmp && cd /tmp &&
            exec node --perf-basic-prof --no-turbo-inlining - 20' < {WORKLOADS}/hot.js > node.out &
        {programs}/native hot 20 &
        wait_for node.out
        {ALLOCBPF} --stat --duration 5s
        """
    )

    log = Path("allocbpf.mlpd")
    hottest = hottest_by_process(log)
    assert result.returncode == 0 and result.stderr.startswith("allocbpf: recording"), result.stderr
    assert (hottest["Spin.dll"], hottest["Spin.exe"]) == ("Known.Spin.Sixty",) * 2
    assert hottest["native"] == "hot_leaf" and "hotLeaf" in hottest["node"]
    assert not any("read_clock" in frames for frames in stacks_of(log))
    runtimes = {row["name"]: row["runtime"][:6] for row in report_of(log)["processes"]}
    assert [runtimes[name] for name in ("Spin.dll", "Spin.exe", "node")] == [".NET 1", "Mono 6", ""]


@pytest.mark.long
def test_processes_that_live_for_300_ms(newest_dotnet, programs, log):
    result = in_pid_namespace(
        f"""{WAIT}
        {ALLOCBPF} --stat -o {log} 2> said & allocbpf=$!
        wait_for said; {programs}/native kernel 0.2; sleep 1
        sh -c 'exec {line_for(newest_dotnet, programs, "Spin")} shares 0.25'
        {line_for(DEBIAN_MONO, programs, "Spin")} shares 0.25
        cp {programs}/native brief; ./brief hot 0.3
        kill $allocbpf; wait $allocbpf
        """
    )

    hottest = hottest_by_process(log)
    assert result.returncode == 0
    assert [hottest[name] for name in ("Spin.dll", "Spin.exe", "brief")] == [
        "Known.Spin.Sixty",
        "Known.Spin.Sixty",
        "hot_leaf",
    ]


@pytest.mark.long_on("Mono")
def test_an_exec_or_a_pid_that_is_used_again_renames_nothing(one_of_each, programs, log):
    """PID 500 runs a shell's loop, execs the runtime, and is given to `native` and then to a copy
    of that, whose stack is at the same address."""
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
    next_is_500 = "echo 499 > /proc/sys/kernel/ns_last_pid"
    result = in_pid_namespace(
        f"""{WAIT}
        cp {programs}/native first; cp first again
        {ALLOCBPF} -F 499 -o {log} 2> said & allocbpf=$!
        wait_for said
        {next_is_500}; dash -c '{loop}; exec {line_for(one_of_each, programs, "Spin")} shares 0.5'
        {next_is_500}; setarch -R ./first hot 0.4
        {next_is_500}; setarch -R ./again clock 0.4
        kill $allocbpf; wait $allocbpf
        """
    )

    report, stacks = report_of(log, "--process", 500), stacks_of(log, "--process", 500)
    names = [row["name"] for row in report["processes"] if row["cpu_samples"] > 10]
    managed = one_of_each.command(programs, "Spin")[1].name
    assert result.returncode == 0 and names == ["dash", managed, "first", "again"], result.stderr
    for frame, name in (
        ("Known.Spin.Sixty", managed),
        ("hot_leaf", "first"),
        ("read_clock", "again"),
    ):
        assert {frames[0] for frames in stacks if frame in frames} == {f"{name} (500)"}
    for name in "dash", "first", "again":
        threads = report_of(log, "--process", name)["cpu"]["threads"]
        assert (threads[0]["tid"], threads[0]["name"]) == (500, name)


@pytest.mark.long_on("Mono")
def test_a_launched_program_that_execs_is_one_process_for_probes_and_clock(
    one_of_each, programs, log
):
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
    command = f"{loop}; exec {line_for(one_of_each, programs, 'Load')} cycle 0.5 1000"
    in_pid_namespace(f"{ALLOCBPF} -o {log} --alloc --stat -- dash -c '{command}'")

    shell, managed = report_of(log)["processes"][-2:]
    assert (shell["name"], shell["pid"], shell["alloc_bytes"]) == ("dash", managed["pid"], 0)
    assert managed["name"].startswith("Load.") and managed["alloc_bytes"] > 0
    assert shell["cpu_samples"] > 0 and managed["cpu_samples"] > 10


def test_ps(newest_dotnet, programs):
    result = in_pid_namespace(
        f"""{WAIT}
        mkfifo in; exec 3<> in
        {line_for(newest_dotnet, programs, "Load")} <&3 > one & echo $!
        {CONTAINER} {AS_NOBODY} {line_for(DEBIAN_MONO, programs, "Spin")} <&3 > two &
        {programs}/native <&3 > three &
        wait_for one; wait_for two; wait_for three
        {ALLOCBPF} ps; {ALLOCBPF} ps -f json > list.json
        cp {ALLOCBPF} {programs}/ps; {AS_NOBODY} {programs}/ps ps > own
        """
    )

    pid, titles, *rows = result.stdout.splitlines()
    listed = {row["name"]: row for row in json.loads(Path("list.json").read_text())}
    dotnet, mono = listed["Load.dll"], listed["Spin.exe"]
    assert titles.split() == ["PID", "USER", "RUNTIME", "CONTAINER", "COMMAND"] and len(rows) == 2
    assert rows[0].split() == [pid, "root", ".NET", "10.0.12", "-", *dotnet["command"].split()]
    assert dotnet["command"] == line_for(newest_dotnet, programs, "Load")
    assert (mono["user"], mono["runtime"], mono["container"][:5]) == (
        "nobody",
        "Mono 6.8.0.105",
        "pid:[",
    )
    assert "Spin.exe" in Path("own").read_text() and "Load.dll" not in Path("own").read_text()
    assert "with sudo" in result.stderr


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@pytest.mark.parametrize("symbols", ["runtime", "perf-map"])
@pytest.mark.long_on("Mono")
def test_a_target_in_a_container_whose_files_were_replaced(one_of_each, programs, log, symbols):
    """It has its own PIDs, mounts, /tmp and user. Its runtime and program exist only there."""
    host, program = one_of_each.command(programs, "Load")
    if one_of_each.kind == "Mono":
        copy, start, binary = (
            f"cp {host} {program} /mnt",
            "/mnt/mono --jitmap /mnt/Load.exe",
            "/mnt/mono",
        )
    else:
        root = one_of_each.root
        copy = f"cp -rL {host} {root}/host {root}/shared {program.parent}/Load.* /mnt"
        start, binary = "/mnt/dotnet /mnt/Load.dll", Path("/mnt") / one_of_each.binary.relative_to(
            one_of_each.root
        )
    variables = "TMPDIR=/tmp MONO_PATH=/usr/lib/mono/4.5 DOTNET_PerfMapEnabled=3"
    mounts = f"mount -t tmpfs none /mnt; {copy}; mount -t tmpfs none /tmp"
    script = f"{mounts}; cd /; exec env {variables} {AS_NOBODY} {start}"
    with Workload(*CONTAINER.split(), "sh", "-ec", script) as container:
        pid = child_of(container.pid)
        for path in binary, f"/mnt/{program.name}":
            Path(f"/proc/{pid}/root{path}").unlink()
            shutil.copy(programs / "native", f"/proc/{pid}/root{path}")
        with Recording(log, "-p", pid, "--alloc", "--stat", "--symbols", symbols) as recording:
            answer = json.loads(container.ask("cycle 1.5 1000"))
            container.finish()  # Mono writes out its map
            assert recording.finish().returncode == 0

    errors = errors_of(report_of(log), answer)
    assert worst(errors) < 0.1, errors
    assert (
        share_of(stacks_of(log, "--metric", "cpu"), lambda frames: "Known.Load.Work" in frames)
        > 0.8
    )


def test_usdt_in_a_container(programs, log):
    script = f"mount -t tmpfs none /mnt; cp {programs}/native /mnt; exec {AS_NOBODY} /mnt/native"
    with Workload(*CONTAINER.split(), "sh", "-ec", script) as container:
        pid = child_of(container.pid)
        Path(f"/proc/{pid}/root/mnt/native").unlink()
        with Recording(log, "-p", pid, "--usdt", "shop:made") as recording:
            container.ask("orders 10")
            recording.stop()

    assert {frames[-2] for frames in stacks_of(log)} == {"make"}
    assert report_of(log)["alloc"]["count"] == 30


@pytest.mark.long_on("Mono")
def test_allocbpf_in_a_container_launches_into_one_nested_in_it(one_of_each, programs, log):
    command = f"{CONTAINER} {line_for(one_of_each, programs, 'Load')} cycle 1.5 1000"
    result = in_pid_namespace(f"{ALLOCBPF} -o {log} --alloc --stat -n Load -- {command}")

    report = report_of(log)
    assert result.returncode == 0, result.stderr
    assert worst(errors_of(report, json.loads(result.stdout.splitlines()[0]))) < 0.1
    assert report["cpu"]["methods"][0]["name"] == "Known.Worker.Think"
    assert max(row["tid"] for row in report["cpu"]["threads"]) < 1000
