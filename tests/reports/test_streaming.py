"""Logs far larger than the memory that reading them takes."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import ALLOCBPF, words
from made_up import Log, signed, unsigned
from terminal import Terminal

STACKS = 1000
MB = 1000 * 1000


def chunks_of(size):
    """A log of that size at least: each buffer has an object and a sample at each of the stacks."""
    log = Log(hz=100)
    log.process(7, "a.exe")
    records = b""
    for i in range(STACKS):
        stack = ["Main", *(f"Part{digit}.Step{n}" for n, digit in enumerate(f"{i:03}")), "Main"]
        # A call, which a log of ours has no use for, takes the running method back to 0.
        back = b"\x23\0" + signed(-log.id_of("Main"))
        records += (
            b"\x10\0"
            + signed(log.id_of("T", True))
            + b"\0"
            + unsigned(24)
            + log.frames(stack)
            + back
        )
        records += b"\x07\0" + signed(7 << 32 | 7) + b"\1\0" + log.frames(stack) + back
    for second in range(size // len(records) + 1):
        log.put(second * 1000, 7 << 32 | 7, records)
        yield bytes(log.data)
        log.data.clear()


def peak_mb(size):
    command = words(
        "/usr/bin/time", "-o", "peak", "-f", "%M", ALLOCBPF, "report", "-", "-f", "json"
    )
    outputs = words("-o", "a.html", "-o", "a.pb.gz", "-o", "a.svg")
    with subprocess.Popen(
        command + outputs, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        rounds = sum(bool(child.stdin.write(chunk)) for chunk in chunks_of(size))
        report = json.loads(child.communicate()[0])
    assert report["alloc"]["count"] == report["cpu"]["samples"] == rounds * STACKS
    return int(Path("peak").read_text()) * 1024 / MB


@pytest.mark.long
def test_memory_is_the_same_at_100_mb_and_1_gb():
    small, large = peak_mb(100 * MB), peak_mb(1000 * MB)

    assert large < 1.1 * small < 50


def test_a_long_read_shows_its_progress_and_leaves_none():
    os.mkfifo("slow")
    with Terminal(ALLOCBPF, "report", "slow") as terminal:
        with open("slow", "wb", 0) as pipe:
            for chunk in chunks_of(1000 * MB):
                pipe.write(chunk)
                if "reading: " in terminal.read(0.02):
                    break
        assert terminal.finish() == 0

    assert "Allocated" in terminal.history() and "reading" not in terminal.history()
