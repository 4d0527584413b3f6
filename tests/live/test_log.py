"""The log, as Mono's own decoder and `report` read it."""

import collections
import json
import re
import resource

import pytest
from harness import (
    ALLOCBPF,
    Recording,
    output_of,
    report_of,
    run,
    stacks_of,
    wait_until,
)
from runtimes import DEBIAN_MONO, MONOS


def decoded_by_mono(mono, log):
    """mprof-report's bytes by type and by stack. Some builds print a stray d after numbers."""
    options = ("--reports=alloc", "--traces", "--maxframes=2000", "--verbose")
    types, stacks, stack = collections.Counter(), [], None
    for line in output_of(mono.tool("mprof-report"), *options, log).splitlines():
        if row := re.fullmatch(r" *(\d+)d? +\d+d? +\d+d? (\S.*)", line):
            name = row[2]
            types[name] += int(row[1])
        elif size := re.fullmatch(r"\t(\d+)d? bytes from:", line):
            stack = []
            stacks.append((stack, name, int(size[1])))
        elif line.startswith("\t\t"):
            stack.append(line[2:])
    by_stack = collections.Counter()
    for frames, name, size in stacks:
        by_stack[(*frames, name)] += size
    return types, by_stack


def decoder_for(runtime):
    return runtime if runtime in MONOS else DEBIAN_MONO


def test_mprof_report_gives_the_same_types_and_stacks(runtime, chains, log):
    with Recording(log, "-p", chains.pid) as recording:
        for scenario in "Plain", "Types", "Native", "OnThread", "Domains", "Deep":
            chains.ask(scenario)
        recording.stop()

    types, stacks = decoded_by_mono(decoder_for(runtime), log)
    assert len(types) > 10
    assert types == {row["name"]: row["bytes"] for row in report_of(log)["alloc"]["types"]}
    assert stacks == stacks_of(log)


@pytest.mark.long_on(".NET")
def test_mprof_report_gives_the_same_collections(runtime, load, log):
    with Recording(log, "-p", load.pid) as recording:
        load.ask("cycle 0.5")
        load.ask("retain 0.5")
        recording.stop()

    summary = output_of(decoder_for(runtime).tool("mprof-report"), "--reports=gc", log)
    counts = {int(g): int(n) for g, n in re.findall(r"Gen(\d) collections: (\d+)", summary)}
    assert counts == collections.Counter(row["generation"] for row in report_of(log)["gc"])
    assert sum(counts.values()) > 10


@pytest.mark.long_on("Mono")
def test_the_closing_report_equals_report_on_the_log(any_load, log):
    formats = "txt json csv folded svg html speedscope.json trace.json".split()
    outputs = [word for extension in formats for word in ("-o", f"live.{extension}")]
    with Recording(log, "-p", any_load.pid, *outputs) as recording:
        any_load.ask("cycle 1.5")
        printed = recording.stop().stdout

    assert printed == output_of(ALLOCBPF, "report", log)
    assert 20 < len(printed.splitlines()) < 150
    for extension in formats:
        output_of(ALLOCBPF, "report", log, "-o", f"again.{extension}")
        assert open(f"live.{extension}").read() == open(f"again.{extension}").read() != ""


@pytest.mark.long_on("Mono")
def test_a_log_that_is_being_written_shows_what_is_there(runtime, load, log):
    with Recording(log, "-p", load.pid) as recording:
        at_once = run(ALLOCBPF, "report", log, "-f", "json")
        answer = json.loads(load.ask("plain 2000r"))
        wait_until(lambda: report_of(log)["alloc"]["bytes"] > 0.95 * answer["bytes"], "a flush")
        so_far = report_of(log)
        assert decoded_by_mono(decoder_for(runtime), log)[0]["Known.Medium"] > 0
        recording.stop()

    assert at_once.returncode == 0 and "still being written" in at_once.stderr
    assert json.loads(at_once.stdout)["processes"][0]["pid"] == load.pid
    assert not so_far["complete"] and report_of(log)["complete"]


def test_an_existing_log_is_kept_as_old(any_load, tmp_path):
    log = tmp_path / f"allocbpf-{any_load.pid}.mlpd"
    log.write_text("earlier")
    output_of(ALLOCBPF, "-p", any_load.pid, "-d", "10ms")

    assert log.with_suffix(".mlpd.old").read_text() == "earlier"
    assert report_of(log)["complete"] and log.stat().st_mode & 0o777 == 0o600


@pytest.mark.long_on("Mono")
def test_a_log_that_cannot_grow_still_leaves_the_report(any_load, log):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with Recording(
        log, "-p", any_load.pid, "-d", 1, "-f", "json", preexec_fn=limit_files
    ) as recording:
        answer = json.loads(any_load.ask("cycle 100r"))
        result = recording.finish()

    assert result.returncode == 1 and f"cannot write {log}" in result.stderr
    assert json.loads(result.stdout)["alloc"]["bytes"] == pytest.approx(answer["bytes"], rel=0.02)
    assert not report_of(log)["complete"]
