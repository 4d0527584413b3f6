"""allocbpf as users get it, with no build folder behind it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import OPTIMISED, ROOT, Recording, Workload, counts_of, output_of, report_of
from terminal import Terminal

COMMANDS = [], ["report"], ["diff"], ["ps"], ["doctor"]


@pytest.fixture(scope="module")
def from_deb(tmp_path_factory):
    root = tmp_path_factory.mktemp("deb")
    (package,) = OPTIMISED.parent.glob("*.deb")
    output_of("dpkg-deb", "-x", package, root)
    return root / "usr"


@pytest.fixture(scope="module")
def from_clone(tmp_path_factory):
    home = tmp_path_factory.mktemp("clone")
    output_of("git", "-c", "safe.directory=*", "clone", f"file://{ROOT}", home / "source")
    script = f"cmake -B build && cmake --build build -j 2 && cmake --install build --prefix {home}"
    output_of("sh", "-c", script, cwd=home / "source", timeout=900)
    shutil.rmtree(home / "source")
    return home


@pytest.mark.parametrize("way", ["from_deb", pytest.param("from_clone", marks=pytest.mark.long)])
def test_it_records_and_counts_calls(one_of_each, programs, log, request, way):
    prefix = request.getfixturevalue(way)
    allocbpf = prefix / "bin" / "allocbpf"
    with Workload(*one_of_each.command(programs, "Load")) as load:
        with Recording(log, "-p", load.pid, by=allocbpf) as recording:
            load.ask("plain 50r 300")
            recording.stop()
    command = ("--calls", "Nap", "--", *one_of_each.command(programs, "Calls"), "Sleep")
    output_of(allocbpf, "-o", "calls.json", *command)

    assert counts_of(report_of(log))["Known.Small"] == pytest.approx(50000, rel=0.1)
    assert [call["count"] for call in json.loads(Path("calls.json").read_text())["calls"]] == [1]
    assert f"agents are in {prefix}/lib/allocbpf" in output_of(allocbpf, "doctor")


def test_a_c_program_builds_against_the_marker(from_deb):
    Path("a.c").write_text("int main(void) { allocbpf_window_begin(7); allocbpf_window_end(); }")
    paths = f"-I{from_deb}/include", f"-L{from_deb}/lib", f"-Wl,-rpath,{from_deb}/lib"
    output_of("gcc", "-Werror", "-include", "allocbpf/marker.h", "a.c", *paths, "-lallocbpf_marker")

    assert output_of("./a.out") == ""
    assert "MIT License" in (from_deb / "share/doc/allocbpf/copyright").read_text()


def test_each_help_has_examples_and_the_manual_has_each_option(from_deb):
    manual = output_of("man", "--warnings", "-M", from_deb / "share" / "man", "allocbpf")
    known = {
        name
        for command in COMMANDS
        for name in output_of(OPTIMISED, "__complete", *command, "-").split()
    }

    assert len(known) > 40 and not [name for name in known if name not in manual]
    assert output_of(OPTIMISED, "--version").strip() in manual
    for command in COMMANDS:
        examples = output_of(OPTIMISED, *command, "--help").split("Usage:")[0]
        assert len(re.findall(rf"\n  (sudo )?allocbpf {''.join(command)}", examples)) >= 2


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(from_deb, shell):
    share = from_deb / "share"
    start, setup = {
        "bash": ("bash --norc", f". {share}/bash-completion/completions/allocbpf"),
        "zsh": (
            "zsh -f",
            f"fpath+={share}/zsh/vendor-completions; autoload compinit; compinit -uD",
        ),
    }[shell]
    Path("shop.mlpd").touch()
    with Terminal(*start.split()) as terminal:
        terminal.type(f"PS1='> '; PATH={from_deb}/bin:$PATH; {setup}; echo $((6 * 7))\n")
        terminal.wait_for("42")
        terminal.type("allocbpf rep\tsho\t--metr\tobj\t-f spe\t")
        terminal.wait_for("allocbpf report shop.mlpd --metric objects -f speedscope")
