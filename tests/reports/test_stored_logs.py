"""The logs of tests/logs, each beside the JSON report of the allocbpf that wrote it.

version-1-mode-* are of release 0.1.0, one for each mode. No figure in them has changed since: the
corrections in CHANGELOG.md are all to what is recorded. The modules, offsets and labels in
version-2 are made up.
"""

import gzip
import json
import re
from pathlib import Path

import pytest
from harness import ROOT, output_of, report_of
from runtimes import DEBIAN_MONO

LOGS = sorted((ROOT / "tests" / "logs").glob("*.mlpd*"))
# The part of the report that each mode is for.
PARTS = {
    "alloc": "alloc",
    "exact": "alloc",
    "window": "windows",
    "gc": "causes",
    "lifetime": "live",
    "heap-shot": "heap",
    "contention": "contention",
    "timeline": "timeline",
    "calls": "calls",
    "jit": "jit",
    "exceptions": "throws",
    "stat": "cpu",
    "usdt": "alloc",
}
# Its made-up module has no PDB.
NEW_WARNINGS = {
    "version-2.mlpd.gz": [
        "no lines for EveryMode.exe: no PDB was found. Deploy the .pdb beside the assembly, build "
        "with DebugType=embedded, or add --symbol-path DIR."
    ]
}

for_each_log = pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)


def report_then(log):
    return json.loads(log.with_name(log.name.split(".")[0] + ".json").read_text())


def as_then(now, then):
    """Without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: as_then(now[key], value) for key, value in then.items()}
    if isinstance(then, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return now


def without_precision(report):
    """A warning about that has been reworded, and types that were not followed have got rows."""
    report["warnings"] = [
        text for text in report["warnings"] if not text.startswith(("with only", "the top rows"))
    ]
    outcomes = "freed_count", "live_count", "unjudged_count"
    report["lifetime"] = [row for row in report.get("lifetime", []) if any(map(row.get, outcomes))]
    return report


@for_each_log
def test_it_still_gives_its_report(log):
    then = without_precision(report_then(log))
    then["warnings"] += NEW_WARNINGS.get(log.name, [])
    assert as_then(without_precision(report_of(log)), then) == then and then["complete"]


@pytest.mark.parametrize("mode", PARTS)
def test_each_mode_has_one(mode):
    log = ROOT / "tests" / "logs" / f"version-1-mode-{mode}.mlpd.gz"
    assert log in LOGS and report_then(log)[PARTS[mode]]


@pytest.fixture(scope="module")
def per_type(tmp_path_factory):
    program = tmp_path_factory.mktemp("programs") / "PerType.exe"
    source = Path(__file__).with_name("PerType.cs")
    output_of(DEBIAN_MONO.tool("mcs"), "-r:Mono.Profiler.Log", f"-out:{program}", source)
    return program


@for_each_log
def test_monos_decoders_accept_it(log, per_type):
    data = log.read_bytes()
    Path("plain.mlpd").write_bytes(gzip.decompress(data) if log.suffix == ".gz" else data)
    expected = report_then(log).get("alloc", {"bytes": 0})["bytes"]

    rows = output_of(DEBIAN_MONO.host, per_type, "plain.mlpd").splitlines()
    summary = output_of(DEBIAN_MONO.tool("mprof-report"), log)
    total = re.search(r"Total memory allocated: (\d+)", summary)
    assert sum(int(row.split()[1]) for row in rows) == expected == (int(total[1]) if total else 0)
