"""From an allocation to its line and its reason. The answers are the comments in Lines.cs, the
runtimes' own stack traces, and System.Reflection.Metadata."""

import re
import shutil
from collections import defaultdict

import pytest
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, run, stacks_of
from runtimes import (
    CASES,
    DEBIAN_MONO,
    DOTNETS,
    Mono,
    case,
    compile_for_dotnet,
    compile_once,
    publish,
    web_libraries,
)

SOURCE = CASES / "Lines.cs"
AT_ONCE = "cold"


def comments_in(source, word):
    lines = enumerate(source.read_text().splitlines(), 1)
    return {n: found[1] for n, line in lines if (found := re.search(rf"// {word}: (.*)", line))}


MARKS = {
    (line, *(mark + " ").split(" ")[:2])
    for line, marks in comments_in(SOURCE, "site").items()
    for mark in marks.split(", ")
}


def marks_met_by(site):
    return {
        (line, name, reason)
        for line, name, reason in MARKS
        if (line, reason) == (site["line"], site["reason"])
        and (name == "*" or name in site["type"])
    }


def assert_marks_met(report, least_share=0.95):
    """Each mark is a site, and each site is a mark."""
    sites = [site for site in report["alloc"]["sites"] if site["method"].startswith("Marked.")]
    wrong = [site for site in sites if not marks_met_by(site)]
    missed = MARKS.difference(*map(marks_met_by, sites))
    assert {site["file"] for site in sites if site["line"]} == {str(SOURCE)}
    assert len(wrong) <= (1 - least_share) * len(sites), wrong
    assert len(missed) <= (1 - least_share) * len(MARKS), missed


def record(log, command, *options):
    with Workload(*command) as program:
        result = run(ALLOCBPF, "-p", program.pid, "-o", log, *(options or ("--exact", "-d", "1s")))
    assert result.returncode == 0, result.stderr
    return report_of(log)


def locations_in(log):
    records = re.findall(rb"ab:location ([^\0]*)", log.read_bytes())
    pairs = [re.findall(r"(\w+)=(\S*)", record.decode()) for record in records]
    return [defaultdict(lambda: "0", record) for record in pairs]


def warning_of(report):
    (warning,) = report["warnings"]
    assert "\n" not in warning and "Lines." in warning
    return warning


@pytest.fixture
def with_pdb(tmp_path):
    """A folder of programs, where Lines.dll has its PDB beside it."""
    (tmp_path / "dotnet").mkdir()
    compile_for_dotnet(tmp_path / "dotnet", SOURCE, pdb="portable")
    return tmp_path


def test_a_warm_process_gives_each_site_its_line_and_its_reason(runtime, programs, log):
    report = record(log, case(runtime, programs, "Lines"))
    assert_marks_met(report)
    assert report["warnings"] == []
    assert sum(site["bytes"] for site in report["alloc"]["sites"]) == report["alloc"]["bytes"]

    deep = [stack for stack in stacks_of(log) if stack[-1] == "Marked.Deep"]
    calls = [f"Marked.Sites.{name}" for name in ("Inlined", "Deep1", "Deep2", "Deep3")]
    assert [list(stack[1:-1]) for stack in deep] == [calls]
    assert ("Marked.Program.Main", calls[0], "Marked.Deep") in stacks_of(log, "--no-inlined")
    assert all(at["inferred"] == at["inlined"] for at in locations_in(log))

    text = output_of(ALLOCBPF, "report", log, "--method", "Marked.Sites.Store")
    assert "Sites.Store(int)" in text and "Sites.Store(string)" in text


@pytest.mark.long
def test_samples_have_them_too(runtime, programs, log):
    assert_marks_met(record(log, case(runtime, programs, "Lines"), "-d", "8s", "--overhead", "20"))


