"""Names of what is loaded, of what is made at run time, and of what is too long to show."""

import shutil
from pathlib import Path

import pytest
from harness import ALLOCBPF, Child, Workload, counts_of, output_of, report_of, stacks_of
from runtimes import CASES, DOTNETS, case, compile_for_dotnet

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


def objects_of(log, *command):
    output_of(ALLOCBPF, "--exact", "-o", log, "--", *command)
    return stacks_of(log, "--metric", "objects")


def unnamed(stacks):
    return [frames for frames in stacks if {"[unknown]", "."} & set(frames)]


def test_every_type_and_method_of_a_growing_module_is_named(runtime, programs, log):
    stacks = objects_of(log, *case(runtime, programs, "Proxies"), 1500)

    names = [f"Mocks.Outer{n}{part}" for n in range(1500) for part in ("", "+Inner")]
    made = {frames[-2:]: n for frames, n in stacks.items() if frames[-2].startswith("Mocks.")}
    assert made == {(f"{name}.Create", name): 3 for name in names}
    assert unnamed(stacks) == []


def test_what_hot_reload_adds_is_named(dotnet, log, tmp_path, monkeypatch):
    sdk = DOTNETS[0]
    roslyn = [
        Path(shutil.copy(sdk.find(f"sdk/*/Roslyn/bincore/Microsoft.{name}.dll"), tmp_path))
        for name in ("CodeAnalysis", "CodeAnalysis.CSharp")
    ]
    compile_for_dotnet(tmp_path, CASES / "HotReload.cs", *roslyn)
    output_of(sdk.host, "HotReload.dll", "compile")
    monkeypatch.setenv("DOTNET_MODIFIABLE_ASSEMBLIES", "debug")
    stacks = objects_of(log, dotnet.host, "HotReload.dll")

    fill = ("HotReload.Main", "HotReload.Run", "Shop.Cart.Fill")
    added = ("Shop.Cart.Add", "Shop.Coupon<T>+Stamp.Make", "Shop.Coupon<System.Int32>+Stamp")
    assert (stacks[(*fill, "System.Guid[]")], stacks.get((*fill, *added))) == (100, 100)


@pytest.mark.long_on("Mono")
def test_names_that_differ_only_in_what_is_cut_stay_apart(runtime, programs, log):
    stacks = objects_of(log, *case(runtime, programs, "LongNames"))
    types = counts_of(report_of(log))

    wide = {name: n for name, n in types.items() if name.startswith("Three<Both<")}
    assert sorted(wide.values()) == [101, 102]
    for count, core in (103, "Byte"), (104, "Int64"):
        assert types["Around<" * 40 + f"System.{core}" + ">" * 40] == count
    methods = {frames[-2]: n for frames, n in stacks.items() if frames[-1] == "System.Guid[]"}
    for owner in "Long.mmm", "DynamicMethod.mmm":
        assert sorted(n for name, n in methods.items() if name.startswith(owner)) == [105, 106]
    assert all(
        "...#" in name and len(name) <= 4096 for name in [*wide, *methods] if name[:7] != "System."
    )
