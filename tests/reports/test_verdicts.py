"""A limit passes only on what was really judged, whatever the filters are."""

import pytest
from harness import ALLOCBPF, ROOT, run
from made_up import MS, Log


def judge(*words):
    return run(ALLOCBPF, "report", *words, "--fail-on-alloc")


def shop(is_listed=True, allocates=True, hz=0):
    log = Log(hz)
    log.process(7, "shop.exe")
    log.process(8, "bank.exe")
    log.thread(7, 7, "Main")
    if is_listed:
        log.loaded(7, ["Shop.Clean", "Shop.Cart+<Add>d__1.MoveNext"], ["Shop.Unused"])
        log.loaded(8, ["Bank.Clean"])
    if allocates:
        log.alloc(10, ["Shop.Main", "Shop.Dirty", "Shop.Order"], 24)
    return log


@pytest.mark.parametrize(
    "filters, code, cause",
    [
        ("--method Dirty", 3, "limit broken"),
        ("--method Clean", 0, ""),
        ("--method Cart.Add", 0, ""),
        ("--method *(async)", 0, ""),
        ("--type Unused", 0, ""),
        ("--type Order --method Clean", 0, ""),
        ("--method Tpyo", 1, "--method Tpyo matches nothing that ran"),
        ("--method Clean --method Tpyo", 1, "--method Tpyo matches nothing that ran"),
        ("--method Unused", 1, "--method Unused matches nothing that ran"),
        ("--type Clean", 1, "--type Clean matches nothing that ran"),
        ("--process bank --method Bank.Clean", 0, ""),
        ("--process bank --method Shop.Clean", 1, "nothing that ran"),
        ("--process bank --method Dirty", 1, "nothing that ran"),
        ("--process bank --process shpo", 1, "--process shpo matches nothing"),
        ("--method Clean --thread Main --thread Mian", 1, "--thread Mian matches nothing"),
    ],
)
def test_each_pattern_must_match_something_that_ran(filters, code, cause):
    result = judge(shop().close(100, "a.mlpd"), *filters.split())

    assert result.returncode == code and cause in result.stderr, result.stderr
    assert code or not result.stderr


def test_a_mistyped_pattern_fails_even_where_nothing_allocates():
    assert judge(shop(allocates=False).close(100, "a.mlpd"), "--method", "Tpyo").returncode == 1


def test_without_a_list_of_what_ran_only_a_log_with_nothing_to_judge_passes():
    result = judge(ROOT / "tests" / "logs" / "version-1-windows.mlpd.gz", "--method", "Tpyo")

    assert result.returncode == 1 and "does not list what ran" in result.stderr
    assert judge(shop(False, False).close(100, "a.mlpd"), "--method", "Tpyo").returncode == 0


@pytest.mark.parametrize(
    "stack, tid, filter",
    [
        (["[truncated]", "Shop.Deep", "T"], 7, "--method=Clean"),
        (["[unknown]", "T"], 7, "--method=Clean"),
        (["Shop.Main", "[unknown]"], 7, "--type=Unused"),
        (["Shop.Main", "T"], 70, "--thread=Main"),
    ],
)
def test_an_object_that_lacks_a_name_may_be_one_that_the_filter_means(stack, tid, filter):
    log = shop(allocates=False, hz=100)
    log.sample(1, ["Shop.Main"])
    log.alloc(10, stack, 24, tid=tid)
    path = log.close(100, "a.mlpd")
    result = judge(path, filter)

    assert result.returncode == 1 and "no name in the log" in result.stderr
    assert run(ALLOCBPF, "report", path, filter, "--max-alloc-bytes", 24).returncode == 0


@pytest.mark.parametrize(
    "filters, code",
    [
        ("--process brief", 0),
        ("--process brief --from 2s", 1),
        ("--process brief --warmup 2s", 1),
        ("--process late", 0),
        ("--process late --to 2s", 1),
        ("--process sh", 1),
    ],
)
def test_the_filters_must_keep_a_process_while_its_allocations_were_recorded(filters, code):
    log = Log(hz=100)
    log.process(6, "sh", runtime="", sampled=1)
    log.process(7, "brief.exe")
    log.extension(1000, 0, "gone", pid=7)
    log.process(8, "late.exe", 3000)

    assert judge(log.close(9000, "a.mlpd"), *filters.split()).returncode == code


def test_a_log_of_cpu_samples_gains_nothing_from_an_exact_one_beside_it():
    cpu = Log(hz=100, exact=0, noalloc=1)
    cpu.process(9, "other.exe")
    logs = shop().close(100, "a.mlpd"), cpu.close(100, "b.mlpd")

    assert judge(*logs, "--process", "other").returncode == 1


@pytest.mark.parametrize("times, code", [("--to 500ms", 0), ("--from 500ms", 1), ("--to 100ms", 1)])
def test_the_times_must_keep_a_window(times, code):
    """The one window begins at 200 ms, and is counted at 900 ms."""
    log = Log(windows=1)
    log.process(7, "a.exe")
    log.extension(900, 0, "windows", pid=7, n=1, last_ns=log.start_ns + 200 * MS)

    assert judge(log.close(1000, "a.mlpd"), *times.split()).returncode == code


def test_a_later_segment_has_no_warm_up_of_its_own():
    log = Log(piece=3)
    log.process(7, "a.exe", age_ns=30_000 * MS)
    log.alloc(1000, ["Main", "T"], 24)

    assert judge(log.close(10_000, "a.mlpd"), "--warmup", "5s").returncode == 3
