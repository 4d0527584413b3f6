"""What a mode shows of EveryMode.cs does not depend on which others are on."""

import itertools

import pytest
from harness import ALWAYS_ARMED, Recording, report_of, stacks_of, wait_until
from runtimes import case


def folded(log, metric, *options):
    stacks = stacks_of(log, "--metric", metric, *options)
    return {";".join(frames): value for frames, value in stacks.items()}


def check_alloc(log):
    assert set(folded(log, "bytes", "--type", "Brick[]")) == {"App.Main;App.Build;Brick[]"}


def check_exact(log):
    assert folded(log, "objects", "--type", "Order") == {"App.Main;App.Handle;Order": 3}


def check_window(log):
    check_exact(log)
    assert folded(log, "objects", "--type", "Refused") == {"App.Main;App.Try;App.Refuse;Refused": 3}


def check_lifetime(log):
    assert set(folded(log, "live", "--type", "Brick[]")) == {"App.Main;App.Build;Brick[]"}


def check_gc(log):
    assert ["App.Tidy", "App.Main"] in [row["stack"][-2:] for row in report_of(log)["causes"]]


def check_heap(log):
    (order,) = [row for row in report_of(log)["heap"][0]["types"] if row["name"] == "Order"]
    assert (order["count"], order["path"][1:]) == (3, ["System.Object[]", "Order"])


def check_contention(log):
    assert set(folded(log, "wait", "--method", "App.Queue")) == {"App.Main;App.Queue;Gate"}


def check_timeline(log):
    blocked = [row["stack"][-2:] for row in report_of(log)["timeline"]["blocked"]]
    assert ["App.Queue", "App.Main"] in blocked


def check_calls(log):
    assert folded(log, "calls", "--method", "App.Refuse") == {"App.Main;App.Try;App.Refuse": 4}


def check_jit(log):
    compiled = {row["name"] for row in report_of(log)["jit"]}
    assert {"App.Main", "App.Try", "App.Refuse", "App.Handle", "App.Build"} <= compiled


def check_exceptions(log):
    assert folded(log, "throws", "--type", "Refused") == {"App.Main;App.Try;App.Refuse;Refused": 4}


def check_stat(log):
    stacks = stacks_of(log, "--metric", "cpu", "--method", "App.Spin")
    assert {frames[:2] for frames in stacks} == {("App.Main", "App.Spin")}


def check_async(log):
    """The program awaits nothing, so it is the other modes' stacks that must stay as they are."""
    assert report_of(log)["complete"]


def check_requests(log):
    report = report_of(log)
    assert report["requests"] == [] and "no requests were seen" in " ".join(report["warnings"])


def check_native(log):
    assert report_of(log)["native"]


MODES = {
    "alloc": (("--alloc", *ALWAYS_ARMED), check_alloc),
    "exact": (("--exact",), check_exact),
    "window": (("--window", "marker"), check_window),
    "lifetime": (("--lifetime", *ALWAYS_ARMED), check_lifetime),
    "gc": (("--gc",), check_gc),
    "heap": (("--gc-dumps", 1), check_heap),
    "native": (("--native",), check_native),
    "contention": (("--contention",), check_contention),
    "timeline": (("--timeline",), check_timeline),
    "calls": (("--calls", "App.*"), check_calls),
    "jit": (("--jit",), check_jit),
    "exceptions": (("--exceptions",), check_exceptions),
    "stat": (("-F", 999), check_stat),
    "async": (("--async",), check_async),
    "requests": (("--requests",), check_requests),
}
# The command line refuses --window with --lifetime.
PAIRS = [pair for pair in itertools.combinations(MODES, 2) if pair != ("window", "lifetime")]
ALL_BUT = [("lifetime",), ("window",), pytest.param(("window", "exact"), marks=pytest.mark.long)]


def record_and_check(runtime, programs, log, modes):
    options = [word for mode in modes for word in MODES[mode][0]]
    with Recording(log, *options, "--", *case(runtime, programs, "EveryMode")) as recording:
        if "heap" in modes:
            wait_until(lambda: report_of(log)["heap"], "the snapshot", every_s=0.2)
        result = recording.finish()

    assert result.returncode == 0, result.stderr
    for mode in modes:
        MODES[mode][1](log)


@pytest.mark.parametrize("others", ALL_BUT, ids="-".join)
@pytest.mark.long_on("Mono")
def test_every_mode_at_once_but(one_of_each, programs, log, others):
    record_and_check(one_of_each, programs, log, [mode for mode in MODES if mode not in others])


@pytest.mark.long
@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_a_second_mode_leaves_the_first_as_it_was(one_of_each, programs, log, pair):
    record_and_check(one_of_each, programs, log, pair)
