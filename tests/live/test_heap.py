"""--heap-shot, --gc-dumps and --gc-commands, on Heap.cs."""

import json
import os
import random
import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, run, wait_until
from runtimes import DEBIAN_MONO

LIST = "System.Collections.Generic.List<Stock.Item>"


@pytest.fixture
def heap(runtime, programs):
    with Workload(*runtime.command(programs, "Heap")) as workload:
        yield workload


def types_of(shot):
    return {row["name"]: row for row in shot["types"]}


def wait_for_shots(log, count):
    def are_there():
        shots = report_of(log)["heap"]
        return len(shots) >= count and not shots[-1]["partial"]

    wait_until(are_there, f"snapshot {count}", every_s=0.2)


def take_one(runtime, heap, log, *options):
    with Recording(log, "-p", heap.pid, "--heap-shot", *options) as recording:
        if runtime.kind == "Mono":
            assert "waiting for the next full collection" in recording.stderr.readline()
            heap.ask("young")
            heap.ask("collect")
        result = recording.finish()
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.every_runtime
def test_counts_retained_sizes_and_paths(runtime, heap, log):
    for order in "keep 50000", "shapes", "chain 1000":
        heap.ask(order)
    printed = json.loads(take_one(runtime, heap, log, "-f", "json"))
    (shot,) = report_of(log)["heap"]
    types, owner = types_of(shot), "Stock.Program." * (runtime.kind == "Mono")

    assert printed["heap"] == [shot] and not shot["partial"] and printed["warnings"] == []
    counts = {
        name: types[f"Stock.{name}"]["count"] for name in "Item Tag Link Paired Local".split()
    }
    assert counts == {"Item": 50000, "Tag": 50000, "Link": 1000, "Paired": 303, "Local": 1}
    item, array = types["Stock.Item"], runtime.array_bytes + 200000 * 8
    assert (item["bytes"], item["retained_bytes"]) == (50000 * 40, 50000 * (40 + 24))
    assert types[LIST]["retained_bytes"] == types[LIST]["bytes"] + array + 50000 * (40 + 24)
    assert types["Stock.Link"]["retained_bytes"] == 1000 * 24
    assert types["Stock.Catalogue"]["retained_bytes"] == 24 + runtime.array_bytes + 8000
    assert item["path"] == [f"static {owner}items", LIST, "Stock.Item[]", "Stock.Item"]
    assert types["Stock.Link"]["path"] == [f"static {owner}chain", "Stock.Link"]
    assert types["Stock.Paired"]["path"] == [f"static {owner}pairs", "Stock.Pair[]", "Stock.Paired"]
    assert "stack" in types["Stock.Local"]["path"][0]
    # .NET does not list the static fields of generic types.
    assert types["Stock.Wide"]["path"][0] == (
        "static Stock.Store<Stock.Wide>.Held" if owner else "GC handle"
    )
    paired = types["Stock.Paired"]["bytes"] // 303
    for name, held in ("Stock.Wide", 2), ("Stock.Wide+Row[]", 100), ("Stock.Pair[]", 200):
        assert types[name]["retained_bytes"] == types[name]["bytes"] + held * paired

    summary = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=heapshot", "--traces", log)
    assert f"size: {shot['bytes']}, object count: {shot['count']}," in summary
    assert "50000 references from: Stock.Tag" in summary


@pytest.mark.parametrize("collector", ["major=marksweep-conc", "major=marksweep"])
def test_it_equals_monos_own_walk_of_the_same_collection(mono, programs, log, collector):
    host, program = mono.command(programs, "Heap")
    own = "--profile=log:nodefaults,gc,gcroot,heapshot,output=own.mlpd"
    with Workload(host, own, program, env=dict(os.environ, MONO_GC_PARAMS=collector)) as heap:
        heap.ask("keep 50000")
        number = int(heap.ask("shapes"))
        take_one(mono, heap, log)
        heap.finish()
    (ours,), theirs = report_of(log)["heap"], report_of("own.mlpd")["heap"][number]

    figures = "count", "references"  # its bytes are those of the objects' slots
    assert [ours[key] for key in figures] == [theirs[key] for key in figures]
    assert types_of(theirs)["Stock.Item"]["retained_bytes"] == 50000 * (40 + 24)
    assert types_of(theirs)["Stock.Item"]["path"][0] == "a static field of Stock.Program"


