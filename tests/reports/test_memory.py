"""Small gzip logs that hold more than fits in memory."""

import gzip
import struct

import pytest
from harness import OPTIMISED, run
from made_up import Log, signed, text, unsigned

LIMIT_KIB = 60_000
RECORDS = 1000  # in a buffer


def extension(words):
    return b"\x46\1\0\0\0\0" + text(f"ab:{words}")


# Records that take more memory with each buffer, although only its thread differs from the last.
REPEATED = {
    "collections": b"".join(bytes([0x11, 1, step, 0]) for step in (6, 0, 5, 9)),
    "heap sizes": b"\x21\1\1",
    "snapshots": b"\x06\1",
    "objects": b"\x26\1\1\1\x18\1\x20" + b"\0\1" * 0x20,
    "freed objects": extension("fate is=1 n=1"),
}
# The same, for those that must differ from each other.
NUMBERED = {
    "methods": lambda n: b"\x43\0\1\0\0" + text(f"{n:x}" + "M" * 1000),
    "types": lambda n: b"\x22\0\1" + signed(n) + b"\0" + text(f"{n:x}" + "T" * 1000),
    "stacks": lambda n: b"\x10\0\1\0\1" + unsigned(101) + signed(n) + b"\0" * 100,
    "threads": lambda n: b"\x02\0\5" + signed(7 << 32 | n) + text(f"{n:x}" + "t" * 1000),
    "processes": lambda n: extension(f"process pid={n} name={'p' * 1000}"),
    "windows": lambda n: extension(f"window id={n}{'w' * 1000}") + b"\x00\0\1\0\1",
}


def write_log(buffers, **modes):
    log = Log(lifetime=1, heap=1, windows=1, **modes)
    log.process(7, "a.exe")
    log.put(0, 7 << 32 | 7, b"\x06\0")
    with gzip.open("big.mlpd.gz", "wb", 1) as file:
        file.write(log.data)
        for n, records in enumerate(buffers):
            header = struct.pack("<I5Q", len(records), log.start_ns + n * 10**6, 0, 0, 7 << 32, 0)
            file.write(b"\x01LPM" + header + records)
    return "big.mlpd.gz"


def run_within(option, *words):
    """ASan reserves terabytes of address space, so this needs the optimised build."""
    return run(
        "sh",
        "-c",
        f'unset G_SLICE; ulimit {option} {LIMIT_KIB}; exec "$@"',
        "sh",
        OPTIMISED,
        *words,
    )


def assert_names_the_limit(result, option="-v"):
    assert result.returncode == 1, result.stderr
    assert "allocbpf: out of memory: " in result.stderr
    assert f"more than the 58.6 MiB that ulimit {option} allows" in result.stderr


@pytest.mark.parametrize("kind", [*REPEATED, *NUMBERED])
def test_each_kind_of_record_that_takes_memory(kind):
    if kind in REPEATED:
        buffers = [REPEATED[kind] * RECORDS] * 2000
    else:
        numbers = (range(n, n + RECORDS) for n in range(1, 60_000, RECORDS))
        buffers = (b"".join(map(NUMBERED[kind], some)) for some in numbers)

    assert_names_the_limit(run_within("-v", "report", write_log(buffers)))


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_tables_that_fit_as_text_but_not_as_json_or_twice(option):
    log = write_log([REPEATED["collections"] * RECORDS] * 80)

    assert run_within(option, "report", log).returncode == 0
    assert_names_the_limit(run_within(option, "report", log, "-f", "json"), option)
    assert_names_the_limit(run_within(option, "diff", log, log, "-o", "d.json"), option)
