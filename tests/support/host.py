"""A PID namespace that stands for a whole host, and talking to allocbpf --listen."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import ALLOCBPF, Child, Word, Workload, wait_until


def children_of(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def inner_pid(pid: int) -> int:
    """As the first namespace below ours has it."""
    depth = len(namespace_pids(os.getpid()))
    return namespace_pids(pid)[depth]


def namespace_pids(pid: int) -> list[int]:
    line = Path(f"/proc/{pid}/status").read_text().split("\nNSpid:")[1].split("\n")[0]
    return [int(word) for word in line.split()]


class Agent(Child):
    """allocbpf, once it has said that it is recording, and where it serves."""

    def __init__(self, *arguments: Word, by: list[Word] | None = None, **options: Any) -> None:
        super().__init__(*(by or [ALLOCBPF]), *arguments, **options)
        self.expect("allocbpf: recording")
        if "--listen" in arguments:
            self.url = self.expect("allocbpf: serving at ").split()[-1]

    def expect(self, start: str) -> str:
        line = self.stderr.readline()
        if not line.startswith(start):
            self.process.kill()
            raise RuntimeError(f"expected {start!r}, and got {line!r}")
        return line

    def stop(self) -> subprocess.CompletedProcess[str]:
        os.kill(self.pid, signal.SIGINT)
        with ThreadPoolExecutor() as pool:  # `finish` would lose what `expect` has read ahead
            printed = pool.submit(self.stdout.read)
            err, out = self.stderr.read(), printed.result()
        return subprocess.CompletedProcess(self.process.args, self.process.wait(), out, err)

    def get(self, path: str, **headers: str) -> tuple[int, bytes]:
        return fetch(self.url + path, **headers)

    def targets(self) -> dict[int, dict[str, str]]:
        groups = json.loads(self.get("/targets")[1])
        return {int(group["labels"]["pid"]): group["labels"] for group in groups}

    def metric(self, name: str, **labels: Word) -> float:
        """The sum of the series with those labels."""
        lines = re.findall(rf"^allocbpf_{name}(\{{.*\}})? (\S+)$", self.text("/metrics"), re.M)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for own, value in lines if all(pair in own for pair in wanted))

    def text(self, path: str) -> str:
        status, body = self.get(path)
        if status != 200:
            raise RuntimeError(f"{path} gave {status}: {body!r}")
        return body.decode()


def fetch(url: str, **headers: str) -> tuple[int, bytes]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers), timeout=60) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Host(contextlib.ExitStack):
    """All that is started in it ends with its `with` block."""

    def __enter__(self) -> Host:
        unshare = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
        self.init = Workload(*unshare, "sh", "-c", "echo ready; sleep 1d & while :; do wait; done")
        (first,) = children_of(self.init.pid)
        self.prefix: list[Word] = ["nsenter", "-t", first, "--pid", "--mount", f"--wd={Path.cwd()}"]
        self.enter_context(self.init)
        return self

    def __exit__(self, *problem: Any) -> Any:
        self.init.process.kill()
        return super().__exit__(*problem)

    def adopt(self, child: Any) -> Any:
        """Its `pid` becomes that of the program itself, and `inner_pid` is the host's for that."""
        self.enter_context(child)
        wait_until(lambda: children_of(child.pid), "nsenter's child")
        (child.pid,) = children_of(child.pid)
        child.inner_pid = inner_pid(child.pid)
        return child

    def workload(self, *command: Word, **options: Any) -> Any:
        return self.adopt(Workload(*self.prefix, *command, **options))

    def agent(self, *arguments: Word, **options: Any) -> Any:
        return self.adopt(Agent(*arguments, by=[*self.prefix, ALLOCBPF], **options))
