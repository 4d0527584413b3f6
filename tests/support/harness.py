"""Workloads and recordings, for the live tests and the benchmark."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import IO, Any, Callable, Iterator, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
ALLOCBPF = Path(os.environ.get("ALLOCBPF", ROOT / "build" / "allocbpf"))
DOWNLOADS = ROOT / "build" / "downloads"
TIMEOUT_S = 120
NOBODY = 65534
AS_NOBODY: dict[str, Any] = dict(user=NOBODY, group=NOBODY, extra_groups=[])
OPTIMISED = ROOT / "build" / "allocbpf"  # for where the sanitizers cannot go
ALWAYS_ARMED = ("--overhead", "100")

Word = Union[str, int, float, Path]


def words(*command: Word) -> list[str]:
    return [str(word) for word in command]


def run(*command: Word, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("timeout", TIMEOUT_S)
    return subprocess.run(words(*command), capture_output=True, text=True, **options)


def output_of(*command: Word, **options: Any) -> str:
    result = run(*command, **options)
    if result.returncode:
        raise RuntimeError(
            f"{result.args} gave {result.returncode}: {result.stdout[-2000:]}{result.stderr}"
        )
    return result.stdout


def wait_until(is_done: Callable[[], object], what: str, every_s: float = 0.02) -> None:
    deadline = time.monotonic() + TIMEOUT_S / 4
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(every_s)


class Child:
    """A process of ours, with pipes, that does not outlive its `with` block."""

    def __init__(self, *command: Word, **options: Any) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            words(*command), stdin=pipe, stdout=pipe, stderr=pipe, text=True, **options
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.stdin: IO[str] = self.process.stdin
        self.stdout: IO[str] = self.process.stdout
        self.stderr: IO[str] = self.process.stderr
        self.pid = self.process.pid

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.__exit__(None, None, None)

    def tell(self, line: str) -> None:
        print(line, file=self.stdin, flush=True)

    def hear(self) -> str:
        line = self.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args!r} ended: {self.stderr.read()}")
        return line.rstrip("\n")

    def ask(self, line: str) -> str:
        self.tell(line)
        return self.hear()

    def finish(self) -> subprocess.CompletedProcess[str]:
        """Closes its input, and waits for its end."""
        out, err = self.process.communicate(timeout=TIMEOUT_S)
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, out, err)


class Workload(Child):
    """One of tests/workloads, once it has said that it is ready."""

    helper_pids: Sequence[int] = ()  # that work for it

    def __init__(self, *command: Word, **options: Any) -> None:
        super().__init__(*command, **options)
        self.greeting = self.hear()


class Recording(Child):
    """allocbpf, once it has said that it is recording."""

    def __init__(self, log: Path, *arguments: Word, by: Word = ALLOCBPF, **options: Any) -> None:
        super().__init__(by, "-o", log, *arguments, **options)
        self.log = log
        line = self.stderr.readline()
        if not line.startswith("allocbpf: recording"):
            self.process.kill()
            raise RuntimeError(line + self.finish().stderr)  # a command may outlive it

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    def stop(self, by: signal.Signals = signal.SIGINT) -> subprocess.CompletedProcess[str]:
        self.process.send_signal(by)
        result = self.finish()
        if result.returncode:
            raise RuntimeError(f"allocbpf gave {result.returncode}: {result.stderr}")
        return result


def report_of(log: Path, *options: Word) -> Any:
    return json.loads(output_of(ALLOCBPF, "report", log, "-f", "json", *options))


def stacks_of(log: Path, *options: Word) -> dict[tuple[str, ...], int]:
    """The value of each folded stack: its frames from the root, and then any type."""
    lines = output_of(ALLOCBPF, "report", log, "-f", "folded", *options).splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines]
    return {tuple(stack.split(";")): int(value) for stack, value in pairs}


def aligned(size: int) -> int:
    return (size + 7) // 8 * 8


def is_of_mono(report: Any) -> bool:
    return bool(report["processes"][0]["runtime"].startswith("Mono"))


def made_by(array_header: int) -> dict[str, tuple[str, int]]:
    """What each Make method of Load.cs allocates. An object has 16 bytes beside its fields, and a
    string 22 beside its characters."""
    return {
        "MakeSmall": ("Known.Small", 16 + 8),
        "MakeMedium": ("Known.Medium", 16 + 6 * 8),
        "MakeBig": ("Known.Big", 16 + 14 * 8),
        "MakeText": ("System.String", aligned(22 + 37 * 2)),
        "MakeBlock": ("System.Byte[]", array_header + 3000),
        "MakeTable": ("System.Int64[]", array_header + 12500 * 8),
    }


def gc_counts(report: Any) -> dict[str, int]:
    """Collections as GC.CollectionCount has them: on .NET, one of an old generation is one of the
    younger ones too."""
    generations = [row["generation"] for row in report["gc"]]
    if is_of_mono(report):
        return {f"gc{n}": generations.count(n) for n in range(2)}
    return {f"gc{n}": sum(generation >= n for generation in generations) for n in range(3)}


def errors_of(report: Any, answer: dict[str, int], least_share: float = 0.05) -> dict[str, float]:
    """The relative error of each type and method in a report on Load.cs, given its answer."""
    types = {row["name"]: row for row in report["alloc"]["types"]}
    methods = {row["name"]: row for row in report["alloc"]["methods"]}
    made = made_by(32 if is_of_mono(report) else 24)
    total = sum(answer[method] * size for method, (_, size) in made.items())
    errors = {"total": report["alloc"]["bytes"] / total - 1}
    for method, (name, size) in made.items():
        truth = answer[method] * size
        if truth < least_share * total:
            continue
        errors[name] = types.get(name, {}).get("bytes", 0) / truth - 1
        errors[f"{name} count"] = types.get(name, {}).get("count", 0) / answer[method] - 1
        errors[method] = methods.get(f"Known.Worker.{method}", {}).get("total_bytes", 0) / truth - 1
    return errors


def record_load(
    log: Path, load: Workload, order: str, *options: Word
) -> tuple[Any, dict[str, int]]:
    """Attaches to Load.cs, has it obey one order, and gives the report and its own answer."""
    with Recording(log, "-p", load.pid, *options) as recording:
        answer = json.loads(load.ask(order))
        recording.stop()
    return report_of(log), answer


def worst(errors: dict[str, float]) -> float:
    return max(abs(error) for error in errors.values())


def counts_of(report: Any) -> dict[str, int]:
    return {row["name"]: row["count"] for row in report["alloc"]["types"]}


def assert_refused(
    result: subprocess.CompletedProcess[str], cause: str, cure: str, code: int = 1
) -> None:
    first, second = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (code, ""), result
    assert first.startswith("allocbpf: ") and cause in first and cure in second, result.stderr


def write_source_to_compile(path: Path, classes: int = 1500) -> None:
    """About 20 lines of varied C# for each class."""
    lines: list[str] = ["using System;", "using System.Collections.Generic;", "using System.Linq;"]
    for i in range(classes):
        lines += f"""\
namespace Part{i % 20} {{
  public class Item{i}<T> where T : IComparable<T> {{
    readonly Dictionary<string, List<T>> groups = new Dictionary<string, List<T>>();
    public int Count {{ get; private set; }}
    public event Action<T> Added;
    public void Add(string key, T value) {{
      if (!groups.TryGetValue(key, out var group)) groups[key] = group = new List<T>();
      group.Add(value);
      Count += {i} % 7 + 1;
      Added?.Invoke(value);
    }}
    public IEnumerable<T> Above(T limit) {{
      foreach (var value in groups.Values.SelectMany(g => g))
        if (value.CompareTo(limit) > 0) yield return value;
    }}
    public string Describe(int kind) {{
      try {{ switch (kind) {{ case 0: return $"{{Count}} in {i}"; default: return "?"; }} }}
      finally {{ Count--; }}
    }}
  }}
}}""".splitlines()
    path.write_text("\n".join(lines) + "\n")


