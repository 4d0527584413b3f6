"""Compilers and a web service, which take orders as the made-up workloads do."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Iterator

from harness import Child, Word, Workload, write_source_to_compile
from runtimes import Mono, Runtime

WARM_UP_S = 2
# The code then stays as it is, so that two runs can be compared.
UNTIERED = {"DOTNET_TieredCompilation": "0"}
# A watcher allocates by the second and not by the request, so a slower run would have other shares.
UNWATCHED = {"DOTNET_hostBuilder__reloadConfigOnChange": "false"}


class Service(Workload):
    """An order is a number of seconds, for which wrk keeps four connections busy."""

    program, path = "Service", "/orders/50"

    def __init__(self, runtime: Runtime, work: Path) -> None:
        super().__init__(
            *runtime.command(work, self.program), env=os.environ | UNTIERED | UNWATCHED
        )
        self.own_stdout, self.p99_ms = self.stdout, 0.0

    def counted(self) -> int:
        super().tell("")
        return self.bytes_in(self.own_stdout.readline())

    def bytes_in(self, answer: str) -> int:
        return int(answer)

    def tell(self, line: str) -> None:
        self.before = self.counted()
        self.load = Child("wrk", "-t1", "-c4", "--latency", f"-d{line}s", self.greeting + self.path)
        self.stdout, self.helper_pids = self.load.stdout, [self.load.pid]

    def hear(self) -> str:
        if not self.helper_pids:
            return super().hear()
        printed = self.load.finish().stdout
        p99 = re.search(r"99% +([\d.]+)(us|ms|s)", printed)
        requests = re.search(r"(\d+) requests in", printed)
        if not p99 or not requests or "Non-2xx" in printed or "errors" in printed:
            raise RuntimeError(printed)
        self.p99_ms = float(p99[1]) * {"us": 0.001, "ms": 1, "s": 1000}[p99[2]]
        return json.dumps({"work": int(requests[1]), "bytes": self.counted() - self.before})


def start_compiler(runtime: Runtime, work: Path) -> Workload:
    source = Path(tempfile.mkdtemp(dir=work), "small.cs")
    write_source_to_compile(source, classes=20)
    if isinstance(runtime, Mono):
        compiler = [str(runtime.prefix / "lib/mono/4.5/mcs.exe")]
    else:
        needed = re.compile(r"^(?!-r:)|/System.(Runtime|Collections|Linq|Threading).dll")
        compiler = [*filter(needed.search, map(str, runtime.csc()[1:])), "-parallel-"]
    arguments: list[Word] = [*compiler, "-t:library", f"-out:{source}.dll", source]
    return Workload(*runtime.command(work, "Compile"), *arguments, env=os.environ | UNTIERED)


def programs_of(runtime: Runtime) -> list[str]:
    return ["mcs"] if isinstance(runtime, Mono) else ["Roslyn", "ASP.NET Core"]


def warm_up(twins: list[Workload]) -> None:
    for seconds in 1, WARM_UP_S:
        for twin in twins:
            twin.tell(str(seconds))
        for twin in twins:
            twin.hear()


@contextlib.contextmanager
def warm(name: str, runtime: Runtime, work: Path, copies: int = 2) -> Iterator[list[Workload]]:
    with contextlib.ExitStack() as stack:
        twins: list[Workload] = [
            stack.enter_context(
                Service(runtime, work) if name == "ASP.NET Core" else start_compiler(runtime, work)
            )
            for _ in range(copies)
        ]
        warm_up(twins)
        yield twins
