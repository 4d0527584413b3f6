"""What holds the memory, the usual causes, and native memory, on Leaks.cs."""

import gzip
import json
import re
import signal
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    DOWNLOADS,
    Recording,
    Workload,
    output_of,
    report_of,
    stacks_of,
    status_of,
    wait_until,
)
from runtimes import Mono

SECRET = "hunter2"
FIRST_SCREEN_LINES = 30
ORDERS = (
    "subscribe 10000,cache 20000,strings 30000,lists 5000,keys 2000,await 5000,unload,"
    "finalize 3000,pin 2000"
)


@pytest.fixture
def leaks(runtime, programs):
    with Workload(*runtime.command(programs, "Leaks")) as workload:
        yield workload


def shoot(target, log, *options):
    return output_of(ALLOCBPF, "-p", target.pid, "--heap-shot", "-o", log, *options)


def count_of(shot, name):
    return sum(row["count"] for row in shot["types"] if row["name"] == name)


def test_the_first_screen_names_each_cause(runtime, leaks, log):
    for order in ORDERS.split(","):
        leaks.ask(order)
    collections = leaks.ask("collections")
    text = shoot(leaks, log, "--show-strings", "--metric", "retained", "-o", "heap.folded")
    (shot,) = report_of(log)["heap"]
    screen = "\n".join(text.splitlines()[:FIRST_SCREEN_LINES])

    assert leaks.ask("collections") == collections
    for line in (
        "static Shop.Leaks.prices → Shop.Prices.Cache → Shop.Quote ×20,000",
        "event with many subscribers: static Shop.Feed.Changed → Shop.Cart ×10,000",
        "pinned objects: pinned GC handle → Byte[]",
    ):
        assert line in screen
    assert "Shop.Key [as a weak table's key] → Shop.Extra" in text
    causes = {row["cause"]: row for row in shot["causes"]}
    assert {cause: row["count"] for cause, row in causes.items()} == {
        "subscribers": 10000,
        "duplicate_strings": pytest.approx(30000, abs=1),  # one of them, or the literal, is first
        "empty_collections": 5000,
        "unfinished_async": 5000,
        "finalizer_queue": 2999,
        "pinned": 2000,
    } | ({"unloading_assemblies": 1} if runtime.kind == ".NET" else {})
    assert causes["empty_collections"]["bytes"] == 5000 * 99 * 4
    assert causes["pinned"]["bytes"] == pytest.approx(2000 * 2000, rel=0.1)
    folded = Path("heap.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == shot["bytes"]

    stored = log.read_bytes()
    stored = gzip.decompress(stored) if stored.startswith(b"\x1f\x8b") else stored
    assert SECRET in text and SECRET not in shoot(leaks, log)
    assert b"Shop.Cart" in stored
    assert SECRET.encode() not in stored and SECRET.encode("utf-16-le") not in stored


@pytest.mark.long
def test_mono_6_12_0_90(programs, log):
    mono = Mono("6.12.0.90", DOWNLOADS / "mono-6.12.0.90")
    with Workload(*mono.command(programs, "Leaks")) as leaks:
        leaks.ask("cache 20000")
        assert "Shop.Prices.Cache → Shop.Quote ×20,000" in shoot(leaks, log)


@pytest.mark.long
def test_two_snapshots_give_what_grew_by_retainer(leaks, log):
    leaks.ask("cache 20000")
    leaks.ask("subscribe 1000")
    shoot(leaks, "old.mlpd")
    with Recording(log, "-p", leaks.pid, "--gc-dumps", "0") as recording:
        for count in 1, 2:
            recording.process.send_signal(signal.SIGUSR1)
            wait_until(lambda: len(report_of(log)["heap"]) == count, "a snapshot", every_s=0.2)
            leaks.ask("subscribe 5000")
        text = recording.stop().stdout

    grown = r"What grew, by retainer\n.*\n.*static Shop.Feed.Changed → Shop.Cart ×6,000"
    assert re.search(grown, text)
    assert re.search(grown, output_of(ALLOCBPF, "diff", "old.mlpd", log))


@pytest.mark.long
@pytest.mark.parametrize("server", ["0", "1"], ids=["workstation", "server"])
@pytest.mark.parametrize("order", ["mutate", "background"])
def test_a_heap_that_changes_and_is_collected(runtime, programs, log, monkeypatch, order, server):
    """Each of two threads has at most one new tree in hand, and its stack may hold a few old."""
    monkeypatch.setenv("DOTNET_gcServer", server)
    monkeypatch.setenv("MONO_GC_PARAMS", "major=marksweep" + "-conc" * int(server))
    with Workload(*runtime.command(programs, "Leaks")) as leaks:
        leaks.ask("trees 3000")
        leaks.ask(f"{order} 2")
        for _ in range(8):
            report = json.loads(shoot(leaks, log, "-f", "json"))
            (shot,) = report["heap"]
            (trees,) = [row for row in shot["retainers"] if "Leaks.trees" in row["text"]]

            assert not shot["partial"] and report["warnings"] == []
            assert 300000 <= count_of(shot, "Shop.Node") <= 301000
            assert trees["retained_bytes"] > 0.99 * shot["bytes"]


def test_where_the_memory_is(runtime, leaks, log):
    leaks.ask("trees 2000")
    native_bytes = int(leaks.ask("large 200"))
    leaks.ask("collect")
    heap_bytes = int(leaks.ask("heap"))
    report = json.loads(
        output_of(ALLOCBPF, "-p", leaks.pid, "-d", "200ms", "-o", log, "-f", "json")
    )
    last = report["memory"][-1]

    assert last["rss_bytes"] == pytest.approx(1024 * int(status_of(leaks.pid, "VmRSS")), rel=0.05)
    assert heap_bytes * 0.95 < last["managed_bytes"] < heap_bytes * 1.1 + 32e6
    assert native_bytes < last["native_bytes"] < native_bytes + 16e6
    assert last["code_bytes"] and last["stack_bytes"] and last["file_bytes"]
    if runtime.kind == ".NET":
        used = sum(last["generation_bytes"]) - last["fragmented_bytes"]
        assert used == pytest.approx(heap_bytes, rel=0.02)


@pytest.mark.long
def test_a_native_leak_in_a_launch(runtime, programs, log):
    with Recording(log, "--native", "--", *runtime.command(programs, "Leaks")) as recording:
        recording.hear()
        leaked = int(recording.ask("small 3000"))
        recording.finish()
    stacks = stacks_of(log, "--metric", "native", "--method", "Leaks.LeakNative")

    assert sum(stacks.values()) == pytest.approx(leaked, rel=0.2)


@pytest.mark.long_on("Mono")
@pytest.mark.parametrize("blocks", ["small", pytest.param("large", marks=pytest.mark.long)])
def test_a_native_leak_has_its_method_and_its_size(leaks, log, blocks):
    with Recording(log, "-p", leaks.pid, "--native") as recording:
        leaked = int(leaks.ask(f"{blocks} 3000"))
        text = recording.stop().stdout
    stacks = stacks_of(Path(log), "--metric", "native")

    def held_in(method):
        return sum(size for frames, size in stacks.items() if any(method in one for one in frames))

    assert "Shop.Leaks.LeakNative in Leaks.cs:" in "".join(text.splitlines()[:FIRST_SCREEN_LINES])
    assert held_in("Leaks.LeakNative") == pytest.approx(leaked, rel=0.2)
    assert held_in("Leaks.Borrow") < leaked / 50
