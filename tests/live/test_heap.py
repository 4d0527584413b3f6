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
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, status_of, wait_until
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


def take_one(heap, log, *options):
    return output_of(ALLOCBPF, "-p", heap.pid, "--heap-shot", "-o", log, *options)


@pytest.mark.every_runtime
def test_counts_retained_sizes_and_paths(runtime, heap, log):
    for order in "keep 50000", "shapes", "chain 1000":
        heap.ask(order)
    printed = json.loads(take_one(heap, log, "-f", "json"))
    (shot,) = report_of(log)["heap"]
    types = types_of(shot)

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
    assert item["path"] == ["static Stock.Program.items", LIST, "Stock.Item[]", "Stock.Item"]
    assert types["Stock.Link"]["path"] == ["static Stock.Program.chain", "Stock.Link"]
    assert types["Stock.Paired"]["path"] == [
        "static Stock.Program.pairs",
        "Stock.Pair[]",
        "Stock.Paired",
    ]
    assert "stack" in types["Stock.Local"]["path"][0]
    assert types["Stock.Wide"]["path"][0] == "static Stock.Store<Stock.Wide>.Held"
    paired = types["Stock.Paired"]["bytes"] // 303
    for name, held in ("Stock.Wide", 2), ("Stock.Wide+Row[]", 100), ("Stock.Pair[]", 200):
        assert types[name]["retained_bytes"] == types[name]["bytes"] + held * paired

    summary = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=heapshot", "--traces", log)
    assert f"size: {shot['bytes']}, object count: {shot['count']}," in summary
    assert "50000 references from: Stock.Tag" in summary


@pytest.mark.parametrize(
    "collector", ["major=marksweep-conc", pytest.param("major=marksweep", marks=pytest.mark.long)]
)
def test_it_equals_monos_own_walk_of_the_same_collection(mono, programs, log, collector):
    host, program = mono.command(programs, "Heap")
    own = "--profile=log:nodefaults,gc,gcroot,heapshot,output=own.mlpd"
    with Workload(host, own, program, env=dict(os.environ, MONO_GC_PARAMS=collector)) as heap:
        heap.ask("keep 50000")
        number = int(heap.ask("shapes"))
        with Recording(log, "-p", heap.pid, "--gc-dumps", "1") as recording:
            heap.ask("collect")
            wait_for_shots(log, 1)
            recording.stop()
        heap.finish()
    (ours,), theirs = report_of(log)["heap"], report_of("own.mlpd")["heap"][number]

    figures = "count", "references"  # its bytes are those of the objects' slots
    assert [ours[key] for key in figures] == [theirs[key] for key in figures]
    assert types_of(theirs)["Stock.Item"]["retained_bytes"] == 50000 * (40 + 24)
    assert types_of(theirs)["Stock.Item"]["path"][0] == "a static field of Stock.Program"


@pytest.mark.long
@pytest.mark.parametrize("settings", ["gcServer=1", "GCName=libclrgc.so", "EnableDiagnostics=0"])
def test_however_dotnet_is_set_up(dotnet, programs, log, monkeypatch, settings):
    monkeypatch.setenv(*f"DOTNET_{settings}".split("="))
    with Workload(*dotnet.command(programs, "Heap")) as heap:
        heap.ask("keep 50000")
        take_one(heap, log)

    item = types_of(report_of(log)["heap"][0])["Stock.Item"]
    assert (item["count"], item["path"][0]) == (50000, "static Stock.Program.items")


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


def test_a_signal_asks_for_one_beside_other_modes(heap, log):
    with Recording(log, "-p", heap.pid, "--gc-dumps", "0", "--lifetime", "--exact") as recording:
        heap.ask("chain 1000")
        heap.ask("collect")
        recording.process.send_signal(signal.SIGUSR1)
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
        wait_for_shots(log, 1)
        assert recording.finish().returncode == 0


@pytest.mark.long_on(".NET")
def test_garbage_is_counted_apart(runtime, programs, log):
    """It is old, so that on Mono it lies in blocks."""
    with Workload(*runtime.command(programs, "Heap")) as heap:
        for order in "chain 10000", "collect 2", "drop":
            heap.ask(order)
        take_one(heap, log)
    (shot,) = report_of(log)["heap"]

    assert "Stock.Link" not in types_of(shot) and 10000 <= shot["dead_count"] < 10200


def test_a_stopped_process_gives_one_and_stays_stopped(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Heap")) as heap:
        collections = heap.ask("chain 1000")
        heap.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(heap.pid, "State") == "T", "the stop")
        take_one(heap, log)

        assert status_of(heap.pid, "State") == "T"
        heap.process.send_signal(signal.SIGCONT)
        assert heap.ask("nothing") == collections
    assert types_of(report_of(log)["heap"][0])["Stock.Link"]["count"] == 1000


@pytest.mark.long
def test_the_target_outlives_200_kills(one_of_each, programs, log):
    moments, held = random.Random(20), 0
    with Workload(*one_of_each.command(programs, "Heap")) as heap:
        heap.ask("chain 4000000")
        for _ in range(200):
            with Recording(log, "-p", heap.pid, "--heap-shot"):
                end = time.monotonic() + moments.uniform(0, 0.4)
                while time.monotonic() < end and status_of(heap.pid, "TracerPid") == "0":
                    pass
                time.sleep(moments.uniform(0, 0.02))
                held += status_of(heap.pid, "TracerPid") != "0"
            assert heap.ask("nothing").isdigit()
        take_one(heap, log)
        assert heap.finish().returncode == 0

    assert held > 20 and types_of(report_of(log)["heap"][0])["Stock.Link"]["count"] == 4000000


def outcome_in(log):
    report = report_of(log)
    return report["heap"], [line for line in report["warnings"] if "the hold ended before" in line]


@pytest.mark.parametrize("rounds", [1, pytest.param(10, marks=pytest.mark.long)])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=lambda blow: blow.name)
@pytest.mark.long_on("Mono")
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
                    wait_until(lambda: any(outcome_in(log)), "the snapshot", every_s=0.2)
                recording.process.send_signal(signal.SIGINT)
                recording.finish()
            shots, refusals = outcome_in(log)
            assert len(shots + refusals) in ([0, 1] if blow == signal.SIGKILL else [1])
            for shot in shots:
                assert shot["partial"] or types_of(shot)["Stock.Link"]["count"] == 1000000
        take_one(heap, log)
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
