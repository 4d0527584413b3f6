"""Blocked time and the thread pool, in made-up logs."""

import pytest
from harness import ALLOCBPF, output_of, report_of, stacks_of
from made_up import MS, At, Log, Module
from page import Page

LOCK, IO, SLEEP, WAIT = 2, 3, 4, 6
WORKER = ".NET TP Worker"
TASK_WAIT = ["System.Threading.Tasks.Task.InternalWait", "System.Threading.Monitor.Wait"]
EVENT = "System.Threading.WaitHandle.WaitOne"
HANDLER = At("Shop.Cart.Price", Module("Shop.dll"), "Cart.cs", 42)


def new_log(**modes):
    log = Log(exact=0, **modes)
    log.process(7, "shop.dll")
    return log


def block(log, tid, name, state, stack, at_ms=0, ms=1000, **more):
    log.thread(7, tid, name)
    fields = dict(state=state, stack=log.stack_id(stack), ns=ms * MS, **more)
    log.extension(at_ms, 7 << 32 | tid, "blocked", **fields)


def read_pool(log, at_ms, working, blocked, queued):
    fields = dict(threads=working + 1, working=working, blocked=blocked, queued=queued, cores=2)
    log.extension(at_ms, 7 << 32 | 7, "pool", **fields)


def lines_of(log, key="lines"):
    rows = report_of(log)["blocked"][key]
    return [(row["method"], row["reason"], row["blocked_ns"] // MS) for row in rows]


def test_idle_threads_are_left_out_and_the_pool_leads():
    log = new_log(requests=1)
    host = "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.Run"
    queue = "System.Collections.Concurrent.BlockingCollection<T>.TryTakeWithNoTimeValidation"
    idle = [
        (WORKER, WAIT, ["System.Threading.LowLevelLifoSemaphore.WaitForSignal"]),
        (".NET Timer", WAIT, ["System.Threading.TimerQueue.TimerThread", EVENT]),
        (".NET Finalizer", WAIT, ["[runtime]"]),
        ("dotnet", WAIT, ["Program.<Main>$", host, *TASK_WAIT]),
        ("dotnet", WAIT, ["Program.<Main>", *TASK_WAIT]),
        ("dotnet", IO, ["Program.Prompt", "System.Console.ReadLine", "Interop+Sys.Read"]),
        ("mailer", WAIT, ["Shop.Mail.Send", queue, "System.Threading.SemaphoreSlim.Wait"]),
    ]
    for tid, thread in enumerate(idle, 10):
        block(log, tid, *thread, ms=600)
    block(log, 20, "listener", WAIT, ["Shop.Feed.Listen", EVENT])
    block(log, 21, "stuck", LOCK, ["Shop.Stock.Count"])
    for at_ms in 0, 500:
        block(log, 22, "sweeper", SLEEP, ["Shop.Cache.Sweep"], at_ms, 490)
    block(log, 23, WORKER, WAIT, [HANDLER, *TASK_WAIT], ms=300)
    block(log, 24, WORKER, WAIT, ["Shop.Mail.Send", queue], ms=200)
    path = log.close(1000, "shop.mlpd")

    assert lines_of(path) == [
        ("Shop.Cart.Price", "sync over async", 300),
        ("Shop.Mail.Send", "wait", 200),
        ("Shop.Stock.Count", "lock", 1000),
        ("Shop.Cache.Sweep", "sleep", 980),
    ]
    assert lines_of(path, "parked") == [("Shop.Feed.Listen", "wait", 1000)]
    assert sum(stacks_of(path, "--metric", "blocked").values()) == 2480 * MS
    text = output_of(ALLOCBPF, "report", path).split("Blocked in requests")[1].splitlines()
    assert "sync over async  Cart.cs:42  Shop.Cart.Price" in text[2]


def test_spans_count_in_place_of_polls_and_a_diff_compares_them():
    def record(name, ms):
        log = new_log(requests=1, timeline=1)
        block(log, 8, WORKER, SLEEP, [HANDLER], ms=777)
        log.spans([(8, SLEEP, 0, ms, log.stack_id([HANDLER]), 8)])
        return log.close(1000, name)

    old, new = record("old.mlpd", 100), record("new.mlpd", 400)

    assert lines_of(old) == [("Shop.Cart.Price", "sleep", 100)]
    assert "+300 ms" in output_of(ALLOCBPF, "diff", old, new, "--metric", "blocked")


def test_starvation_is_blamed_on_what_blocked_at_the_time(browser):
    log = new_log(requests=1)
    block(log, 8, WORKER, SLEEP, ["Shop.Warmup.Run"], ms=990)
    for at_ms in range(0, 1000, 100):
        read_pool(log, at_ms, 1, 1, 0)
    log.extension(999, 0, "progress")
    block(log, 9, WORKER, WAIT, [HANDLER, *TASK_WAIT], 1000, 900)
    for at_ms in range(1000, 2000, 100):
        read_pool(log, at_ms, 4, 4, 30)
    path = log.close(2000, "shop.mlpd")
    report = report_of(path)

    (row,) = report["starvation"]
    assert (row["method"], row["line"], row["starved_ns"]) == ("Shop.Cart.Price", 42, 900 * MS)
    assert "100% of that time by sync over async in Shop.Cart.Price at Cart.cs:42" in row["text"]
    assert [row["queued"] for row in report["thread_pool"]] == [0] * 10 + [30] * 10
    assert report_of(path, "--to", "1s")["starvation"] == []
    page = Page(browser, path)
    assert page.texts(".findings li")[0] == f"{row['text']} Starvation"
    for chart, reading in ("pool", "blocked4"), ("queue", "30"):
        page.find(f"#chart-{chart} canvas").send_keys("\ue010")  # End
        assert reading in page.texts(f"#chart-{chart} li")


@pytest.mark.parametrize(
    "readings",
    [
        [(4, 0, 50)] * 20,
        [(10, 8, 50)] * 20,
        [(8, 8, 0)] * 20,
        ([(4, 4, 50)] * 3 + [(4, 4, 0)] * 2) * 4,
    ],
    ids=["busy", "blocked with full cores", "blocked with no queue", "bursts"],
)
def test_these_pools_do_not_starve(readings):
    log = new_log(requests=1)
    block(log, 9, WORKER, WAIT, [HANDLER, *TASK_WAIT])
    for n, reading in enumerate(readings):
        read_pool(log, n * 100, *reading)

    text = output_of(ALLOCBPF, "report", log.close(2000, "shop.mlpd"))
    assert "Thread pool" in text and "starv" not in text.lower()
