"""A stand-in for Pyroscope's /ingest. It refuses what that refuses, going by its source."""

from __future__ import annotations

import gzip
import http.server
import re
import ssl
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import parse_qs, urlsplit

STALL = 0  # in place of a status: no answer until the server closes


@dataclass
class Upload:
    service: str
    labels: dict[str, str]
    types: list[str]
    period: tuple[int, int]
    authorization: str
    profile: bytes

    @property
    def name(self) -> str:
        """Pyroscope's name for the profile."""
        if "wall" in self.types:
            return "wall"
        for kind in self.types:
            if "cpu" in kind:
                return "process_cpu"
            if "alloc_" in kind or "inuse_" in kind:
                return "memory"
        return self.types[-1]


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def fields_of(message: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(message):
        key, at = take_varint(message, at)
        value, at = take_varint(message, at)
        has_length = key & 7 == 2
        yield key >> 3, message[at : at + value] if has_length else value
        at += value if has_length else 0


def sample_types(profile: bytes) -> list[str]:
    fields = list(fields_of(gzip.decompress(profile)))
    strings = [value.decode() for number, value in fields if number == 6]
    return [strings[dict(fields_of(value))[1]] for number, value in fields if number == 1]


def upload_of(path: str, authorization: str, body: bytes) -> Upload:
    url = urlsplit(path)
    query = {key: value for key, (value,) in parse_qs(url.query).items()}
    name = re.fullmatch(r"([\w./-]+)\{((?:[\w.]+=[^,}]*,?)*)\}", query["name"], re.ASCII)
    if url.path != "/ingest" or query["format"] != "pprof" or not name:
        raise ValueError(path)
    labels = dict(pair.split("=", 1) for pair in name[2].split(",") if pair)
    period = int(query["from"]), int(query["until"])
    return Upload(name[1], labels, sample_types(body), period, authorization, body)


class Handler(http.server.BaseHTTPRequestHandler):
    server: Pyroscope

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.attempts.append((time.monotonic(), status))
        if status == STALL:
            self.server.is_closing.wait()
            return
        try:
            upload = upload_of(self.path, self.headers.get("Authorization", ""), body)
            self.server.uploads += [upload] * (status == 200)
        except (ValueError, KeyError, IndexError, OSError):
            status = 400
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """It answers with `statuses` first. `identity` is a file with a key and its certificate."""

    def __init__(self, *statuses: int, identity: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.statuses = list(statuses)
        self.attempts: list[tuple[float, int]] = []
        self.uploads: list[Upload] = []
        self.is_closing = threading.Event()
        self.url = f"http{'s' * bool(identity)}://127.0.0.1:{self.server_port}"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.is_closing.set()
        self.shutdown()
        super().server_close()