@pytest.mark.long
def test_with_the_server_collector(dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_gcServer", "1")
    with Workload(*dotnet.command(programs, "Heap")) as heap:
        heap.ask("keep 50000")
        take_one(dotnet, heap, log)

    item = types_of(report_of(log)["heap"][0])["Stock.Item"]
    assert (item["count"], item["path"][0]) == (50000, "static items")


def test_the_counter_counts_the_programs_own_full_collections(heap, log):
    with Recording(log, "-p", heap.pid, "--gc-dumps", "2") as recording:
        heap.ask("young")
        for count in 1, 2:
            heap.ask("chain 1000")
            heap.ask("collect")
            wait_for_shots(log, count)
        heap.ask("collect")
        printed = recording.stop().stdout
    report = report_of(log)

    assert [types_of(shot)["Stock.Link"]["count"] for shot in report["heap"]] == [1000, 2000]
    (growth,) = [row for row in report["growth"] if row["name"] == "Stock.Link"]
    assert (growth["delta_count"], growth["delta_bytes"]) == (1000, 24000)
    assert re.search(r"\+23.4 KiB .* Stock.Link", printed)


@pytest.mark.long
def test_below_zero_each_is_dumped_but_none_of_ours_and_none_is_split(heap, log):
    heap.ask("chain 300000")
    with Recording(
        log, "-p", heap.pid, "--gc-dumps", "-1", "--every", "100ms", "-f", "json"
    ) as recording:
        heap.ask("collect 2")
        time.sleep(2)
        whole = json.loads(recording.stop().stdout)

    shots = [shot for piece in sorted(Path().glob("*-*.mlpd")) for shot in report_of(piece)["heap"]]
    assert [(shot["partial"], types_of(shot)["Stock.Link"]["count"]) for shot in shots] == [
        (False, 300000)
    ] * 2
    assert len(whole["heap"]) == 2


@pytest.mark.long
def test_the_control_file(one_of_each, programs, log):
    control = Path("control")

    def rename_over(content):
        Path("new").write_bytes(content)
        Path("new").rename(control)

    with Workload(*one_of_each.command(programs, "Heap")) as heap:
        with Recording(log, "-p", heap.pid, "--gc-commands", control) as recording:
            assert "control is missing" in recording.stderr.readline()
            heap.ask("collect")
            time.sleep(0.3)
            changes = [
                lambda: control.write_bytes(b"\xef\xbb\xbf 1 \r\n"),
                control.touch,
                lambda: rename_over("1\r\n".encode("utf-16")),
            ]
            for count, change in enumerate(changes, 1):
                change()
                heap.ask("collect 2")
                wait_for_shots(log, count)
            rename_over(b"1")
            time.sleep(0.5)
            rename_over(b"none")
            assert "holds no whole number" in recording.stderr.readline()
            heap.ask("collect 2")
            wait_for_shots(log, 4)
            recording.stop()

    assert len(report_of(log)["heap"]) == 4


def test_a_signal_asks_for_one_beside_other_modes(runtime, heap, log):
    with Recording(log, "-p", heap.pid, "--gc-dumps", "0", "--lifetime", "--exact") as recording:
        heap.ask("chain 1000")
        heap.ask("collect")
        recording.process.send_signal(signal.SIGUSR1)
        if runtime.kind == "Mono":
            assert "waiting for the next full collection" in recording.stderr.readline()
            heap.ask("collect")
        wait_for_shots(log, 1)
        recording.stop()
    report = report_of(log)

    assert [types_of(shot)["Stock.Link"]["count"] for shot in report["heap"]] == [1000]
    assert [row["live_count"] for row in report["lifetime"] if row["name"] == "Stock.Link"] == [
        1000
    ]


def test_a_launch_gets_one_as_soon_as_it_can(one_of_each, programs, log):
    command = one_of_each.command(programs, "Heap")
    with Recording(log, "--heap-shot", "--", *command) as recording:
        assert recording.hear() == "ready"
        recording.ask("collect")
        wait_for_shots(log, 1)
        assert recording.finish().returncode == 0


def test_waiting_in_vain_fails(mono, programs, log):
    with Workload(*mono.command(programs, "Heap")) as heap:
        result = run(ALLOCBPF, "-p", heap.pid, "--heap-shot", "-d", "300ms", "-o", log)

    assert result.returncode == 1 and "ended before its next full collection" in result.stderr


def test_without_a_diagnostics_socket_it_says_why(newest_dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_EnableDiagnostics", "0")
    with Workload(*newest_dotnet.command(programs, "Heap")) as heap:
        result = run(ALLOCBPF, "-p", heap.pid, "--heap-shot", "-o", log)

    assert result.returncode == 1 and "DOTNET_EnableDiagnostics=0" in result.stderr


@pytest.mark.parametrize("rounds", [1, pytest.param(10, marks=pytest.mark.long)])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=lambda blow: blow.name)
def test_the_target_outlives_a_blow_at_any_moment(one_of_each, programs, log, blow, rounds):
    moments = random.Random(8)
    with Workload(*one_of_each.command(programs, "Heap")) as heap:
        heap.ask("chain 1000000")
        for _ in range(rounds):
            with Recording(log, "-p", heap.pid, "--gc-dumps", "1") as recording:
                heap.tell("collect")
                time.sleep(moments.uniform(0, 0.2))
                recording.process.send_signal(blow)
                assert int(heap.hear()) < int(heap.ask("collect"))
                recording.process.send_signal(signal.SIGCONT)
                if blow == signal.SIGSTOP:
                    wait_until(lambda: report_of(log)["heap"], "the snapshot", every_s=0.2)
                recording.process.send_signal(signal.SIGINT)
                recording.finish()
            shots = report_of(log)["heap"]
            assert len(shots) == 1 or (blow == signal.SIGKILL and not shots)
            for shot in shots:
                assert shot["partial"] or types_of(shot)["Stock.Link"]["count"] == 1000000
        take_one(one_of_each, heap, log)
        (shot,) = report_of(log)["heap"]
        assert (shot["partial"], types_of(shot)["Stock.Link"]["count"]) == (False, 1000000)
        assert heap.finish().returncode == 0


def test_three_at_once_take_turns_and_each_gets_the_heap_once(newest_dotnet, programs):
    logs = [Path(f"{number}.mlpd") for number in range(3)]
    with Workload(*newest_dotnet.command(programs, "Heap")) as heap, ExitStack() as stack:
        heap.ask("chain 200000")
        recordings = [
            stack.enter_context(Recording(log, "-p", heap.pid, "--gc-dumps", "0")) for log in logs
        ]
        for recording in recordings:
            recording.process.send_signal(signal.SIGUSR1)
        for recording in recordings:
            wait_for_shots(recording.log, 1)
            recording.stop()

    for log in logs:
        assert [types_of(shot)["Stock.Link"]["count"] for shot in report_of(log)["heap"]] == [
            200000
        ]


def test_a_snapshot_that_the_collector_did_not_wait_for_is_partial(mono, programs, log):
    with Workload(*mono.command(programs, "Heap")) as heap:
        with Recording(log, "-p", heap.pid, "--heap-shot") as recording:
            with recording.suspended():
                heap.ask("collect")
            result = recording.finish()

    assert result.returncode == 1 and "could not be finished" in result.stderr
    assert [shot["partial"] for shot in report_of(log)["heap"]] == [True]
