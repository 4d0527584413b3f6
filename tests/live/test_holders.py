"""Which lock was waited for, and what its holder did meanwhile, on Holders.cs."""

import json

import pytest
from harness import ALLOCBPF, Recording, Workload, in_pid_namespace, report_of, stacks_of
from runtimes import CASES, Mono, case

TYPES = {
    "monitor": "System.Object",
    "lock": "System.Threading.Lock",
    "semaphore": "System.Threading.SemaphoreSlim",
    "writer": "System.Threading.ReaderWriterLockSlim",
    "native": "native mutex",
}
LONG = pytest.mark.long


def record(runtime, programs, log, scenario, *options):
    """The part of the report, and the workload's answer."""
    if scenario.endswith(" lock") and (isinstance(runtime, Mono) or runtime.version == "8"):
        scenario = scenario.replace("lock", "monitor")  # which is what `lock` means there
    with Workload(*case(runtime, programs, "Holders")) as workload:
        with Recording(log, "-p", workload.pid, "--contention", *options) as recording:
            answer = json.loads(workload.ask(scenario))
            recording.stop()
    contention = report_of(log)["contention"]

    for name in {lock["name"] for lock in contention["resources"]}:
        waited, held = (
            sum(row["wait_ns"] for row in contention[table] if row["name"] == name)
            for table in ("resources", "holders")
        )
        assert held == waited
    assert contention["resources"][0]["type"] == TYPES[scenario.split()[-1]]
    return contention, answer


def held_ns(contention, lock, activity, method=None):
    return sum(
        row["wait_ns"]
        for row in contention["holders"]
        if (row["name"], row["activity"]) == (lock["name"], activity)
        and (not method or f"Holders.Program.{method}" in row["stack"])
    )


def share(contention, lock, *doing):
    return held_ns(contention, lock, *doing) / lock["wait_ns"]


def line_of(text):
    lines = (CASES / "Holders.cs").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


def assert_twins(runtime, programs, log, kind):
    contention, waits = record(runtime, programs, log, f"Twins {kind}")
    locks = [lock for lock in contention["resources"] if "#" in lock["name"]]
    held = [
        {lock["name"]: ns for lock in locks if (ns := held_ns(contention, lock, *doing))}
        for doing in (("sleep", "Nap"), ("running", "Crunch"))
    ]

    assert len(held[0]) == len(held[1]) == 1 and held[0].keys() != held[1].keys()
    assert [sum(each.values()) for each in held] == pytest.approx(waits, rel=0.2)
    top = next(row for row in contention["holders"] if row["activity"] == "sleep")
    assert (top["method"], top["line"]) == ("Holders.Program.Nap", line_of("the holder sleeps"))


@pytest.mark.long_on("Mono")
def test_twins_have_a_row_and_a_holder_each(one_of_each, programs, log):
    assert_twins(one_of_each, programs, log, "lock")

    leaves = {stack[-2:] for stack in stacks_of(log, "--metric", "holder", "--just-my-code")}
    assert any(method == "Holders.Program.Nap" and " in " in lock for method, lock in leaves)


@LONG
@pytest.mark.parametrize("kind", TYPES)
def test_so_do_twins_of_every_kind_as_they_move(runtime, programs, log, kind):
    has_only_an_address = kind == "semaphore" and not isinstance(runtime, Mono)

    assert_twins(runtime, programs, log, kind if has_only_an_address else f"moving {kind}")


@LONG
@pytest.mark.parametrize("kind", ["monitor", "lock", "semaphore"])
def test_a_holder_that_waits_for_another_lock(runtime, programs, log, kind):
    contention, _ = record(runtime, programs, log, f"Nested {kind}")
    locks = contention["resources"][:2]

    outer, inner = sorted(locks, key=lambda lock: share(contention, lock, "sleep"))
    assert share(contention, outer, "lock", "PassInner") > 0.7
    assert share(contention, inner, "sleep", "Nap") > 0.7


@LONG
def test_a_holder_that_reads_a_socket(runtime, programs, log):
    contention, _ = record(runtime, programs, log, "Reading monitor", "--timeline")

    assert share(contention, contention["resources"][0], "io", "Fetch") > 0.7


@LONG
@pytest.mark.parametrize("kind", ["monitor", "lock"])
def test_short_holds_go_to_the_work_inside_the_lock(runtime, programs, log, kind):
    contention, waited = record(runtime, programs, log, f"Brief {kind}")
    lock = contention["resources"][0]

    assert held_ns(contention, lock, "running", "Inside") == pytest.approx(waited, rel=0.5)
    assert held_ns(contention, lock, "running", "Outside") == 0


@LONG
def test_a_holder_that_never_wakes_the_waiter(runtime, programs, log):
    contention, _ = record(runtime, programs, log, "GivingUp monitor")
    expected = ("unknown",) if isinstance(runtime, Mono) else ("sleep", "Nap")

    assert share(contention, contention["resources"][0], *expected) > 0.7


@LONG
def test_so_it_is_in_a_container(newest_dotnet, programs, log):
    command = case(newest_dotnet, programs, "Holders")
    line = " ".join(map(str, command))
    inner = f"echo GivingUp | unshare --pid --fork --mount-proc {line}"
    result = in_pid_namespace(f"{ALLOCBPF} --contention -o {log} -- sh -c '{inner}'")
    contention = report_of(log)["contention"]

    assert result.returncode == 0, result.stderr
    assert share(contention, contention["resources"][0], "sleep", "Nap") > 0.7


@LONG
def test_an_idle_thread_is_not_blamed_for_an_await(dotnet, programs, log):
    contention, _ = record(dotnet, programs, log, "Awaiting semaphore")

    assert share(contention, contention["resources"][0], "await") > 0.7
    assert "HoldAcrossAwait" in contention["holders"][0]["method"]


@LONG
def test_lesser_twins_share_a_row(one_of_each, programs, log):
    contention, _ = record(one_of_each, programs, log, "Many monitor")
    rows = [row for row in contention["resources"] if "Gate" in row["method"]]

    assert [row["count"] for row in rows] == [40] + [1] * 20
    assert rows[0]["name"] == "System.Object (others)"


@LONG
def test_waits_holders_and_spans_have_their_route(dotnet, programs, log):
    with Workload(*dotnet.command(programs, "Requests"), "slow") as service:
        command = *dotnet.command(programs, "RequestsClient"), service.greeting, "keep-alive"
        with Workload(*command) as client:
            client.ask("1 4:/lock 1:/sleep")
            modes = "--requests", "--contention", "--timeline"
            with Recording(log, "-p", service.pid, *modes) as recording:
                client.ask("4 4:/lock 1:/sleep")
                recording.stop()
    whole, locking, sleeping = (
        report_of(log, *narrowing)
        for narrowing in ([], ["--route", "/lock"], ["--route", "/sleep"])
    )
    waited_ns, holders = whole["contention"]["wait_ns"], locking["contention"]["holders"]
    held = [row["wait_ns"] for row in holders if row["method"].endswith("Waits.Lock")]

    assert locking["contention"]["wait_ns"] > 0.8 * waited_ns > 1e9
    assert sum(held) > 0.8 * waited_ns
    assert sum(row["wait_ns"] for row in sleeping["contention"]["holders"]) < 0.05 * waited_ns
    assert sleeping["contention"]["wait_ns"] < 0.05 * waited_ns
    assert any("Waits.Sleep" in str(row["stack"]) for row in sleeping["timeline"]["blocked"])
    assert not any("Waits.Lock" in str(row["stack"]) for row in sleeping["timeline"]["blocked"])