def test_a_launch_on_dotnet_has_the_jits_own_inlined_frames(dotnet, programs, log):
    command = case(dotnet, programs, "Lines")
    with Recording(log, "--exact", "--", *command) as recording:
        assert recording.hear() == "ready"
        assert recording.finish().returncode == 0
    report = report_of(log)
    assert not MARKS.difference(*map(marks_met_by, report["alloc"]["sites"]))

    lines = {line for line, name, _ in MARKS if name in ("Deep", "Made", "Projected", "Inner")}
    inlined = [at for at in locations_in(log) if at["inlined"] == "1" and int(at["line"]) in lines]
    assert {(int(at["line"]), at["inferred"]) for at in inlined} == {(line, "0") for line in lines}


def test_callers_have_the_lines_of_the_runtimes_own_stack_trace(runtime, programs, log):
    host, *command = case(runtime, programs, "Lines")
    with Workload(host, *["--debug"] * isinstance(runtime, Mono), *command, AT_ONCE) as program:
        with Recording(log, "-p", program.pid, "--exact") as recording:
            traced = [line for line in program.ask("trace").split() if line != "0"]
            recording.stop()
    (stack,) = stacks_of(log, "--lines", "--type", "Marked.Local")
    assert len(traced) == 4
    assert re.findall(r"Lines\.cs:(\d+)", " ".join(stack))[-2::-1] == traced


def test_precompiled_code_has_the_runtimes_own_il_offset(runtime, programs, log):
    with Workload(*case(runtime, programs, "Lines"), AT_ONCE) as program:
        with Recording(log, "-p", program.pid, "--exceptions") as recording:
            token, offset = program.ask("throw").split()
            recording.stop()
    assert int(offset) > 0
    assert (token, offset) in [(at["token"], at["offset"]) for at in locations_in(log)]


def test_a_log_from_a_host_without_symbols_gets_its_lines_later(newest_dotnet, with_pdb, log):
    store, other = with_pdb / "symbol store" / "Lines.pdb" / "1", with_pdb / "other"
    store.mkdir(parents=True)
    other.mkdir()
    shutil.move(with_pdb / "dotnet" / "Lines.pdb", store / "LINES.PDB")
    compile_for_dotnet(other, CASES / "SequencePoints.cs", pdb="portable")
    shutil.copy(other / "SequencePoints.pdb", other / "Lines.pdb")

    bare = record(log, [*newest_dotnet.command(with_pdb, "Lines"), AT_ONCE])
    assert "--symbol-path" in warning_of(bare)
    assert {site["line"] for site in bare["alloc"]["sites"]} == {0}
    assert {site["reason"] for site in bare["alloc"]["sites"]} >= {mark[2] for mark in MARKS}
    wrong = report_of(log, "--symbol-path", other)
    assert "another build" in warning_of(wrong) and wrong["alloc"] == bare["alloc"]

    found = report_of(log, "--symbol-path", other, "--symbol-path", with_pdb / "symbol store")
    assert_marks_met(found)
    assert found["warnings"] == [] and found["alloc"]["types"] == bare["alloc"]["types"]


def test_a_pdb_in_a_container_reads_as_system_reflection_metadata_reads_it(
    newest_dotnet, with_pdb, log
):
    inside = with_pdb / "inside"
    inside.mkdir()
    start = f'mount --bind {with_pdb}/dotnet {inside} && exec "$@"'
    command = newest_dotnet.host, inside / "Lines.dll", AT_ONCE
    assert_marks_met(record(log, ["unshare", "--mount", "sh", "-c", start, "-", *command]))

    compile_for_dotnet(inside, CASES / "SequencePoints.cs", pdb="portable")
    oracle = newest_dotnet.host, inside / "SequencePoints.dll", with_pdb / "dotnet" / "Lines.pdb"
    points = defaultdict(list)
    for token, offset, line, checksum in map(str.split, output_of(*oracle).splitlines()):
        points[token].append((int(offset), line, checksum.lower()))
    ours = [at for at in locations_in(log) if at["line"] != "0" and at["token"] in points]
    assert len(ours) > len(MARKS)
    for at in ours:
        own = points[at["token"]]
        point = max((point for point in own if point[0] <= int(at["offset"])), default=own[0])
        assert (at["line"], at["checksum"]) == point[1:]


