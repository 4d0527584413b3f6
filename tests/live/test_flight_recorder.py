"""--trigger, crashes, quotas, a full disk, and asking for a time of day."""

import datetime
import shutil
from pathlib import Path

import pytest
from harness import ALLOCBPF, Workload, output_of, report_of, run, stacks_of, wait_until
from host import Agent
from runtimes import DEBIAN_MONO

LONG = pytest.mark.long


def logs(folder="."):
    return sorted(Path(folder).glob("test-*.mlpd"))


def notes():
    return sorted(Path().glob("test-*.kept.txt"))


def number_of(path):
    return int(path.name.split(".")[0].rsplit("-", 1)[1])


def wait_for_segments(count, folder="."):
    last = number_of(logs(folder)[-1])
    wait_until(lambda: number_of(logs(folder)[-1]) >= last + count, "more segments")


@pytest.fixture
def steady(programs):
    with Workload(*DEBIAN_MONO.command(programs, "Steady"), "idle", 0, 0) as workload:
        yield workload


@pytest.mark.parametrize(
    "trigger, order",
    [
        ("rate > 30M/s", "rate 80 1"),
        pytest.param("RSS>100M", "leak 100 1", marks=LONG),
        pytest.param("pause>1ms", "", marks=LONG),
    ],
)
def test_a_trigger_keeps_the_segments_around_it(steady, log, trigger, order):
    if not order:
        steady.ask("leak 1000 0.1")
    options = "-p", steady.pid, "--every", "200ms", "--keep", 3, "-o", log, "-o", "test.json"
    with Agent(*options, "--trigger", trigger, "--trigger", "rss>100G") as agent:
        wait_for_segments(5)
        assert not notes()
        steady.ask(order or "collect")
        said = agent.expect("allocbpf: keeping the segments")
        wait_for_segments(5)
        assert agent.stop().returncode == 0

    kept = [number_of(path) for path in notes()]
    cause = f"Steady.exe (PID {steady.pid}): {trigger.lower()[:3]}"
    assert cause in said and all(cause in path.read_text() for path in notes())
    assert kept == list(range(kept[0], kept[0] + 4))
    assert [number_of(path) for path in logs()][:-3] == kept
    assert len(list(Path().glob("test-*.json"))) == 7
    assert cause in str(report_of(*logs())["warnings"])

    output_of(ALLOCBPF, *options, "-d", 1)  # a later run leaves them too
    assert [number_of(path) for path in logs()] == [*kept, 3, 4, 5]


@pytest.mark.long
def test_a_snapshot_is_taken_at_the_trigger_and_then_cools_down(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Steady"), "idle", 0, 0) as steady, Agent(
        *("-p", steady.pid, "--every", "500ms", "-o", log, "--heap-shot"),
        *("--trigger", "rate>20M", "--trigger", "rss>100G"),
    ) as agent:
        wait_for_segments(1)
        for _ in range(2):
            steady.ask("leak 40 1")
            agent.expect("allocbpf: keeping the segments")
            wait_for_segments(3)
        assert agent.stop().returncode == 0

    (shot,) = report_of(*logs())["heap"]
    assert shot["types"][0]["name"] == "System.Byte[]" and 10e6 < shot["bytes"] < 45e6


@pytest.mark.parametrize(
    "signal, cause", [(None, "SIGABRT"), pytest.param(9, "SIGKILL", marks=LONG), (15, None)]
)
def test_the_last_segments_of_a_crash_are_kept(newest_dotnet, programs, log, signal, cause):
    with Workload(*newest_dotnet.command(programs, "Steady"), "idle", 0, 0) as steady, Agent(
        "-p", steady.pid, "--every", "200ms", "--keep", 3, "-o", log
    ) as agent:
        wait_for_segments(2)
        steady.process.send_signal(signal) if signal else steady.tell("abort")
        assert agent.finish().returncode == 0

    assert len(notes()) == (3 if cause else 0)
    assert all(cause in path.read_text() for path in notes())
    assert not cause or cause in str(report_of(logs()[-1])["warnings"])


