"""Throws and rethrows, on Rethrows.cs."""

import os

import pytest
from harness import Recording, report_of, stacks_of
from runtimes import case

ROUNDS = 20
OPTIMISED = {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}


def expected(runtime, rounds):
    each_round = {
        "Awaited": (1, 2),
        "Waited": (4, 1),
        "System.AggregateException": (0, 3),
        "Dispatched": (1, 1),
        "PassedOn": (1, 1),
        "Wrapped": (1, 0),
        "Wrapper": (1, 0),
        "NeverThrown": (0, 1),
        "System.Threading.Tasks.TaskCanceledException": (1, 1),
    } | ({"AwaitedAsValue": (1, 2)} if runtime.kind == ".NET" else {})
    return {name: (a * rounds, b * rounds) for name, (a, b) in each_round.items()}


def counted(log):
    found = {row["type"]: (row["count"], row["rethrown"]) for row in report_of(log)["exceptions"]}
    found.pop("System.Globalization.CultureNotFoundException", None)  # Mono's, as it parses
    return found


@pytest.mark.parametrize(
    "code", [{}, pytest.param(OPTIMISED, marks=pytest.mark.long)], ids=["default", "optimised"]
)
def test_an_exception_is_thrown_once(runtime, programs, log, code):
    """The ring has room for every stack. The next test has those that find none."""
    words = "--exceptions", "--ring-size", "64M", "--", *case(runtime, programs, "Rethrows")
    with Recording(log, *words, env=os.environ | code) as recording:
        recording.ask(str(ROUNDS))
        assert recording.finish().returncode == 0

    assert counted(log) == expected(runtime, ROUNDS)
    assert {stack[-2] for stack in stacks_of(log, "--type", "Awaited")} == {"Rethrows.Fail"}


@pytest.mark.every_runtime
def test_rethrows_are_told_apart_behind_a_full_ring(runtime, programs, log):
    words = "--exceptions", "--ring-size", "1M", "--", *case(runtime, programs, "Rethrows")
    with Recording(log, *words) as recording:
        recording.ask("0")
        with recording.suspended():
            recording.ask("100")
        assert recording.finish().returncode == 0

    found, wanted = counted(log), expected(runtime, 100)
    # Only its stack tells that the first await of this one is no throw.
    assert sum(found.pop("NeverThrown")) == sum(wanted.pop("NeverThrown"))
    assert found == wanted
    assert stacks_of(log, "--metric", "rethrows")[("[unknown]", "Awaited")] > 100