def share_whole_and_named(stacks: dict[tuple[str, ...], int]) -> float:
    def is_named(frames: Sequence[str]) -> bool:
        return not any(frame.startswith("[") or "+0x" in frame for frame in frames)

    return sum(size for frames, size in stacks.items() if is_named(frames)) / sum(stacks.values())


def share_of(
    stacks: dict[tuple[str, ...], int], holds: Callable[[tuple[str, ...]], object]
) -> float:
    return sum(n for frames, n in stacks.items() if holds(frames)) / sum(stacks.values())


def is_whole(frames: Sequence[str]) -> bool:
    return "[truncated]" not in frames and "[unknown]" not in frames


def in_pid_namespace(script: str, **variables: Word) -> subprocess.CompletedProcess[str]:
    """Runs a shell script where /proc shows its own processes alone, all of which end with it."""
    environment = dict(os.environ, **{name: str(value) for name, value in variables.items()})
    unshare = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    return run(*unshare, "sh", "-c", f"{script}\nexit $?", env=environment)


def status_of(task: Word, name: str) -> str:
    """A line of /proc/TASK/status."""
    return Path(f"/proc/{task}/status").read_text().split(f"\n{name}:")[1].split()[0]


def peak_mb(pid: int) -> float:
    return int(status_of(pid, "VmHWM")) * 1024 / 1e6


def code_of(pid: int, path: Path) -> Iterator[tuple[int, bytes]]:
    """Where a process has a file's code, and what the file holds there."""
    with open(path, "rb") as file:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, offset, *_, name = line.split()
            if "x" in permissions and name == str(path.resolve()):
                start, end = (int(number, 16) for number in span.split("-"))
                yield start, os.pread(file.fileno(), end - start, int(offset, 16))


def patched_bytes(pid: int, path: Path) -> int:
    """How many bytes of a file's code differ in a process: one for each armed probe."""
    count = 0
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for address, stored in code_of(pid, path):
            live = os.pread(memory.fileno(), len(stored), address)
            count += 0 if live == stored else sum(a != b for a, b in zip(live, stored))
    return count
