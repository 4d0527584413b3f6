"""Only a CPU's own folders, and one header, know that CPU."""

from pathlib import Path

import pytest
from source_tree import C_SUFFIXES, includes_of, lines_matching, listed, product_files

CPUS = {"x86", "arm64"}
CPU_HEADER = Path("include/allocbpf/cpu.h")

NAMES = {
    "a register": r"\b(CPU_(R[0-9]+|R[A-D]X|R[SD]I|R[BSI]P|ORIG_RAX|FLAGS)|(REG|DWARF)_R[A-Z]{2}"
    r"|(orig_)?[re]([a-d]x|[sd]i|[bsi]p)|r(8|9|1[0-5])[dwb]?|[xy]mm[0-9]+|[fg]s_?base)\b",
    "an instruction": r"\b(OP_[A-Z_]+|OPERAND_(REGISTER|IMMEDIATE|MEMORY)|int3|endbr64|opcode)\b",
    "an opcode": r"(#define \w+|[=!]=) 0x(cc|c3|e8|e9)\b",
    "assembly": r"\b(asm|__asm__)\s*(volatile\s*)?\(\"[^\"]|__builtin_ia32",
    "a CPU": r"(?i)(?<!0)x86|amd64|aarch64|arm64",
}


def is_behind_the_seam(path):
    return path == CPU_HEADER or not CPUS.isdisjoint(path.parts)


def outside(suffixes):
    return [path for path in product_files(suffixes) if not is_behind_the_seam(path)]


@pytest.mark.parametrize("what", NAMES)
def test_nothing_outside_the_seam_names(what):
    # The kernel's types keep the kernel's names.
    paths = [path for path in outside(C_SUFFIXES) if path.parts[0] != "vmlinux"]
    lines = lines_matching(NAMES[what], paths)
    assert not lines, listed(lines)


@pytest.mark.parametrize("what", ["a register", "an instruction", "an opcode", "a CPU"])
def test_the_patterns_do_find_such_names_behind_the_seam(what):
    assert lines_matching(NAMES[what], filter(is_behind_the_seam, product_files(C_SUFFIXES)))


def test_all_assembly_is_in_a_cpus_folder():
    assert outside((".S", ".s")) == []


def test_no_header_of_a_cpu_declares_anything_outside_its_folders():
    leaks = [
        (path, header)
        for path in outside(C_SUFFIXES)
        for header in includes_of(path)
        if header != CPU_HEADER and is_behind_the_seam(header)
    ]
    assert leaks == []
