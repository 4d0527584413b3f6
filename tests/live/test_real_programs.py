"""Programs that others wrote: nearly all is named, the total is right, and they do the same."""

import urllib.request
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    OPTIMISED,
    WORKLOADS,
    Recording,
    Workload,
    output_of,
    report_of,
    run,
    share_of,
    share_whole_and_named,
    stacks_of,
    write_source_to_compile,
)
from runtimes import POWERSHELL


def record_mcs(mono, log, overhead):
    write_source_to_compile(Path("big.cs"), classes=1000)
    for directory in "plain", "recorded":
        Path(directory).mkdir()
    compile_to = (mono.tool("mcs"), "-t:library", "big.cs", "-out:{}/big.dll")
    plain = run(*compile_to[:-1], compile_to[-1].format("plain"))
    recorded = run(  # under the sanitizers it can fall behind a compiler's start
        *(OPTIMISED, "-o", log, "--overhead", overhead, "--"),
        *(*compile_to[:-1], compile_to[-1].format("recorded")),
    )

    assert (plain.returncode, recorded.returncode) == (0, 0), recorded.stderr
    assert recorded.stdout.startswith(plain.stdout + "Process      mcs.exe")
    assert Path("plain/big.dll").read_bytes() == Path("recorded/big.dll").read_bytes()
    stacks = stacks_of(log)
    assert sum(stacks.values()) > 50e6
    return stacks


def without_remainder(stacks):
    return {frames: n for frames, n in stacks.items() if frames[:-1] != ("[unknown]",)}


@pytest.mark.parametrize("overhead", [2, pytest.param(100, marks=pytest.mark.long)])
def test_the_stacks_of_mcs_are_named_and_its_output_unchanged(mono, log, overhead):
    """Nearly all is allocated under Main, so its interval must reach that, remainder and all."""
    stacks = without_remainder(record_mcs(mono, log, overhead))

    alloc = report_of(log)["alloc"]
    (main,) = (row for row in alloc["methods"] if row["name"] == "Mono.CSharp.Driver.Main")
    assert share_whole_and_named(stacks) >= 0.99
    assert share_of(stacks, lambda frames: frames[0] == main["name"]) >= 0.99
    assert main["total_bytes"] > 0.7 * alloc["bytes"]
    assert main["total_bytes_high"] >= 0.99 * alloc["bytes"]


def assert_named_and_counted(log, counted):
    stacks = stacks_of(log)
    assert counted > 50e6
    assert sum(stacks.values()) == pytest.approx(counted, rel=0.05)
    assert sum(without_remainder(stacks).values()) > 0.9 * counted
    assert share_whole_and_named(without_remainder(stacks)) >= 0.99


def launch_counted(programs, log, monkeypatch, *command):
    """Gives the command's own output, after checking the log against the runtime's count."""
    monkeypatch.setenv("DOTNET_STARTUP_HOOKS", str(programs / "dotnet" / "Counted.dll"))
    monkeypatch.setenv("COUNTED", str(log.with_name("counted")))
    printed = output_of(ALLOCBPF, "-o", log, "--", *command)
    assert_named_and_counted(log, int(log.with_name("counted").read_text()))
    return printed.removesuffix(output_of(ALLOCBPF, "report", log))


@pytest.mark.long
def test_roslyn_compiling(dotnet, programs, log, monkeypatch):
    write_source_to_compile(Path("big.cs"), classes=300)
    command = (*dotnet.csc(), "-t:library", "-out:big.dll", "big.cs")
    plain = output_of(*command), Path("big.dll").read_bytes()
    Path("big.dll").unlink()

    assert (
        launch_counted(programs, log, monkeypatch, *command),
        Path("big.dll").read_bytes(),
    ) == plain


@pytest.mark.long
def test_powershell_running_a_script(newest_dotnet, programs, log, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    command = (POWERSHELL, "-NoProfile", "-NonInteractive", WORKLOADS / "dotnet" / "report.ps1")
    plain = output_of(*command)

    assert launch_counted(programs, log, monkeypatch, *command) == plain
    assert len(plain.splitlines()) == 17


@pytest.mark.long
def test_a_web_service_under_load(dotnet, programs, log, monkeypatch):
    def page():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return response.read()

    monkeypatch.setenv("DOTNET_gcServer", "1")  # as the web SDK has it
    with Workload(*dotnet.command(programs, "Service")) as service:
        url = f"{service.greeting}/orders/50"
        plain = page()
        with Recording(log, "-p", service.pid) as recording:
            before = int(service.ask(""))
            load = output_of("wrk", "--threads=1", "--connections=16", "--duration=5s", url)
            assert page() == plain and b"item 49" in plain
            counted = int(service.ask("")) - before
            recording.stop()

    assert "Non-2xx" not in load and "errors" not in load
    assert_named_and_counted(log, counted)
    assert "System.String" in [row["name"] for row in report_of(log)["alloc"]["types"][:3]]
