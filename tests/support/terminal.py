"""A program on a terminal, whose screen pyte emulates."""

from __future__ import annotations

import fcntl
import os
import select
import struct
import subprocess
import termios
from typing import Any

import pyte
from harness import TIMEOUT_S, Word, wait_until, words


class Terminal:
    def __init__(self, *command: Word, columns: int = 100, rows: int = 30, **variables: str):
        self.screen = pyte.HistoryScreen(columns, rows, history=1000)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.is_closed = False
        self.master, self.slave = os.openpty()
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            words("setsid", "--ctty", *command),
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: Any) -> None:
        self.process.kill()
        self.process.wait()
        self.is_closed = True
        os.close(self.master)
        os.close(self.slave)

    def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.screen.resize(rows, columns)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read(self, quiet_s: float = 0.05) -> str:
        """The screen, once nothing has come for that long."""
        while not self.is_closed and select.select([self.master], [], [], quiet_s)[0]:
            data = os.read(self.master, 65536)
            self.raw += data
            self.stream.feed(data)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, text: str) -> str:
        wait_until(lambda: text in self.read(), text)
        return self.read()

    def history(self) -> str:
        """What has scrolled off, and the screen."""
        gone = [
            "".join(line[x].data for x in sorted(line)).rstrip() for line in self.screen.history.top
        ]
        return "\n".join([*gone, self.read()])

    def finish(self) -> int:
        wait_until(lambda: self.read() is not None and self.process.poll() is not None, "its end")
        self.read()
        return self.process.wait(TIMEOUT_S)

    def is_restored(self) -> bool:
        return bool(
            termios.tcgetattr(self.slave) == self.modes
            and self.screen.mode == pyte.Screen(1, 1).mode
            and self.screen.cursor.attrs == self.screen.default_char
            and not self.screen.cursor.hidden
        )