@pytest.mark.parametrize("damage", ["cut short", "another build", "windows"])
def test_a_wrong_mdb_is_one_warning_in_a_whole_report(programs, tmp_path, log, damage):
    host, program = case(DEBIAN_MONO, programs, "Lines")
    contents = {
        "cut short": program.with_suffix(".exe.mdb").read_bytes()[:40],
        "another build": (programs / "Load.exe.mdb").read_bytes(),
        "windows": b"Microsoft C/C++ MSF 7.00\r\n",
    }
    (tmp_path / "Lines.exe.mdb").write_bytes(contents[damage])
    command = host, shutil.copy(program, tmp_path), AT_ONCE
    report = record(log, command, "--exact", "-d", "200ms")
    cause = {"cut short": "damaged", "another build": "another build", "windows": "Windows"}
    assert cause[damage] in warning_of(report)
    assert {site["line"] for site in report["alloc"]["sites"]} == {0}
    assert report_of(log, "--symbol-path", programs)["warnings"] == []


@pytest.mark.long
def test_a_recording_keeps_the_lines_that_symbol_path_gives(dotnet, with_pdb, log):
    shutil.move(with_pdb / "dotnet" / "Lines.pdb", with_pdb)
    command = [*dotnet.command(with_pdb, "Lines"), AT_ONCE]
    assert_marks_met(record(log, command, "--exact", "-d", "1s", "--symbol-path", with_pdb))


@pytest.mark.long
@pytest.mark.parametrize("pdb", ["embedded", "portable"])
def test_a_single_file_program_has_its_lines(newest_dotnet, programs, tmp_path, log, pdb):
    compile_for_dotnet(programs / "dotnet", SOURCE, pdb=pdb)
    program = publish(newest_dotnet, programs, "Lines", "single-file", tmp_path)
    if pdb == "portable":
        shutil.move(programs / "dotnet" / "Lines.pdb", tmp_path)
    assert_marks_met(record(log, [program]))


@pytest.mark.long
@pytest.mark.parametrize("is_precompiled", [False, True], ids=["jit", "aot"])
def test_mono_has_the_lines_of_a_portable_pdb(mono, newest_dotnet, tmp_path, log, is_precompiled):
    libraries = [
        f"-r:/usr/lib/mono/4.5/{name}.dll" for name in ("mscorlib", "System", "System.Core")
    ]
    compiler = [word for word in DOTNETS[0].csc() if not str(word).startswith("-r:")]
    program = tmp_path / "Lines.exe"
    compile_once([*compiler, *libraries, "-debug:portable"], SOURCE, program)
    if is_precompiled:
        output_of(mono.host, "--aot", program)
    assert_marks_met(record(log, [mono.host, program]))


def test_the_first_screen_names_the_three_faults_of_a_service(dotnet, programs, log):
    source = CASES / "Faulty.cs"
    compile_for_dotnet(programs / "dotnet", source, *web_libraries())
    with Workload(*dotnet.command(programs, "Faulty")) as service:
        load = "wrk", "--threads=1", "--connections=4", f"{service.greeting}/total"
        output_of(*load, "--duration=3s")
        with Recording(log, "-p", service.pid) as recording:
            output_of(*load, "--duration=3s")
            screen = recording.stop().stdout.splitlines()[:24]
    for line, reasons in comments_in(source, "fault").items():
        for reason in reasons.split(", "):
            assert any(
                f" {reason} " in row and f" Faulty.cs:{line} " in row for row in screen
            ), screen


def test_cpu_samples_have_their_lines(one_of_each, programs, log):
    with Workload(*case(one_of_each, programs, "HotLines")) as program:
        output_of(ALLOCBPF, "-p", program.pid, "--stat", "-F", "999", "-d", "1s", "-o", log)
    cpu = report_of(log)["cpu"]
    for line, share in comments_in(CASES / "HotLines.cs", "share").items():
        samples = sum(row["samples"] for row in cpu["lines"] if row["line"] == line)
        assert samples / cpu["samples"] == pytest.approx(float(share), abs=0.1), cpu["lines"]
