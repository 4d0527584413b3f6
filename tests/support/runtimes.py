"""The runtimes that ./dev installs, and building the workloads for them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, ClassVar, Iterable, Union

from harness import ALLOCBPF, DOWNLOADS, ROOT, WORKLOADS, Word, output_of, words

MARKER = ALLOCBPF.with_name("liballocbpf_marker.so")
CASES = ROOT / "tests" / "cases"
COMPILED = ROOT / "build" / "compiled"
POWERSHELL = DOWNLOADS / "powershell-7.6.6" / "powershell" / "pwsh"

# No ICU is needed, nothing is sent anywhere, and no server stays behind.
os.environ.update(
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1",
    DOTNET_CLI_TELEMETRY_OPTOUT="1",
    DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE="true",
    DOTNET_GENERATE_ASPNET_CERTIFICATE="false",
    DOTNET_NOLOGO="1",
    MSBUILDDISABLENODEREUSE="1",
    UseSharedCompilation="false",
    POWERSHELL_TELEMETRY_OPTOUT="1",
    POWERSHELL_UPDATECHECK="Off",
)


@dataclass(frozen=True)
class Mono:
    version: str
    prefix: Path

    kind: ClassVar[str] = "Mono"
    array_bytes: ClassVar[int] = 32
    buffer_bytes: ClassVar[int] = 4096
    least_object_bytes: ClassVar[int] = 16

    def tool(self, name: str) -> Path:
        return self.prefix / "bin" / name

    @property
    def host(self) -> Path:
        return self.tool("mono")

    @property
    def binary(self) -> Path:
        return self.host

    def command(self, programs: Path, name: str) -> list[Word]:
        return [self.host, programs / f"{name}.exe"]


@dataclass(frozen=True)
class Dotnet:
    version: str
    root: Path

    kind: ClassVar[str] = ".NET"
    array_bytes: ClassVar[int] = 24
    buffer_bytes: ClassVar[int] = 8192
    least_object_bytes: ClassVar[int] = 24

    def find(self, pattern: str) -> Path:
        (path,) = self.root.glob(pattern)
        return path

    @property
    def host(self) -> Path:
        return self.root / "dotnet"

    @property
    def binary(self) -> Path:
        return self.find("shared/Microsoft.NETCore.App/*/libcoreclr.so")

    def command(self, programs: Path, name: str) -> list[Word]:
        return [self.host, programs / "dotnet" / f"{name}.dll"]

    def csc(self, *libraries: Path) -> list[Word]:
        """The compiler, with the runtime's reference assemblies and those given."""
        references = [*self.root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll"), *libraries]
        options = "-nologo -noconfig -nostdlib -optimize+ -deterministic -define:NET".split()
        compiler = self.find("sdk/*/Roslyn/bincore/csc.dll")
        return [self.host, compiler, *options, *(f"-r:{path}" for path in references)]


Runtime = Union[Mono, Dotnet]

DEBIAN_MONO = Mono("6.8", Path("/usr"))
MONOS = [DEBIAN_MONO, Mono("6.12", DOWNLOADS / "mono-6.12.0.199")]
DOTNETS = [Dotnet(f"{n}", DOWNLOADS / f"dotnet-{n}" / "lib" / "dotnet") for n in (8, 9, 10)]
RUNTIMES: list[Runtime] = [*MONOS, *DOTNETS]
ONE_OF_EACH: list[Runtime] = [DEBIAN_MONO, DOTNETS[-1]]


def title(runtime: Runtime) -> str:
    return f"{runtime.kind} {runtime.version}"


def line_for(runtime: Runtime, programs: Path, name: str, *arguments: Word) -> str:
    return " ".join(words(*runtime.command(programs, name), *arguments))


def with_its_parts(source: Path) -> list[Path]:
    has_windows = re.search(r"\bWindow\.Begin\b", source.read_text())
    return [source, ROOT / "user" / "agent" / "Window.cs"] if has_windows else [source]


def compile_once(compiler: list[Word], source: Path, program: Path) -> None:
    """A compiler takes seconds to start, so its output is kept for the same input."""
    sources = with_its_parts(source)
    inputs = [*words(*compiler, *sources), *(part.read_text() for part in sources)]
    key = "\0".join(inputs).replace(str(program.parent), "")
    kept = COMPILED / f"{hashlib.sha256(key.encode()).hexdigest()}-{program.name}"
    if not kept.exists():
        COMPILED.mkdir(exist_ok=True)
        fresh = Path(tempfile.mkdtemp(dir=COMPILED))
        output_of(*compiler, f"-out:{fresh / program.name}", *sources)
        fresh.rename(kept)
    for file in kept.iterdir():
        shutil.copy(file, program.parent)


def on_every_core(build: Callable[[Path], None], sources: Iterable[Path]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(build, sources))


def compile_for_mono(directory: Path, source: Path) -> None:
    options = "-optimize+", "-debug", "-warn:4", "-warnaserror"
    compile_once([DEBIAN_MONO.tool("mcs"), *options], source, directory / f"{source.stem}.exe")


def build_for_mono(directory: Path, sources: Path = WORKLOADS) -> None:
    on_every_core(lambda source: compile_for_mono(directory, source), sources.glob("*.cs"))


def build_native(directory: Path) -> None:
    cc = ["gcc", "-O2", "-Wall", "-Werror", "-fomit-frame-pointer", "-o"]
    library = directory / "libcallback.so"
    output_of(
        *cc, library, "-shared", "-fPIC", "-fno-stack-clash-protection", WORKLOADS / "callback.c"
    )
    for name in "embedder", "native", "watchpoints":
        output_of(*cc, directory / name, WORKLOADS / f"{name}.c")


def write_runtime_config(program: Path, **options: object) -> None:
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))


