"""The product's source files, and how the build compiles them."""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
from pathlib import Path
from typing import Iterable

from harness import ALLOCBPF, ROOT

PRODUCT = ("bpf", "include", "packaging", "symbolizer", "user", "vmlinux")
C_SUFFIXES = (".c", ".h", ".S")


def product_files(suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    """Relative to the root."""
    paths = (path for folder in PRODUCT for path in (ROOT / folder).rglob("*"))
    return sorted(p.relative_to(ROOT) for p in paths if p.is_file() and p.name.endswith(suffixes))


def text_of(path: Path) -> str:
    return (ROOT / path).read_text(errors="replace")


def lines_matching(pattern: str, paths: Iterable[Path]) -> list[tuple[Path, int, str]]:
    compiled = re.compile(pattern)
    return [
        (path, number, line.strip())
        for path in paths
        for number, line in enumerate(text_of(path).splitlines(), 1)
        if compiled.search(line)
    ]


def listed(lines: list[tuple[Path, int, str]]) -> str:
    return "".join(f"\n{path}:{number}: {line}" for path, number, line in lines)


@functools.cache
def compile_commands() -> dict[Path, list[str]]:
    """The compiler and its options for each C file, without its input and output."""
    commands = {}
    for entry in json.loads((ALLOCBPF.parent / "compile_commands.json").read_text()):
        path, words = Path(entry["file"]), shlex.split(entry["command"])
        if path.is_relative_to(ROOT) and path.relative_to(ROOT).parts[0] in PRODUCT:
            commands[path.relative_to(ROOT)] = words[: words.index("-o")]
    return commands


@functools.cache
def include_folders(folder: Path) -> list[Path]:
    """Where includes are looked for, from that folder: as for the nearest C file."""
    commands = compile_commands()
    nearest = max(commands, key=lambda other: len(os.path.commonpath([other, folder])))
    folders = [Path(word[2:]) for word in commands[nearest] if word.startswith("-I")]
    return [ROOT / folder, *folders, ROOT / "include", ROOT / "bpf"]


def includes_of(path: Path) -> list[Path]:
    """The files of the product that it includes."""
    folders, found = include_folders(path.parent), []
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', text_of(path), re.MULTILINE):
        places = [(folder / name).resolve() for folder in folders if (folder / name).is_file()]
        if places and places[0].is_relative_to(ROOT):
            found.append(places[0].relative_to(ROOT))
    return [header for header in found if header.parts[0] in PRODUCT]
