"""The cut at resumptions, on made-up logs."""

import json

from harness import ALLOCBPF, report_of, run, stacks_of
from made_up import At, Log, Module

TASKS, SERVICES = "System.Threading.Tasks.", "System.Runtime.CompilerServices."
APP, CORE = Module("Shop.dll"), Module("System.Private.CoreLib.dll")
PAY, SHIP = "Shop.Cart+<Pay>d__1.MoveNext", "Shop.Cart+<Ship>d__2.MoveNext"
BOX = f"{SERVICES}AsyncTaskMethodBuilder<T>+AsyncStateMachineBox<T2>.MoveNext"
RUN = "System.Threading.ExecutionContext.RunInternal"
CONTINUE = f"{TASKS}Task.RunContinuations"
POOL = "System.Threading.Thread.StartCallback", "System.Threading.ThreadPoolWorkQueue.Dispatch"


def log_of(*stacks):
    log = Log()
    log.process(7, "Shop.dll")
    for stack in stacks:
        log.alloc(1, [*stack, "T"], 100)
    return log.close(2, "a.mlpd")


def shown(*stacks, options=()):
    return {stack[:-1] for stack in stacks_of(log_of(*stacks), *options)}


def test_what_is_no_resumption_stays_whole():
    queue = "System.Collections.Concurrent.ConcurrentQueue<T>.Enqueue"
    whole = [
        ("Shop.Main", f"{SERVICES}AsyncMethodBuilderCore.Start", PAY),
        (SHIP, PAY, "Shop.Add"),  # a logical stack
        ("Shop.Main", f"{TASKS}Task.Wait", f"{TASKS}Task.ExecuteWithThreadLocal", RUN, "Shop.Add"),
        ("Shop.Main", CONTINUE, "System.Threading.ThreadPoolWorkQueue.Enqueue", queue),
        ("Shop.Main", CONTINUE, f"{TASKS}AwaitTaskContinuation.RunCallback", "Shop.Loop.Post"),
        ("Shop.Main", RUN, "Shop.Cart+<All>c__Iterator0.MoveNext"),
        (*POOL, queue),
    ]
    assert shown(*whole) == set(whole)


def test_the_innermost_resumption_counts_whatever_is_left_of_it():
    work_item = "System.Net.Sockets.SocketAsyncEngine.System.Threading.IThreadPoolWorkItem.Execute"
    stacks = (*POOL, BOX, RUN, SHIP, CONTINUE, BOX, RUN, PAY), (SHIP, RUN, PAY), (*POOL, work_item)

    assert shown(*stacks) == {(PAY,), (work_item,)}
    assert shown(*stacks, options=["--no-cut"]) == set(stacks)


def test_an_inference_cuts_only_below_an_async_method():
    box, going_on = (At(name, CORE, inlined=True, inferred=True) for name in (BOX, CONTINUE))

    assert shown(("Shop.Main", box, PAY), ("Shop.Main", going_on, "Shop.Add")) == {
        (PAY,),
        ("Shop.Main", CONTINUE, "Shop.Add"),
    }


def test_no_view_gives_the_cost_back_to_the_one_who_completed_the_task():
    library = "System.IO.Stream+<CopyToAsync>d__1.MoveNext"
    inlined = ("Shop.Main", CONTINUE, RUN, At("Shop.Add", APP, inlined=True))
    stacks = ("Shop.Main", CONTINUE, BOX, RUN, library), inlined

    for view in "--no-inlined", "--just-my-code":
        assert shown(*stacks, options=[view]) == {(library,), ("Shop.Add",)}
    assert {row["method"] for row in report_of("a.mlpd")["alloc"]["sites"]} == {library, "Shop.Add"}


def test_filters_follow_the_cut_and_a_limit_does_not_pass_because_of_it():
    log = log_of(("Shop.Pump", CONTINUE, BOX, RUN, PAY), ("Shop.Pump",))

    def status(*options):
        result = run(ALLOCBPF, "report", log, "-f", "json", *options)
        return json.loads(result.stdout)["limits"]["status"]

    assert report_of(log, "--method", "Pump")["alloc"]["bytes"] == 100
    limit = "--method", "Pump", "--max-alloc-bytes"
    assert [status(*limit, n) for n in (99, 199, 200)] == ["broken", "unchecked", "passed"]
    assert status(*limit, 199, "--no-cut") == "broken"
    assert status("--fail-on-alloc", "--ignore", "Shop.Pump") == "broken"
