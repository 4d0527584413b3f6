"""Logs with whatever a test wants in them, written from docs/internals/log-format.md."""

from __future__ import annotations

import base64
import contextlib
import random
import struct
import zlib
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence, Union
from urllib.parse import quote

Name = Union[str, bytes]

MS = 1_000_000
WALL_MS = 1_800_000_000_000
SURVIVED, FREED = 0, 1
REASONS = ["", *"new array box closure delegate params iterator async concat call".split()]
PARTS = "unknown running gc lock blocked queued awaiting".split()
MISSING, DAMAGED, WINDOWS_PDB, OTHER_BUILD, FOUND = range(5)


class Module(NamedTuple):
    name: str
    lines: int = FOUND
    build: str = "ab"


class At(NamedTuple):
    """A frame with a location."""

    method: Name
    module: Module
    file: Name = ""
    line: int = 0
    reason: str = ""
    inlined: bool = False
    inferred: bool = False
    native: bool = False
    signature: str = ""
    checksum: str = ""


Frame = Union[Name, At]


def name_of(frame: Frame) -> Name:
    return frame.method if isinstance(frame, At) else frame


def unsigned(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def signed(number: int) -> bytes:
    encoded = bytearray()
    while not -64 <= number < 64:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number & 0x7F])


def text(name: Name) -> bytes:
    return (name.encode() if isinstance(name, str) else name) + b"\0"


