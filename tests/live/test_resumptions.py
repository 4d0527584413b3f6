"""The cut at resumptions, on Resumed.cs."""

import os
import re

import pytest
from harness import ALLOCBPF, output_of, run, share_of, stacks_of
from runtimes import case

ROUNDS = 20
OPTIMISED = {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}
CODE = [
    pytest.param({}, id="default"),
    pytest.param(OPTIMISED, id="optimised", marks=pytest.mark.long),
]

# The method that each kind of work was resumed in, or for a lambda the one that has it.
ROOTS = {
    **dict.fromkeys(["Chain", "WhenAll", "Context", "Scheduler", "Delay"], "After"),
    **dict.fromkeys(["Run", "RunAsync", "ContinueWith", "InlinedTask"], "Round"),
    **{"Task": "AfterTask", "FirstCall": "AfterTask", "Yield": "AfterYield"},
    "Callback": "Callback",
}
DOTNET_ROOTS = {
    **{"Pooled": "Pooled", "PooledAwaiter": "AfterPooled"},
    **{"Iterator": "Produce", "Consumer": "Consume", "Pulled": "Consume"},
    **{"Channel": "Read", "QueuedChannel": "Read"},
}
# These were called by a method that was resumed, or by one that waits for them.
CALLERS = {"FirstCall": "<Nested>", "Pulled": "<Produce>", "InlinedTask": "Resumed.RunInline"}


def work_in(stacks):
    """Each kind of work, with a stack of it and its bytes."""
    kinds = {stack: re.fullmatch(r"Of(\w+)\[\]", stack[-1]) for stack in stacks}
    return [(kind[1], stack, stacks[stack]) for stack, kind in kinds.items() if kind]


@pytest.mark.parametrize("code", CODE)
def test_work_begins_where_it_was_resumed(runtime, programs, log, code):
    command = case(runtime, programs, "Resumed")
    output_of(ALLOCBPF, "-o", log, "--exact", "--", *command, ROUNDS, env=os.environ | code)
    roots = ROOTS | (DOTNET_ROOTS if runtime.kind == ".NET" else {})

    for view in (), ("--no-inlined",), ("--just-my-code",):
        sizes = dict.fromkeys(roots, 0)
        for kind, stack, size in work_in(stacks_of(log, *view)):
            sizes[kind] += size
            # Optimised, a lambda that only calls a method may jump to it.
            may_jump = code and roots[kind] in ("Round", "Callback")
            assert f"<{roots[kind]}>" in stack[0] or may_jump and "Resumed" in stack[0], stack
            assert CALLERS.get(kind, "") in str(stack) and "Resumed.Complete" not in stack
        assert set(sizes.values()) == {ROUNDS * (runtime.array_bytes + 4000)}

    def is_under_the_small_method(stack):
        return "Resumed.Complete" in stack

    assert share_of(stacks_of(log, "--no-cut"), is_under_the_small_method) > 0.3
    assert share_of(stacks_of(log), is_under_the_small_method) < 0.02
    limit = ("--method", "Resumed.Complete", "--type", "Of*", "--fail-on-alloc")
    result = run(ALLOCBPF, "report", log, *limit)
    assert result.returncode and "resumed on top of a matching method" in result.stderr
