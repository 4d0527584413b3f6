"""Names of what is loaded, of what is made at run time, and of what is too long to show."""

import shutil

import pytest
from harness import ALLOCBPF, Child, Workload, output_of
from runtimes import case

LISTER = ALLOCBPF.with_name("list_loaded")


def listed(lister):
    lines = [lister.ask("")]
    while lines[-1].startswith(("type ", "method ")):
        lines.append(lister.hear())
    assert lines.pop().startswith("whole")
    assert len(lines) == len(set(lines))
    return set(lines)


@pytest.mark.every_runtime
def test_what_has_run_or_is_loaded_is_listed_once(runtime, programs):
    with Workload(*case(runtime, programs, "Loaded")) as program:
        with Child(LISTER, program.pid) as lister:
            first = listed(lister)
            program.ask("")
            second = listed(lister)

    assert first >= {
        "method Listed.Program.Main",
        "method Listed.Program.Early",
        "method Listed.Box<T>.Touch",
        "method System.Console.WriteLine",
        "type Listed.NeverLoaded+Inner<T>",
        "type System.Collections.Generic.List<Listed.Box<System.Int32>>",
        "type System.ComponentModel.CancelEventArgs",
        "type System.String",
        "type System.Byte[]",
    }
    assert second >= {
        "method Listed.Program.Late",
        "method Made.Proxy.Run",
        "method DynamicMethod.Loose",
        "method System.Version.ToString",
        "type Made.Proxy",
        "type Listed.Box<System.Decimal>[]",
    }
    assert not first & second
    assert not (first | second) & {
        "method Listed.Program.Never",
        "method System.Console.Beep",
        "type System.Globalization.ThaiBuddhistCalendar",
    }


def test_a_precompiled_program_of_monos_is_listed(mono, programs, tmp_path):
    program = shutil.copy(case(mono, programs, "Loaded")[1], tmp_path)
    output_of(mono.host, "--aot", program)
    with Workload(mono.host, program) as running, Child(LISTER, running.pid) as lister:
        assert "method Listed.Program.Early" in listed(lister)
