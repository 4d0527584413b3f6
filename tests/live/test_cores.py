"""allocbpf report on core dumps, and Microsoft's tools on the same."""

import json
import os
import random
import resource
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import ALLOCBPF, Workload, assert_refused, output_of, report_of, run
from microsoft_tools import census, tool
from runtimes import DOTNETS, POWERSHELL

CORE = Path("core")
STALE_BYTES = 100000  # what a few dozen threads have left on their stacks
ORDERS = "subscribe 2000", "cache 20000", "keys 2000", "await 1000", "pin 1000"


def gcore(_, target):
    output_of("gcore", "-o", CORE, target.pid)
    Path(f"{CORE}.{target.pid}").rename(CORE)


def kernel(_, target):
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("this kernel does not write cores to the working folder")
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    target.process.send_signal(signal.SIGXCPU)  # which neither runtime handles at first
    target.process.wait()
    next(Path().glob("core*")).rename(CORE)


def createdump(dotnet, target, kind="--withheap"):
    output_of(dotnet.binary.with_name("createdump"), kind, "-f", CORE.resolve(), target.pid)


def dotnet_dump(_, target):
    output_of(*tool("dotnet-dump"), "collect", "-p", target.pid, "-o", CORE.resolve())


@pytest.fixture(autouse=True)
def no_core_stays():
    yield
    CORE.unlink(missing_ok=True)


def check_same_as_live(runtime, programs, log, dump):
    def own(shot):
        return [row for row in shot["types"] if row["name"].startswith("Shop.")]

    with Workload(*runtime.command(programs, "Leaks")) as leaks:
        for order in ORDERS:
            leaks.ask(order)
        output_of(ALLOCBPF, "-p", leaks.pid, "--heap-shot", "-o", log)
        dump(runtime, leaks)
    (live,), (dumped,) = report_of(log)["heap"], report_of(CORE)["heap"]

    assert len(own(live)) > 5 and own(dumped) == own(live)
    assert dumped["retainers"][:3] == live["retainers"][:3] and dumped["causes"] == live["causes"]


@pytest.mark.parametrize("dump", [createdump, pytest.param(dotnet_dump, marks=pytest.mark.long)])
def test_microsofts_dumps_give_the_live_report(dotnet, programs, log, dump):
    check_same_as_live(dotnet, programs, log, dump)


@pytest.mark.long
@pytest.mark.parametrize("dump", [gcore, kernel])
def test_plain_cores_give_the_live_report(runtime, programs, log, dump, monkeypatch):
    monkeypatch.setenv("DOTNET_GCHeapHardLimit", "8000000")  # gcore writes all that is reserved
    check_same_as_live(runtime, programs, log, dump)


