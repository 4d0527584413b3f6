"""The peer for sampled allocations: EventPipe's allocation ticks, as dotnet-trace collects them.

As a program, `eventpipe.py PID FILE RUNDOWN` copies a session to FILE until its input ends.
"""

from __future__ import annotations

import bisect
import os
import re
import select
import socket
import struct
import sys
from pathlib import Path
from typing import Iterator

PROVIDER, GC_KEYWORD, VERBOSE = "Microsoft-Windows-DotNETRuntime", 1, 5
COLLECT, STOP = 0x0302, 0x0102
TICK, METHOD = (PROVIDER, 10), (PROVIDER + "Rundown", 144)


def ask(pid: int, command: int, payload: bytes) -> socket.socket:
    (path,) = Path(os.environ["TMPDIR"]).glob(f"dotnet-diagnostic-{pid}-*-socket")
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(path))
    connection.sendall(
        b"DOTNET_IPC_V1\0" + struct.pack("<HI", 20 + len(payload), command) + payload
    )
    return connection


def collect(pid: int, path: Path, has_rundown: bool) -> None:
    name = (PROVIDER + "\0").encode("utf-16-le")
    options = struct.pack("<II?IQII", 256, 1, has_rundown, 1, GC_KEYWORD, VERBOSE, len(name) // 2)
    with ask(pid, COLLECT, options + name + bytes(4)) as stream, path.open("wb") as file:
        session = stream.recv(28, socket.MSG_WAITALL)[20:]
        print("ready", flush=True)
        while 0 not in select.select([0, stream.fileno()], [], [])[0]:
            file.write(stream.recv(1 << 20))
        with ask(pid, STOP, session):
            while data := stream.recv(1 << 20):
                file.write(data)


class Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def packed(self) -> int:
        byte = self.number(1)
        return byte if byte < 0x80 else byte & 0x7F | self.packed() << 7

    def text(self) -> str:
        units = re.compile(rb"(?:..)*?\0\0", re.DOTALL).match(self.data, self.at)
        return self.take(len(units[0]) if units else 0)[:-2].decode("utf-16-le")


def blocks_of(path: Path) -> Iterator[tuple[bytes, Reader]]:
    stream = Reader(path.read_bytes(), 32)
    while stream.number(1) == 5:
        stream.take(10)
        name = stream.take(stream.number(4))
        stream.take(1)
        size = 48 if name == b"Trace" else stream.number(4)
        stream.take(0 if name == b"Trace" else -stream.at % 4)
        yield name, Reader(stream.take(size))
        stream.take(1)


def records_of(block: Reader) -> Iterator[tuple[int, int, Reader]]:
    """The kind, stack and payload of each. A field that a header lacks repeats."""
    kind = stack = size = 0
    block.at = block.number(2)
    while block.at < len(block.data):
        flags = block.number(1)
        kind = block.packed() if flags & 1 else kind
        for _ in range(3 * bool(flags & 2) + bool(flags & 4)):
            block.packed()
        stack = block.packed() if flags & 8 else stack
        block.packed()
        block.take(16 * (bool(flags & 16) + bool(flags & 32)))
        size = block.packed() if flags & 128 else size
        yield kind, stack, Reader(block.take(size))


def ticks_of(path: Path) -> dict[tuple[str, ...], int]:
    """Bytes by folded stack: the methods from the root, and then the type."""
    kinds: dict[int, tuple[str, int]] = {}
    stacks: dict[int, bytes] = {}
    ticks: list[tuple[bytes, str, int]] = []
    code: list[tuple[int, int, str]] = [(0, 0, "")]
    for name, block in blocks_of(path):
        if name == b"StackBlock":
            first, count = block.number(4), block.number(4)
            stacks.update({first + i: block.take(block.number(4)) for i in range(count)})
        for kind, stack, payload in records_of(block) if name[:5] in b"Event Metad".split() else ():
            if name == b"MetadataBlock":
                kind = payload.number(4)
                kinds[kind] = payload.text(), payload.number(4)
            elif kinds[kind] == TICK:
                (size,) = struct.unpack("<10xQ8x", payload.take(26))
                ticks.append((stacks.get(stack, b""), payload.text(), size))
            elif kinds[kind] == METHOD:
                start, size = struct.unpack("<16xQI8x", payload.take(36))
                code.append((start, start + size, f"{payload.text()}.{payload.text()}"))
    code.sort()
    folded: dict[tuple[str, ...], int] = {}
    for addresses, type_name, size in ticks:
        frames = []
        for (address,) in struct.iter_unpack("<Q", addresses):
            _, end, method = code[max(bisect.bisect(code, (address,)) - 1, 0)]
            frames += [method] if address <= end else []
        key = (*reversed(frames), type_name)
        folded[key] = folded.get(key, 0) + size
    return folded


if __name__ == "__main__":
    collect(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "True")
