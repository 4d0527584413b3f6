"""allocbpf ends when it is told to, whoever does not answer, and a run that fails costs no file."""

import contextlib
import fcntl
import json
import os
import signal
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    TIMEOUT_S,
    Child,
    Recording,
    counts_of,
    output_of,
    patched_bytes,
    report_of,
    run,
    wait_until,
)
from runtimes import DEBIAN_MONO

STOPS = {"duration": None, "SIGINT": signal.SIGINT, "SIGTERM": signal.SIGTERM}
EACH_STOP = pytest.mark.parametrize("by", STOPS.values(), ids=STOPS)


def duration_unless(by):
    return [] if by else ["-d", "1s"]


def end(allocbpf, by):
    """Without reading any of its output."""
    if by:
        allocbpf.process.send_signal(by)
    return allocbpf.process.wait(TIMEOUT_S / 4)


@contextlib.contextmanager
def stalled_reader(path):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    yield reader
    os.close(reader)


@EACH_STOP
@pytest.mark.long_on("Mono")
def test_a_log_whose_reader_stalls(any_load, log, by):
    options = ("-p", any_load.pid, "--exact", "-o", "a.json", *duration_unless(by))
    with stalled_reader(log), Recording(log, *options) as recording:
        any_load.ask("plain 2r")
        assert end(recording, by) == 1 and "its reader has stalled" in recording.stderr.read()

    assert patched_bytes(any_load.pid, DEBIAN_MONO.binary) == 0
    counted = counts_of(json.loads(Path("a.json").read_text()))["Known.Small"]
    assert counted == 2000 or (not by and 0 < counted < 2000), "its second may be up before that"


@pytest.mark.long_on("Mono")
def test_a_reader_that_only_pauses_gets_the_whole_log(any_load, log):
    with stalled_reader(log), Recording(log, "-p", any_load.pid, "--exact") as recording:
        any_load.ask("plain 20r")
        with Child("sh", "-c", f"exec cat {log} > copy.mlpd") as reader:
            recording.stop()
            reader.finish()

    report = report_of("copy.mlpd")
    assert (counts_of(report)["Known.Small"], report["lost"], report["complete"]) == (
        20000,
        0,
        True,
    )


@EACH_STOP
@pytest.mark.parametrize("name", ["a.mlpd", "a.html"])
@pytest.mark.long_on("Mono")
def test_a_pipe_with_no_reader(any_load, name, by):
    os.mkfifo(name)
    with Child(ALLOCBPF, "-p", any_load.pid, "-o", name, *duration_unless(by)) as allocbpf:
        threads = Path(f"/proc/{allocbpf.pid}/task")
        wait_until(lambda: len(list(threads.iterdir())) > 1, "it to take signals")
        assert end(allocbpf, by) == 1 and "nothing reads that pipe" in allocbpf.stderr.read()

    assert [path.name for path in Path().iterdir() if f"-{any_load.pid}-" not in path.name] == [
        name
    ]


@pytest.mark.long
@pytest.mark.parametrize("by", [None, signal.SIGTERM], ids=["duration", "SIGTERM"])
def test_a_report_whose_reader_stalls(any_load, log, by):
    options = ("-p", any_load.pid, "-o", "a.html", *duration_unless(by))
    with stalled_reader("a.html"), Recording(log, *options) as recording:
        assert end(recording, by) == 1 and "does not answer" in recording.stderr.read()

    assert report_of(log)["complete"]


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "arguments, code",
    [
        (["--", "/bin/true"], 1),
        (["--", "/bin/false"], 4),
        (["--fail-on-alloc", "--", "/bin/true"], 1),
        (["--stat", "-n", "Nobody", "--", "/bin/true"], 1),
        (["-o", "missing/b.svg", "--", "/bin/true"], 1),
        (["-p", os.getpid()], 1),
    ],
    ids=["true", "false", "limit", "name", "path", "no-runtime"],
)
def test_a_run_that_records_nothing_leaves_every_file_as_it_was(arguments, code):
    for name in "r.html", "a.mlpd", "a.mlpd.old":
        Path(name).write_text(f"the earlier {name}")
    before = contents()

    assert run(ALLOCBPF, "-o", "r.html", "-o", "a.mlpd", *arguments).returncode == code
    assert contents() == before


def test_a_kill_leaves_the_report_that_was_there(any_load, log):
    Path("r.html").write_text("earlier")
    with Recording(log, "-p", any_load.pid, "-o", "r.html"):
        pass

    assert set(contents()) == {log.name, "r.html"} and contents()["r.html"] == b"earlier"


def test_a_full_disk_leaves_the_files_that_were_there(any_load, log, small_disk):
    output_of(ALLOCBPF, "-p", any_load.pid, "-d", "10ms", "-o", log)
    os.chdir(small_disk)
    for name in "r.html", "r.txt", "a.mlpd":
        Path(name).write_text(f"the earlier {name}")
    Path("filler").write_bytes(bytes(os.statvfs(".").f_bavail * 4096 - 8192))
    before = contents()
    reported = run(ALLOCBPF, "report", log, "-o", "r.txt", "-o", "r.html")
    is_kept = contents() == before
    run("dd", "if=/dev/zero", "of=filler")
    before = contents()
    recorded = run(ALLOCBPF, "-p", any_load.pid, "-d", "10ms", "-o", "a.mlpd", "-o", "r.html")
    is_kept &= contents() == before
    os.chdir(log.parent)

    for result in reported, recorded:
        assert result.returncode == 1 and "No space left" in result.stderr
    assert is_kept


@pytest.mark.long_on("Mono")
def test_only_the_owner_reads_a_report_with_window_ids(any_load, log):
    def modes(*arguments):
        output_of(ALLOCBPF, *arguments, "-o", "r.json", "-o", "r.txt", umask=0o022)
        return {Path(name).stat().st_mode & 0o777 for name in ("r.json", "r.txt")}

    attach = ("-p", any_load.pid, "-d", "10ms", "-o")
    assert modes(*attach, "plain.mlpd") == {0o644}
    assert modes(*attach, log, "--window", "marker") == modes("report", log) == {0o600}
    assert modes("diff", log, "plain.mlpd") == modes("diff", "plain.mlpd", log) == {0o600}
