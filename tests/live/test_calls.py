"""--calls and --profile=logging, on Calls.cs."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from consumers import mprof_sections
from harness import ALLOCBPF, NOBODY, Recording, output_of, report_of, run, stacks_of, wait_until
from runtimes import DEBIAN_MONO, case, line_for

FIB_20 = 21891
MS = 1e6


def launch(runtime, programs, log, options, *scenarios):
    """The report, after checking that the program has printed what it does alone."""
    command = (*runtime.command(programs, "Calls"), *scenarios)
    alone = output_of(*command)
    printed = output_of(ALLOCBPF, "-o", log, *options.split(), "--", *command)
    assert printed.startswith(alone + "Process ")
    return report_of(log)


def assert_naps_took(elapsed_ns):
    """As the last program has timed them. Mono counts a sleep in whole ticks of a millisecond, so
    one may end nearly a tick early."""
    inside, around, per_second = map(int, Path("naps").read_text().split())
    probes_ns = 0.2 * MS  # their cost is a mean, so a little too much may be subtracted
    assert inside * 1e9 / per_second - probes_ns <= elapsed_ns <= around * 1e9 / per_second


def calls_in(report):
    return {row["name"].removeprefix("Calls.Known."): row for row in report["calls"]}


def counts_in(report):
    return {name: row["count"] for name, row in calls_in(report).items()}


@pytest.mark.long_on("Mono")
def test_counts_hold_through_inlining_tail_calls_and_tiers(runtime, programs, log):
    options = "--calls Known.* --calls box<T>::swap"
    report = launch(runtime, programs, log, options, "Fib", "Hot", "Tail")

    rounds = {"Tiny": 1, "Mix": 1, "Down": 4, "Even": 2, "Odd": 2, "Calls.Box<T>.Swap": 2}
    once = {"Fib": FIB_20, "Loop": 1, "Made.Known.Ping": 500, "Made.Known.Pong": 500}
    assert counts_in(report) == once | {name: 20000 * n for name, n in rounds.items()}
    assert (report["lost"], report["warnings"]) == (0, [])
    assert {
        (row["caller"][12:], row["callee"][12:]): row["count"] for row in report["callers"]
    } == {
        ("Fib", "Fib"): FIB_20 - 1,
        ("Down", "Down"): 60000,
        ("Even", "Odd"): 40000,
        ("Odd", "Even"): 20000,
    }


def test_exceptions_leave_the_stacks_balanced(runtime, programs, log):
    report = launch(runtime, programs, log, "--calls Known.*", "Throw")

    stacks = {";".join(s).replace("Calls.Known.", ""): n for s, n in stacks_of(log).items()}
    paths = """Clean Clean;Catch Clean;Catch;Crash Clean;Catch;Tiny Clean;Fail Clean;Fail;Fail
        Clean;Fail;Fail;Fail Replace Relay;Tiny Relay;Relay;Tiny""".split()
    paths += ["Relay;" * n + "Relay" for n in range(5)] + ["Relay;" * 5 + "Fail"]
    assert stacks == dict.fromkeys(paths, 100) | {"Replace;Fail": 200}
    assert max(row["elapsed_ns"] - row["application_ns"] for row in report["calls"]) < 300 * MS


def test_sleep_is_elapsed_time_and_no_application_time(runtime, programs, log):
    calls = calls_in(launch(runtime, programs, log, "--calls Nap,Burn", "Sleep", "Timed"))

    assert_naps_took(calls["Nap"]["elapsed_ns"])
    assert calls["Nap"]["application_ns"] < 5 * MS
    assert 90 * MS < calls["Burn"]["application_ns"] <= calls["Burn"]["elapsed_ns"]


@pytest.mark.long
def test_not_one_of_many_sleeps_is_application_or_running_time(runtime, programs, log):
    command = case(runtime, programs, "Naps")
    output_of(ALLOCBPF, "-o", log, "--calls", "Naps.Nap", "--timeline", "--", *command)

    report = report_of(log)
    (naps,) = report["calls"]
    assert naps["count"] == 900 and naps["elapsed_ns"] > 900 * 99 * MS
    assert naps["application_ns"] < 100 * MS
    others = [row for row in report["timeline"]["threads"] if row["tid"] != row["pid"]]
    assert len(others) >= 60 and max(row["running_ns"] for row in others) < 100 * MS


def test_threads_and_what_the_probes_cost(runtime, programs, log):
    report = launch(runtime, programs, log, "--calls Known.Fib --stat -F 999", "Threads")

    (fib,) = report["calls"]
    assert fib["count"] == 4 * FIB_20 and max(map(len, stacks_of(log, "--metric", "calls"))) == 20
    samples = {row["name"]: row["total"] for row in report["cpu"]["methods"]}["Calls.Known.Fib"]
    assert fib["application_ns"] < samples * MS / 2, "nearly all of its samples are in the probes"


def test_precompiled_and_async_methods(runtime, programs, log):
    options = "--calls System.Version.CompareTo --calls Known.Later"
    counts = counts_in(launch(runtime, programs, log, options, "Library", "Await"))

    assert (counts["System.Version.CompareTo"], counts["Later"]) == (1000, 1)
    assert [n for name, n in counts.items() if name.endswith("MoveNext")] == [2]


def test_other_modules_keep_their_precompiled_code(dotnet, programs, log):
    report = launch(dotnet, programs, log, "--calls Known.Fib --jit", "Fib", "Library")

    assert "Calls.Known.Fib" in str(report["jit"]) and len(report["jit"]) < 30


@pytest.mark.long
def test_a_busy_thread_can_be_stopped_for_collections(runtime, programs, log):
    report = launch(runtime, programs, log, "--calls Known.Fib --gc", "Collect")

    assert counts_in(report) == {"Fib": 635621} and len(report["gc"]) > 15


@pytest.mark.long
def test_every_method_beside_allocations_and_lifetimes(runtime, programs, log):
    report = launch(runtime, programs, log, "--calls * --exact --lifetime", "Objects", "Throw")

    counts = counts_in(report)
    (leaves,) = [row for row in report["lifetime"] if row["name"] == "Calls.Leaf"]
    assert (counts["Make"], counts["Calls.Leaf..ctor"], counts["Fail"]) == (3000, 3000, 600)
    assert (leaves["freed_count"] + leaves["live_count"], report["lost"]) == (3000, 0)
    assert max(map(len, stacks_of(log, "--metric", "calls"))) < 100


@pytest.mark.long
def test_a_call_that_never_returns_and_one_that_is_very_deep(runtime, programs, log):
    calls = calls_in(launch(runtime, programs, log, "--calls Known.*", "Deep", "Leave"))

    assert calls["Down"]["count"] == 6001
    # Its thread may be the one that frees the process's memory.
    assert calls["Nap"]["elapsed_ns"] - calls["Nap"]["application_ns"] > 50 * MS


@pytest.mark.long_on("Mono")
def test_pieces_carry_the_calls_that_are_open(one_of_each, programs, log):
    command = (*one_of_each.command(programs, "Calls"), "Sleep", "Fib", "Sleep", "Fib", "Timed")
    options = ("--calls", "Known.*,Program.Main", "--every", "150ms")
    output_of(ALLOCBPF, "-o", log, *options, "--", *command)
    pieces = sorted(Path().glob("test-*.mlpd"))

    calls = calls_in(report_of(*pieces))
    assert len(pieces) > 2 and calls["Fib"]["count"] == 2 * FIB_20
    assert calls["Calls.Program.Main"]["count"] == 1
    assert_naps_took(calls["Nap"]["elapsed_ns"])
    assert {stack[0] for piece in pieces for stack in stacks_of(piece)} == {"Calls.Program.Main"}


@pytest.mark.long_on(".NET")
def test_monos_decoder_counts_the_same(one_of_each, programs, log):
    launch(one_of_each, programs, log, "--calls Known.*", "Fib", "Throw")

    summary = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=call", "--verbose", log)
    assert re.search(rf" {FIB_20} Calls.Known.Fib\n", summary)
    assert re.search(r" 600 Calls.Known.Fail\n", summary) and "unmatched" not in summary


def test_calls_in_monos_own_log(programs, log):
    host, program = DEBIAN_MONO.command(programs, "Calls")
    output_of(host, f"--profile=log:calls,output={log}", program, "Fib", "Sleep", "Throw", "Timed")

    calls = calls_in(report_of(log))
    assert (calls["Fib"]["count"], calls["Fail"]["count"]) == (FIB_20, 600)
    assert_naps_took(calls["Nap"]["elapsed_ns"])
    assert "wrapper" not in str(calls)


def test_a_pattern_that_matches_nothing_warns(one_of_each, programs, log):
    report = launch(one_of_each, programs, log, "--calls Calls.Known --calls fib", "Fib")

    (warning,) = report["warnings"]
    assert "no method that ran matches --calls Calls.Known." in warning


def test_a_command_that_drops_the_environment_warns(programs, log):
    line = line_for(DEBIAN_MONO, programs, "Calls", "Fib").split()
    result = run(ALLOCBPF, "-o", log, "--calls", "*", "--", "env", "-i", *line)

    assert result.returncode == 0 and "did not load the agent" in result.stderr


@pytest.mark.long_on("Mono")
def test_the_target_goes_on_when_allocbpf_is_killed(one_of_each, programs, log):
    command = one_of_each.command(programs, "Calls")
    with Recording(log, "--calls", "Known.*", "--", *command) as recording:
        recording.hear()
        recording.tell("Collect")
        wait_until(lambda: log.stat().st_size > 100_000, "calls")
        recording.process.send_signal(signal.SIGKILL)

        assert (recording.hear(), recording.ask("Fib")) == ("0", "6765")
    assert 0 < counts_in(report_of(log))["Fib"] <= 635621


@pytest.fixture
def copy():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        shutil.copytree(ALLOCBPF.with_name("agents"), Path(directory, "agents"))
        yield Path(shutil.copy(ALLOCBPF, directory))


@pytest.mark.parametrize(
    "change, message",
    [
        ("chmod o+w agents/liballocbpf_coreclr.so", "others can change"),
        ("chmod 1777 agents", "others can change"),
        ("chmod o+w .", "others can change"),
        ("chown 12345 agents", "others can change"),
        ("chmod 700 agents", "cannot open"),
        ("rm agents/libmono-profiler-allocbpf.so", "is missing"),
        ("true", "recording Calls.exe"),
    ],
)
def test_agents_come_only_from_a_safe_place(programs, copy, log, change, message):
    output_of("sh", "-c", change, cwd=copy.parent)
    caller = dict(os.environ, SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY))
    command = (*DEBIAN_MONO.command(programs, "Calls"), "Fib")
    result = run(copy, "-o", log, "--calls", "Known.Fib", "--", *command, env=caller)

    assert message in result.stderr and result.returncode == (change != "true")
    assert ("21,891" in result.stdout) == (change == "true")


def logging(runtime, programs, options, *scenarios, file="profiler-log.prof"):
    command = (*runtime.command(programs, "Calls"), *scenarios)
    output_of(ALLOCBPF, f"--profile=logging:{options}", "--", *command)
    return mprof_sections(file)


@pytest.mark.long_on(".NET")
def test_the_logging_profilers_samples(one_of_each, programs):
    hits = logging(one_of_each, programs, "s", "Busy")["statistical"]

    assert float(re.search(r"([\d.]+)% \(\d+\) Calls.Known.Loop", hits)[1]) > 60


@pytest.mark.long_on(".NET")
def test_the_logging_profilers_calls_and_allocations(one_of_each, programs):
    sections = logging(one_of_each, programs, "c,a", "Fib", "Objects")

    assert "72000 bytes (3000 instances) from Calls.Known.Make" in sections["allocations"]
    assert f"{FIB_20 - 1} calls from Calls.Known.Fib" in sections["execution"]


@pytest.mark.long_on(".NET")
def test_the_logging_profilers_compilations_in_a_named_file(one_of_each, programs):
    options = "c,j,o=mydata.mprof"
    sections = logging(one_of_each, programs, options, "Sleep", "Timed", file="mydata.mprof")

    seconds = re.search(r"\(([\d.]+)s\) Calls.Known.Nap", sections["execution"])[1]
    assert_naps_took(float(seconds) * 1e9)
    assert "Calls.Known.Burn" in sections["jit"] and "allocations" not in sections


@pytest.mark.long
@pytest.mark.parametrize("options, dumps", [("f", 0), ("f,gcd=2", 2), ("h,gcc=dumps,tbs=1", 1)])
def test_the_logging_profilers_counter_governs_dumps(one_of_each, programs, options, dumps):
    Path("dumps").write_text("1\n")
    heap = logging(one_of_each, programs, options, "Objects").get("heap", "")

    leaves = [(int(a), int(b)) for a, b in re.findall(r"Calls.Leaf (\d+) bytes .(\d+) freed", heap)]
    assert len(leaves) == dumps and all(live < 100 and freed > 23900 for live, freed in leaves)
