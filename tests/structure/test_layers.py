"""Includes point one way: between modules, and between layers."""

import graphlib
from collections import defaultdict
from pathlib import Path

import pytest
from harness import ROOT, run
from source_tree import (
    C_SUFFIXES,
    compile_commands,
    includes_of,
    lines_matching,
    listed,
    product_files,
)

# A layer, one that it uses, and those that it must not see.
ARROWS = [
    ("symbolizer", "include", "user/runtime user/event user/record"),
    ("user/runtime", "symbolizer", "user/record user/sources user/log"),
    ("user/snapshot", "user/runtime", "user/record user/sources user/log user/report"),
    ("user/readers", "user/snapshot", "user/record user/sources user/report"),
    ("user/record", "user/runtime", "user/sources user/log user/report user/cli"),
    ("user/sources", "user/record", "user/report user/analyses user/formats user/cli"),
    ("user/event", "include", "user/log user/record user/report"),
    ("user/log", "user/event", "user/record user/sources user/report symbolizer"),
    ("user/symbols", "symbolizer", "user/record user/sources user/log user/report"),
    ("user/report", "user/event", "user/record user/sources user/analyses user/formats symbolizer"),
    ("user/analyses", "user/report", "user/record user/sources user/formats user/cli symbolizer"),
    ("user/serve", "user/formats", "user/record user/sources user/session user/cli symbolizer"),
    ("user/formats", "user/analyses", "user/record user/sources user/cli symbolizer"),
]


def find_circle(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def test_no_modules_include_each_other():
    """a.c and a.h are one module."""
    uses = defaultdict(set)
    for path in product_files(C_SUFFIXES):
        module = path.with_suffix("")
        uses[module] |= {header.with_suffix("") for header in includes_of(path)} - {module}
    assert Path("symbolizer/locator") in uses[Path("symbolizer/symbolizer")]
    circles = []
    while circle := find_circle(uses):
        circles.append(" includes ".join(str(module) for module in circle))
        uses[circle[0]].remove(circle[1])
    assert not circles, "\n" + "\n".join(circles)


def test_no_include_climbs_out_of_its_folder():
    lines = lines_matching(r"#\s*include.*\.\./", product_files(C_SUFFIXES))
    assert not lines, listed(lines)


def headers_seen(layer, other):
    """Those of `other`'s headers that the compiler finds for a file of `layer`."""
    command = next(
        words for path, words in compile_commands().items() if path.is_relative_to(layer)
    )
    headers = [path for path in product_files((".h",)) if path.is_relative_to(other)]
    assert headers, f"{other} has no headers"
    # A header that is not found is listed as it was written, and one that is by its whole path.
    source = "".join(f'#include "{header.relative_to(other)}"\n' for header in headers)
    result = run(*command, "-M", "-MG", "-x", "c", "-", input=source, cwd="/")
    found = {Path(word) for word in result.stdout.split()}
    assert found, result.stderr
    return [header for header in headers if ROOT / header in found]


@pytest.mark.parametrize("layer, used, unseen", ARROWS, ids=[row[0] for row in ARROWS])
def test_a_wrong_arrow_does_not_compile(layer, used, unseen):
    assert headers_seen(layer, used)
    for other in unseen.split():
        assert headers_seen(layer, other) == []
