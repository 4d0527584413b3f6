"""Runs each fuzzer from seeds that real programs make. See docs/architecture.md."""

from __future__ import annotations

import argparse
import gzip
import os
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from harness import ALLOCBPF, ROOT, WORKLOADS, output_of, run
from runtimes import (
    DEBIAN_MONO,
    DOTNETS,
    MARKER,
    compile_for_dotnet,
    compile_for_mono,
    write_runtime_config,
)

BUILD = ROOT / "build" / "fuzz"
MAX_BYTES = {
    "log": 8192,
    "perf_map": 2048,
    "tables": 2048,
    "heap": 2048,
    "options": 512,
    "core": 1 << 19,
}
USUAL_MAX_BYTES = 65536


def compile_workload(work: Path, name: str) -> Path:
    output_of(DEBIAN_MONO.tool("mcs"), f"-out:{work / name}.exe", WORKLOADS / f"{name}.cs")
    return work / f"{name}.exe"


def run_on_dotnet(work: Path, **variables: str) -> None:
    program = compile_workload(work, "Load")
    write_runtime_config(program, framework={"name": "Microsoft.NETCore.App", "version": "8.0.0"})
    if DOTNETS[0].host.exists():
        output_of(DOTNETS[0].host, program, "collect", "1r", env=os.environ | variables)