def compile_for_dotnet(
    directory: Path, source: Path, *libraries: Path, pdb: str = "embedded"
) -> None:
    """With the oldest SDK, so that every runtime can run it."""
    program = directory / f"{source.stem}.dll"
    target = "library" if source.stem in ("Counted", "Suite.TestAdapter") else "exe"
    options = ("-warnaserror", "-nowarn:1701", f"-t:{target}", f"-debug:{pdb}")
    compile_once([*DOTNETS[0].csc(*libraries), *options], source, program)
    is_web = source.stem in ("Service", "Requests", "Faulty")
    name = "Microsoft.AspNetCore.App" if is_web else "Microsoft.NETCore.App"
    write_runtime_config(program, rollForward="Major", framework={"name": name, "version": "8.0.0"})


def web_libraries() -> list[Path]:
    return list(DOTNETS[0].root.glob("packs/Microsoft.AspNetCore.App.Ref/*/ref/*/*.dll"))


def build_for_dotnet(directory: Path, sources: Path = WORKLOADS) -> None:
    sdk = DOTNETS[0]
    host_model = Path(shutil.copy(sdk.find("sdk/*/Microsoft.NET.HostModel.dll"), directory))
    test_model = sdk.find("sdk/*/Microsoft.VisualStudio.TestPlatform.ObjectModel.dll")
    libraries = {
        "Publish": [host_model],
        "Service": web_libraries(),
        "Requests": web_libraries(),
        "Suite.TestAdapter": [test_model],
    }
    on_every_core(
        lambda source: compile_for_dotnet(directory, source, *libraries.get(source.stem, [])),
        sources.rglob("*.cs"),
    )


def case(runtime: Runtime, programs: Path, name: str) -> list[Word]:
    """The command for a program of tests/cases, which is built for the runtimes that ask."""
    if isinstance(runtime, Mono):
        compile_for_mono(programs, CASES / f"{name}.cs")
    else:
        compile_for_dotnet(programs / "dotnet", CASES / f"{name}.cs")
    return runtime.command(programs, name)


def build_workloads(directory: Path) -> None:
    build_for_mono(directory)
    build_native(directory)
    shutil.copy(MARKER, directory)
    if DOTNETS[0].host.exists():
        # Apart, since Mono would take a .dll for the .exe beside it.
        (directory / "dotnet").mkdir()
        for library in directory.glob("*.so"):
            shutil.copy(library, directory / "dotnet")
        build_for_dotnet(directory / "dotnet")


def publish(dotnet: Dotnet, programs: Path, name: str, form: str, directory: Path) -> Path:
    """A workload as an "apphost", a "self-contained" folder or a "single-file" executable."""
    tool = DOTNETS[0].command(programs, "Publish")
    folder, framework = directory / "published", dotnet.binary.parent
    folder.mkdir()
    for suffix in ".dll", ".runtimeconfig.json":
        shutil.copy(programs / "dotnet" / f"{name}{suffix}", folder)
    host = "singlefilehost" if form == "single-file" else "apphost"
    template = dotnet.find(f"packs/*.Host.linux-x64/*/runtimes/linux-x64/native/{host}")
    output_of(*tool, "host", template, folder / name, f"{name}.dll")
    if form == "apphost":
        return folder / name

    included = [{"name": "Microsoft.NETCore.App", "version": framework.name}]
    write_runtime_config(folder / name, includedFrameworks=included)
    if form == "self-contained":
        shutil.copytree(framework, folder, dirs_exist_ok=True)
        shutil.copy(dotnet.find("host/fxr/*/libhostfxr.so"), folder)
        return folder / name

    for assembly in framework.glob("*.dll"):
        shutil.copy(assembly, folder)
    output_of(*tool, "bundle", name, folder, directory)
    shutil.rmtree(folder)
    return directory / name
