"""--every and --keep."""

import json
import re
from pathlib import Path

import pytest
from consumers import pprof_stacks
from harness import ALLOCBPF, Recording, output_of, report_of, stacks_of, wait_until
from runtimes import DEBIAN_MONO


def segments(extension):
    return sorted(Path().glob(f"*-*{extension}"))


def test_segments_stand_alone_and_add_up(load, log):
    options = ("--exact", "--stat", "--every", "200ms", "-o", "a.pb.gz", "-f", "json")
    with Recording(log, "-p", load.pid, *options) as recording:
        answer = json.loads(load.ask("plain 1 300"))
        load.ask("collect 3r")
        whole = json.loads(recording.stop().stdout)
    reports = [report_of(segment) for segment in segments(".mlpd")]

    assert len(reports) >= 4 and report_of(*reversed(segments(".mlpd"))) == whole
    counts = [
        row["count"] for r in reports for row in r["alloc"]["types"] if row["name"] == "Known.Small"
    ]
    assert sum(counts) == answer["MakeSmall"] and len(counts) >= 3
    assert sum(report["duration_ns"] for report in reports) == whole["duration_ns"]
    assert sum(len(report["gc"]) for report in reports) == len(whole["gc"]) >= 3
    for report in reports:
        assert (
            report["complete"] and report["processes"][0]["name"] == whole["processes"][0]["name"]
        )
        assert "[unknown]" not in [
            row["name"] for row in report["alloc"]["types"] + report["cpu"]["threads"]
        ]

    segment, profile = segments(".mlpd")[2], segments(".pb.gz")[2]
    assert pprof_stacks(profile, "-unit=B") == stacks_of(segment) and "Known.Worker" in str(
        stacks_of(segment)
    )
    summary = output_of(DEBIAN_MONO.tool("mprof-report"), segment)
    assert (
        f"allocated: {reports[2]['alloc']['bytes']} bytes" in summary
        and "unresolved" not in summary
    )


@pytest.mark.long_on("Mono")
def test_sampled_segments_add_up_to_the_runtimes_count(load, log):
    with Recording(log, "-p", load.pid, "--every", "500ms") as recording:
        answer = json.loads(load.ask("cycle 1.5"))
        recording.stop()

    total = sum(report_of(segment)["alloc"]["bytes"] for segment in segments(".mlpd"))
    assert abs(total / answer["bytes"] - 1) < 0.02


@pytest.mark.long
def test_windows_are_counted_once(programs):
    replay = DEBIAN_MONO.command(programs, "Replay")
    options = ("--window", "marker", "--every", "100ms", "-o", "a.mlpd.gz", "-f", "json")
    printed = output_of(ALLOCBPF, *options, "--", *replay, "marker", 400_000, "dirty")
    whole = json.loads(printed[printed.index("{\n") :])
    windows = [report_of(segment)["windows"] for segment in segments(".mlpd.gz")]

    assert (
        sum(each["count"] for each in windows) == 400_000 > max(each["count"] for each in windows)
    )
    assert [row["id"] for each in windows for row in each["allocating"]] == [
        "1",
        "200000",
        "400000",
    ]
    assert report_of(*segments(".mlpd.gz"))["windows"] == whole["windows"]


@pytest.mark.long_on("Mono")
def test_keep_deletes_only_its_own_older_segments(any_load, log):
    Path("test-earlier.mlpd").touch()
    output_of(
        ALLOCBPF,
        "-p",
        any_load.pid,
        "-d",
        1,
        "--every",
        "200ms",
        "--keep",
        2,
        "-o",
        log,
        "-o",
        "test.json",
    )

    names = sorted(re.sub(r"-\d{8}T\d{6}Z", "", path.name) for path in Path().glob("test*"))
    assert names[-1] == "test-earlier.mlpd" and len(names) == 5
    assert [Path(name).suffix for name in names[:4]] == [
        ".json",
        ".mlpd",
    ] * 2 and "000001" not in names[0]


def test_a_segment_goes_on_while_the_next_cannot_be_made(any_load):
    Path("logs").mkdir()
    with Recording(Path("logs/a.mlpd"), "-p", any_load.pid, "--every", "200ms") as recording:
        Path("logs").rename("away")
        assert "this segment goes on" in recording.stderr.readline()
        Path("away").rename("logs")
        count = len(list(Path("logs").iterdir()))
        wait_until(lambda: len(list(Path("logs").iterdir())) > count, "the next segment")
        recording.process.terminate()
        assert recording.finish().returncode == 1

    assert report_of(*Path("logs").iterdir())["complete"]