def logs(_: Path) -> Iterator[bytes]:
    """The first part of each, and that with each of some later buffers."""
    for path in sorted((ROOT / "tests" / "logs").rglob("*.mlpd*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        header, *buffers = re.split(b"(?=\x01LPM)", data)
        yield data
        for buffer in buffers[1:40]:
            yield header + buffers[0][: MAX_BYTES["log"] // 2] + buffer


def perf_maps(work: Path) -> Iterator[bytes]:
    run_on_dotnet(work, DOTNET_PerfMapEnabled="3", DOTNET_PerfMapJitDumpPath=str(work))
    script = f"{DEBIAN_MONO.host} --jitmap Load.exe plain 1r & wait; mv /tmp/perf-$!.map ."
    output_of("sh", "-c", script, cwd=work)
    for path in work.glob("perf-*.map"):
        lines = path.read_bytes().splitlines(keepends=True)
        yield from (b"".join(lines[i : i + 4]) for i in range(0, len(lines), 20))


def traces(work: Path) -> Iterator[bytes]:
    for keywords in "0x1", "0x11":
        run_on_dotnet(
            work,
            DOTNET_EnableEventPipe="1",
            DOTNET_EventPipeRundown="0",
            DOTNET_EventPipeOutputPath=str(work / f"{keywords}.nettrace"),
            DOTNET_EventPipeConfig=f"Microsoft-Windows-DotNETRuntime:{keywords}:5",
        )
    yield from (path.read_bytes() for path in work.glob("*.nettrace"))


def assemblies(work: Path) -> Iterator[bytes]:
    yield from (compile_workload(work, name).read_bytes() for name in ("Sugar", "Shop"))


def with_symbols(work: Path, pdb: str) -> Iterator[Path]:
    for name in "Sugar", "Shop":
        compile_for_mono(work, WORKLOADS / f"{name}.cs")
        if DOTNETS[0].host.exists():
            compile_for_dotnet(work, WORKLOADS / f"{name}.cs", pdb=pdb)
    return work.iterdir()


def symbol_files(work: Path) -> Iterator[bytes]:
    paths = with_symbols(work, "portable")
    return (path.read_bytes() for path in paths if path.suffix in (".pdb", ".mdb"))


def assemblies_with_pdbs(work: Path) -> Iterator[bytes]:
    paths = with_symbols(work, "embedded")
    return (path.read_bytes() for path in paths if path.suffix in (".dll", ".exe"))


def binaries(work: Path) -> Iterator[bytes]:
    output_of(DEBIAN_MONO.host, "--aot=nodebug", compile_workload(work, "Shop"))
    for path in work / "Shop.exe.so", MARKER:
        output_of("strip", "--strip-debug", "-o", work / "stripped", path)
        yield (work / "stripped").read_bytes()
    for compiler in "gcc -gdwarf-4", "gcc -g -gz", "clang -gdwarf-5":
        small = "-O2", "-nostdlib", "-shared", "-Wl,-z,noseparate-code", "-o", work / "lines"
        output_of(*compiler.split(), *small, WORKLOADS / "inlines.c")
        yield (work / "lines").read_bytes()


def tables(_work: Path) -> Iterator[bytes]:
    """Pointers to each other, among small numbers and text."""
    chance = random.Random(1)
    kinds = [1 << 63 | 0xFFFF, 0xFFFF, 0x3F_8E0E_003F, 0x6F6F6F, 0]
    for _ in range(200):
        masks = chance.choices(kinds, [12, 2, 2, 1, 2], k=chance.choice([16, 64, 256]))
        numbers = [mask & (chance.getrandbits(64) | 1 << 63) for mask in masks]
        numbers[0] = chance.randrange(12)
        yield b"".join(number.to_bytes(8, "little") for number in numbers)


def heaps(_work: Path) -> Iterator[bytes]:
    """Eight types of 32 bytes, some with elements, and objects that refer to each other."""
    chance = random.Random(1)
    for _ in range(50):
        types = [[32, chance.choice([0, 8, 16]), 8, 0, 16, 24, 0, 0] for _ in range(8)]
        words = [
            word
            for _ in range(chance.choice([4, 50]))
            for word in (
                3 << 62 | chance.randrange(8),
                0,
                *[1 << 63 | 4 * chance.randrange(50)] * 2,
            )
        ]
        yield bytes(sum(types, [])) + b"".join(word.to_bytes(8, "little") for word in words)


def cores(work: Path) -> Iterator[bytes]:
    output_of("gdb", "-batch", "-ex", "starti", "-ex", f"gcore {work}/core", "/bin/true")
    yield (work / "core").read_bytes()


def command_lines(_: Path) -> Iterator[bytes]:
    text = output_of(ALLOCBPF, "--help") + output_of(ALLOCBPF, "report", "--help")
    values = "1.5m", "64K", "a:b,size=1", "logging:a,o=x,tbs=9", "x.csv"
    for line in re.findall(r"allocbpf (.*?)(?:  |$)", text, re.MULTILINE):
        yield line.replace(" ", "\n").encode()
    for option in set(re.findall(r"--[a-z-]+", text)):
        yield from (f"-p\n1\n{option}\n{value}".encode() for value in values)


SEEDS = {
    "log": logs,
    "perf_map": perf_maps,
    "nettrace": traces,
    "metadata": assemblies,
    "symbols": symbol_files,
    "il": assemblies_with_pdbs,
    "tables": tables,
    "heap": heaps,
    "core": cores,
    "options": command_lines,
    "binary": binaries,
}


def fuzz(name: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        for number, seed in enumerate(SEEDS[name](Path(work))):
            (corpus / f"seed-{number}").write_bytes(seed)
    limits = f"-max_total_time={seconds}", f"-max_len={MAX_BYTES.get(name, USUAL_MAX_BYTES)}"
    result = run(
        *(BUILD / f"fuzz_{name}", *limits, "-timeout=10", "-malloc_limit_mb=512", corpus),
        f"-artifact_prefix={BUILD}/{name}-",
        env=os.environ | {"G_SLICE": "always-malloc"},
        timeout=None,
        errors="replace",
    )
    *_, progress, ending = re.split(r"^(#\d+\t.*)", "#0\t\n" + result.stderr, flags=re.MULTILINE)
    print(f"{name}: {progress}{ending if result.returncode else ''}", flush=True)
    return not result.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="for each")
    parser.add_argument("--only", nargs="+", choices=SEEDS, default=SEEDS)
    options = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(lambda name: fuzz(name, options.seconds), options.only))
    sys.exit(not all(passes))


if __name__ == "__main__":
    main()