@pytest.mark.long
def test_a_dump_that_cannot_be_used_is_refused(dotnet, programs, tmp_path):
    app = tmp_path / "dotnet"
    shutil.copytree(programs / "dotnet", app)
    with Workload(*dotnet.command(tmp_path, "Leaks")) as leaks:
        createdump(dotnet, leaks, "--normal")
        assert_refused(run(ALLOCBPF, "report", CORE), "does not have the heap", "--type Heap")
        createdump(dotnet, leaks)

    Path("empty").mkdir()
    assert_refused(run(ALLOCBPF, "report", CORE, "--sysroot", "empty"), "not here", "--sysroot")
    other = DOTNETS[DOTNETS.index(dotnet) - 1]
    shutil.copy(other.binary, "empty")
    assert_refused(
        run(ALLOCBPF, "report", CORE, "--sysroot", "empty"), "another build", "--sysroot"
    )
    shutil.copy(app / "Heap.dll", app / "Leaks.dll")
    assert_refused(run(ALLOCBPF, "report", CORE), "Leaks.dll is another build", "--sysroot")
    os.truncate(CORE, CORE.stat().st_size // 10)
    assert_refused(run(ALLOCBPF, "report", CORE), "cut short", "Copy it again")


@pytest.mark.parametrize("rounds", [3, pytest.param(150, marks=pytest.mark.long)])
def test_a_damaged_dump_gets_a_report_or_an_error(newest_dotnet, programs, rounds):
    """Words that look like pointers change places."""
    with Workload(*newest_dotnet.command(programs, "Leaks")) as leaks:
        leaks.ask("subscribe 200")
        createdump(newest_dotnet, leaks)
    chance, codes = random.Random(20), Counter()
    with CORE.open("r+b", buffering=0) as file:
        words = memoryview(file.read(CORE.stat().st_size // 8 * 8)).cast("Q")
        places = [at for at in chance.sample(range(len(words)), 500000) if words[at] >> 44 == 7]
        for _ in range(rounds):
            changed = chance.sample(places, 100)
            for at, source in zip(changed, changed[::-1]):
                os.pwrite(file.fileno(), words[source : source + 1], 8 * at)
            result = run(ALLOCBPF, "report", CORE)
            codes[result.returncode] += 1
            assert not result.returncode or result.stderr.startswith("allocbpf: "), result.stderr
            for at in changed:
                os.pwrite(file.fileno(), words[at : at + 1], 8 * at)

    assert codes[0] and set(codes) <= {0, 1}


def check_against_clrmd():
    """A stale word on a stack keeps an object alive for us, and not for ClrMD."""
    (shot,) = report_of(CORE)["heap"]
    theirs = {}
    for line in output_of(*census(), CORE).splitlines():
        name, *sums = line.split("\t")
        known = theirs.get(name := name.replace(", ", ","), [0] * 4)
        theirs[name] = [old + int(new) for old, new in zip(known, sums)]
    count, size, live_count, live_size = map(sum, zip(*theirs.values()))
    alike = [(row, theirs[row["name"]]) for row in shot["types"] if row["name"] in theirs]

    assert (shot["count"] + shot["dead_count"], shot["bytes"] + shot["dead_bytes"]) == (count, size)
    assert live_count <= shot["count"] and live_size <= shot["bytes"] <= live_size + STALE_BYTES
    # Those that it spells otherwise are checked together.
    assert live_count - sum(sums[2] for _, sums in alike) <= shot["count"] - sum(
        row["count"] for row, _ in alike
    )
    assert sum(row["count"] for row, _ in alike) > 0.95 * shot["count"]
    for row, (count, size, live_count, live_size) in alike:
        assert live_count <= row["count"] <= count and live_size <= row["bytes"] <= size, row


@pytest.mark.long
@pytest.mark.parametrize("server", ["0", "1"], ids=["workstation", "server"])
def test_a_known_program_is_as_clrmd_says(dotnet, programs, monkeypatch, server):
    monkeypatch.setenv("DOTNET_gcServer", server)
    monkeypatch.setenv("DOTNET_GCDynamicAdaptationMode", "0")  # or ClrMD misses static fields
    with Workload(*dotnet.command(programs, "Leaks")) as leaks:
        for order in *ORDERS, "unload", "finalize 100":
            leaks.ask(order)
        createdump(dotnet, leaks)
    check_against_clrmd()


@pytest.mark.long
def test_powershell_is_as_clrmd_says(newest_dotnet, tmp_path):
    script = "$all = Get-Command; [GC]::Collect(); 'ready'; [Console]::ReadLine()"
    environment = dict(os.environ, DOTNET_ROOT=str(newest_dotnet.root), HOME=str(tmp_path))
    with Workload(POWERSHELL, "-NoProfile", "-c", script, env=environment) as shell:
        dotnet_dump(None, shell)
    check_against_clrmd()


@pytest.mark.long
def test_a_service_is_as_clrmd_says(dotnet, programs):
    with Workload(*dotnet.command(programs, "Service")) as service:
        output_of("wrk", "-t1", "-c4", "-d1s", f"{service.greeting}/orders/50")
        createdump(dotnet, service)
    check_against_clrmd()


@pytest.mark.long
def test_dotnet_gcdump_opens_our_gcdump(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Leaks")) as leaks:
        leaks.ask("cache 20000")
        options = "--heap-shot", "-o", log, "-o", "heap.gcdump", "-f", "json"
        (shot,) = json.loads(output_of(ALLOCBPF, "-p", leaks.pid, *options))["heap"]
    lines = [
        line.split()
        for line in output_of(*tool("dotnet-gcdump"), "report", "heap.gcdump").splitlines()
    ]

    assert [f"{shot['bytes']:,}", "GC", "Heap", "bytes"] in lines
    assert ["24", "20,000", "Shop.Quote"] in lines
