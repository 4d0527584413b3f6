"""ClrMD, dotnet-gcdump and dotnet-dump. Their first use takes them from NuGet."""

from __future__ import annotations

import functools

from harness import ROOT, Word, output_of
from runtimes import CASES, DOTNETS

PACKAGES = ROOT / "build" / "nuget"
BUILT = ROOT / "build" / "clrmd"


@functools.cache
def census() -> list[Word]:
    """The command of tests/cases/clrmd/Census.cs."""
    output_of(
        *(DOTNETS[-1].host, "build", CASES / "clrmd", "-c", "Release", "-o", BUILT / "out"),
        *("--artifacts-path", BUILT, "--packages", PACKAGES),
    )
    return [DOTNETS[-1].host, BUILT / "out" / "ClrMD.dll"]


def tool(name: str) -> list[Word]:
    census()
    (program,) = PACKAGES.glob(f"{name}/*/tools/*/any/{name}.dll")
    return [DOTNETS[0].host, program]