class Log:
    """An exact recording, with a buffer for each record. Times are in ms from its start."""

    def __init__(
        self,
        hz: int = 0,
        wall_ms: int = WALL_MS,
        clock_ms: int = 5000,
        exact: int = 1,
        **modes: int,
    ):
        self.start_ns = clock_ms * MS
        self.data = bytearray(b"\x01ZPM\x03\x00\x11\x08")
        self.data += struct.pack("<QQIIIH", wall_ms, self.start_ns, 0, 0, 0, 0)
        for field in map(text, ("allocbpf test", "x86-64", "linux")):
            self.data += struct.pack("<I", len(field)) + field
        self.ids: dict[tuple[bool, Name], int] = {}
        self.stacks: dict[tuple[Frame, ...], int] = {(): 0}
        self.modules: dict[Module, int] = {}
        self.locations: dict[At, int] = {}
        self.label_sets, self.prefix = 0, b""
        self.extension(0, 0, "file", version=1, hz=hz, exact=exact, **modes)

    def put(self, at_ms: float, thread: int, records: bytes) -> None:
        time_ns, records = self.start_ns + int(at_ms * MS), self.prefix + records
        self.data += (
            b"\x01LPM" + struct.pack("<I5Q", len(records), time_ns, 0, 0, thread, 0) + records
        )

    def extension(self, at_ms: float, thread: int, kind: str, **values: Union[int, Name]) -> None:
        pairs = [f"{k}={v if isinstance(v, int) else quote(v)}" for k, v in values.items()]
        self.put(at_ms, thread, b"\x46\0\0\0\0\0" + text(" ".join([f"ab:{kind}", *pairs])))

    def id_of(self, name: Name, is_type: bool = False) -> int:
        if (is_type, name) not in self.ids:
            self.ids[is_type, name] = len(self.ids) + 1
            own = signed(len(self.ids))
            if is_type:
                self.put(0, 0, b"\x22\0\1" + own + b"\0" + text(name))
                self.put(0, 0, b"\x22\0\7" + own + b"\0" + own)
            else:
                self.put(0, 0, b"\x43\0" + own + b"\0\0" + text(name))
        return self.ids[is_type, name]

    def frames(self, names: Sequence[Frame]) -> bytes:
        ids = [self.id_of(name_of(name)) for name in names]
        return unsigned(len(ids)) + b"".join(signed(b - a) for a, b in zip([0, *ids], ids))

    def module_id(self, module: Module) -> int:
        if module not in self.modules:
            self.modules[module] = len(self.modules) + 1
            self.extension(0, 0, "module", id=len(self.modules), **module._asdict())
        return self.modules[module]

    def location_id(self, at: At) -> int:
        if at not in self.locations:
            self.locations[at] = len(self.locations) + 1
            fields = {k: int(v) if isinstance(v, bool) else v for k, v in at._asdict().items()}
            fields.update(module=self.module_id(at.module), reason=REASONS.index(at.reason))
            fields.update(token=self.id_of(fields.pop("method")), offset=at.line)
            self.extension(0, 0, "location", id=len(self.locations), **fields)
        return self.locations[at]

    def located(self, frames: Sequence[Frame]) -> bytes:
        """What goes before a record whose frames have locations."""
        if not any(isinstance(frame, At) for frame in frames):
            return b""
        return b"\x46\0\0\0\0\0" + text(f"ab:frames stack={self.stack_id(frames)}")

    def stack_id(self, names: Sequence[Frame]) -> int:
        key = tuple(names)
        if key not in self.stacks:
            caller, method = self.stack_id(key[:-1]), self.id_of(name_of(key[-1]))
            more = {"location": self.location_id(key[-1])} if isinstance(key[-1], At) else {}
            self.stacks[key] = len(self.stacks)
            self.extension(0, 0, "stack", id=self.stacks[key], caller=caller, method=method, **more)
        return self.stacks[key]

    def throw(self, at_ms: float, stack: Sequence[Name]) -> None:
        note = b"\x46\0\0\0\0\0" + text(f"ab:throw type={self.id_of(stack[-1], True)}")
        self.put(at_ms, 7 << 32 | 7, note + b"\x84\0\0" + self.frames(stack[:-1]))

    def call(
        self, at_ms: float, method: Name, is_exit: bool = False, off_ms: int = 0, cost_ms: int = 0
    ) -> None:
        note = b"\x46\0\0\0\0\0" + text(f"ab:call cost_ns={cost_ms * MS} off_ns={off_ms * MS}")
        step = bytes([0x13 if is_exit else 0x23, 0]) + signed(self.id_of(method))
        self.put(at_ms, 7 << 32 | 7, note + step)

    def wait(self, at_ms: float, stack: Sequence[Name], ms: int, lock: int) -> None:
        note = b"\x46\0\0\0\0\0" + text(f"ab:wait type={self.id_of(stack[-1], True)}")
        start = b"\x85\0\1" + signed(lock) + self.frames(stack[:-1])
        self.put(
            at_ms, 7 << 32 | 7, note + start + b"\x05" + unsigned(ms * MS) + b"\2" + signed(lock)
        )

    def fate(
        self, at_ms: float, stack: Sequence[Name], fate: int, count: int, size: int, **more: int
    ) -> None:
        site = {"is": fate, "type": self.id_of(stack[-1], True), "stack": self.stack_id(stack[:-1])}
        self.extension(at_ms, 7 << 32 | 7, "fate", n=count, bytes=size, **site, **more)

    def loaded(self, pid: int, methods: Sequence[str] = (), types: Sequence[str] = ()) -> None:
        names = [f"M{name}" for name in methods] + [f"T{name}" for name in types]
        data = base64.b64encode(zlib.compress(b"".join(map(text, names))))
        self.put(0, pid << 32 | pid, b"\x46\0\0\0\0\0" + text(b"ab:loaded data=" + data))

    def process(self, pid: int, name: Name, at_ms: float = 0, **more: Union[int, Name]) -> None:
        more.setdefault("runtime", "Test")
        self.extension(at_ms, 0, "process", pid=pid, name=name, **more)

    def thread(self, pid: int, tid: int, name: Name, at_ms: float = 0) -> None:
        self.put(at_ms, 0, b"\x02\0\5" + signed(pid << 32 | tid) + text(name))

    def allocation(self, stack: Sequence[Frame], size: int) -> bytes:
        type = signed(self.id_of(name_of(stack[-1]), True))
        return b"\x10\0" + type + b"\0" + unsigned(size) + self.frames(stack[:-1])

    def alloc(
        self, at_ms: float, stack: Sequence[Frame], size: int, pid: int = 7, tid: int = 7
    ) -> None:
        """`stack` is from the root, and ends in the type."""
        self.put(at_ms, pid << 32 | tid, self.located(stack[:-1]) + self.allocation(stack, size))

    def estimate(
        self,
        at_ms: float,
        stack: Sequence[Frame],
        size: int,
        deviations: Sequence[int],
        is_guessed: bool = False,
        tid: int = 7,
    ) -> None:
        """Objects of 10 bytes, from a million samples. The deviations are in 64ths, and repeat."""
        error = struct.pack("14bB?", *(list(deviations) * 14)[:14], 24, is_guessed)
        note = f"ab:alloc n={size // 10} samples=1000000 error={base64.b64encode(error).decode()}"
        notes = self.located(stack[:-1]) + b"\x46\0\0\0\0\0" + text(note)
        self.put(at_ms, 7 << 32 | tid, notes + self.allocation(stack, size))

    def sample(self, at_ms: float, stack: Sequence[Frame], pid: int = 7, tid: int = 7) -> None:
        record = b"\x07\0" + signed(pid << 32 | tid) + b"\1\0" + self.frames(stack[::-1])
        self.put(at_ms, 0, self.located(stack) + record)

    def collect(
        self,
        at_ms: float,
        pause_ms: float,
        generation: int,
        pid: int = 7,
        reason: str = "",
        stack: Sequence[Name] = (),
    ) -> None:
        for step, after_ms in (6, 0), (0, 0), (5, pause_ms), (9, pause_ms):
            self.put(at_ms + after_ms, pid << 32 | pid, bytes([0x11, 0, step, generation]))
            if reason and step == 0:
                cause = self.stack_id(stack)
                self.extension(
                    at_ms,
                    pid << 32 | pid,
                    "cause",
                    generation=generation,
                    stack=cause,
                    reason=reason,
                )

    def spans(self, spans: Sequence[Sequence[float]]) -> None:
        """Each is a thread of process 7, a state, its start and length, and what the state adds."""

        def change(by: int) -> bytes:
            return unsigned(2 * by if by >= 0 else -2 * by - 1)

        data, last_thread, last_end = bytearray(), 0, 0
        for tid, state, at_ms, ms, *more in spans:
            thread, end = 7 << 32 | int(tid), self.start_ns + round((at_ms + ms) * MS)
            data += unsigned(int(state)) + change(thread - last_thread) + change(end - last_end)
            data += unsigned(round(ms * MS)) + b"".join(unsigned(int(n)) for n in more[:1])
            data += b"".join(change(int(waker - tid)) for waker in more[1:])
            last_thread, last_end = thread, end
        self.put(0, 0, b"\x46\0\0\0\0\0" + text(b"ab:spans data=" + base64.b64encode(data)))

    def labels(self, route: Name, trace: Name = "", id: int = 0) -> int:
        """Defines a set, or with `id` defines that anew."""
        self.label_sets += not id
        self.extension(0, 0, "labels", id=id or self.label_sets, route=route, trace=trace)
        return id or self.label_sets

    @contextlib.contextmanager
    def labeled(self, labels: int) -> Iterator[None]:
        """What is written meanwhile has that set."""
        self.prefix = b"\x46\0\0\0\0\0" + text(f"ab:labeled id={labels}")
        yield
        self.prefix = b""

    def request(
        self,
        at_ms: float,
        ms: float,
        part: str = "unknown",
        stack: Sequence[Frame] = (),
        kind: str = "request",
        pid: int = 7,
        **more: int,
    ) -> None:
        """A request with its `count`, or with the kind "spent" time with its `samples`."""
        more.update(ns=round(ms * MS), part=PARTS.index(part), stack=self.stack_id(stack))
        self.extension(at_ms, pid << 32, kind, **more)

    def windows(
        self, windows: Sequence[tuple[Name, Sequence[tuple[Sequence[Frame], int]]]]
    ) -> None:
        """All those of process 7, a millisecond apart. Each is an id, and its stacks with sizes."""
        for number, (id, objects) in enumerate(windows, 1):
            begin_ns = self.start_ns + number * MS
            self.extension(
                number, 7 << 32 | 7, "window", id=id, n=number, begin_ns=begin_ns, reach=2
            )
            self.extension(number, 0, "window_id", pid=7, id=id, n=1)
            self.extension(number, 0, "windows", pid=7, n=number, last_ns=begin_ns)
            for stack, size in objects:
                self.alloc(number, stack, size)

    def close(self, at_ms: float, path: Union[str, Path]) -> Path:
        self.extension(at_ms, 0, "progress")
        self.extension(at_ms, 0, "end")
        Path(path).write_bytes(self.data)
        return Path(path)


def many_stacks(count: int) -> Iterator[list[str]]:
    """All differ, and are 25 frames deep. They part more towards the leaves."""
    generator = random.Random(1)
    for i in range(count):
        frames = [f"Layer{n}.Part{generator.randrange(1 + n * n // 40)}.Run" for n in range(23)]
        yield [*frames, f"Leaf.A{i // 300}", f"Leaf.B{i % 300}", f"Type{i % 50}"]


def with_many_stacks(count: int) -> Log:
    """Each has 100 bytes."""
    log = Log()
    log.process(7, "big.exe")
    for i, stack in enumerate(many_stacks(count)):
        log.alloc(i / 100, stack, 100)
    return log


def with_many_switches(count: int) -> Log:
    """A thread that runs for 5 µs and waits for its core as long, by turns."""
    log = Log(exact=0, timeline=1)
    log.process(7, "busy.exe")
    for first in range(0, count, 200):
        turns = range(first, first + 200)
        log.spans([(7, n % 2, n / 200, 0.005, 0)[: 5 - n % 2] for n in turns])
    return log
