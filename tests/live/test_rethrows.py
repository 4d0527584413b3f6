"""Throws and rethrows, on Rethrows.cs."""

import os

import pytest
from harness import ALLOCBPF, output_of, report_of, stacks_of
from runtimes import case

ROUNDS = 20
OPTIMISED = {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}


@pytest.mark.parametrize(
    "code", [{}, pytest.param(OPTIMISED, marks=pytest.mark.long)], ids=["default", "optimised"]
)
def test_an_exception_is_thrown_once(runtime, programs, log, code):
    command = case(runtime, programs, "Rethrows")
    output_of(ALLOCBPF, "-o", log, "--exceptions", "--", *command, ROUNDS, env=os.environ | code)

    found = {row["type"]: (row["count"], row["rethrown"]) for row in report_of(log)["exceptions"]}
    found.pop("System.Globalization.CultureNotFoundException", None)  # Mono's, as it parses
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
    assert found == {name: (a * ROUNDS, b * ROUNDS) for name, (a, b) in each_round.items()}
    assert {stack[-2] for stack in stacks_of(log, "--type", "Awaited")} == {"Rethrows.Fail"}