def test_a_quota_counts_earlier_runs_and_spares_what_is_not_ours(steady, log):
    steady.tell("stacks 1 100")
    options = "-p", steady.pid, "--every", "200ms", "-o", log, "-o", "test.json", "-d", 1
    output_of(ALLOCBPF, *options)
    earlier = logs()
    quota = sum(path.stat().st_size for path in Path().glob("test-*"))
    stamp = "20200101T000000Z-000007"
    others = [Path(f"test-{stamp}.mlpd"), Path(f"test-{stamp}.json"), Path(f"other-{stamp}.mlpd")]
    for path in others[:2]:
        path.write_text("precious")
    shutil.copy(earlier[0], others[2])
    others.append(Path("test-20200101T000001Z-000009.mlpd"))
    others[3].symlink_to(others[2])
    output_of(ALLOCBPF, *options, "--keep-bytes", quota)

    ours = set(Path().glob("test-*")) - set(others)
    assert all(path.exists() for path in others) and not earlier[0].exists()
    assert quota / 3 < sum(path.stat().st_size for path in ours) <= quota


def test_a_full_disk_costs_segments_and_not_the_recording(steady, small_disk):
    filler = small_disk / "filler"
    steady.tell("rate 20 100")
    with Agent("-p", steady.pid, "--every", "200ms", "-o", small_disk / "test.mlpd") as agent:
        run("dd", "if=/dev/zero", f"of={filler}", "bs=1k")
        assert "No space left" in agent.expect("allocbpf: cannot write")
        wait_for_segments(3, small_disk)
        filler.unlink()
        wait_for_segments(3, small_disk)
        result = agent.stop()

    report = report_of(logs(small_disk)[-2])
    assert result.returncode == 1 and "cannot write" not in result.stderr
    assert report["complete"] and report["alloc"]["types"][0]["name"] == "Steady.Parcel"
    assert report_of(*logs(small_disk))["alloc"]["bytes"] > report["alloc"]["bytes"]


def test_a_time_of_day_picks_from_segments_with_gaps(steady, log):
    def now():
        return datetime.datetime.now(datetime.timezone.utc)

    with Agent("-p", steady.pid, "--exact", "--every", "200ms", "-o", log) as agent:
        wait_for_segments(4)
        steady.ask("rate 1 0.3")
        begin = now()
        steady.ask("leak 10 0.5")
        end = now()
        steady.ask("rate 1 0.3")
        agent.stop()
    logs()[2].unlink()

    def counts(first, last):
        report = report_of(*logs(), "--from", first, "--to", last)
        return {row["name"]: row["count"] for row in report["alloc"]["types"]}

    slack = datetime.timedelta(milliseconds=2)  # a log's time is in whole milliseconds
    begin, end = begin - slack, end - slack
    blocks = report_of(*logs(), "--method", "Hoard", "--type", "Byte[]")["alloc"]["count"]
    east = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    found = counts(f"{begin:%H:%M:%S.%f}", f"{end:%H:%M:%S.%f}")
    assert blocks > 200 and "Steady.Parcel" not in found
    assert blocks <= found["System.Byte[]"] < blocks + 10
    assert found == counts(begin.astimezone(east).isoformat(), f"{end:%Y-%m-%d %H:%M:%S.%f}z")
    assert f"from {begin:%Y-%m-%dT%H:%M:%S}.000Z on" in output_of(
        ALLOCBPF, "report", *logs(), "--from", f"{begin:%H:%M:%S}"
    )
    later = run(ALLOCBPF, "report", *logs(), "--from", "2199-01-01T00:00")
    assert "ends before --from" in later.stderr


@pytest.mark.long
def test_a_process_with_ever_new_stacks_begins_anew_and_keeps_its_names(steady, log):
    with Agent("-p", steady.pid, "--every", "2s", "--overhead", 100, "-o", log) as agent:
        steady.ask("stacks 1 20")
        result = agent.stop()

    stacks = stacks_of(*logs())
    assert sum(path.read_bytes().count(b"ab:gone") for path in logs()) > 2
    assert "this report begins at" in result.stderr
    assert sum(stacks.values()) == pytest.approx(200e6, rel=0.03)
    wandering = [frames for frames in stacks if frames.count("Steady.Program.Wander") == 41]
    assert sum(stacks[frames] for frames in wandering) > 0.97 * sum(stacks.values())
