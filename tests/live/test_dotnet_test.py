"""Budgets under `dotnet test`: the example as the docs run it, and each framework's file."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ALLOCBPF, ROOT, output_of, report_of, run

pytestmark = pytest.mark.long
WINDOW = "--window", "Allocbpf-Tests"
# Each framework's namespace, the attributes of a class and of a test, and its packages.
FRAMEWORKS = {
    "Xunit": ("Xunit", "", "[Fact]", "xunit/2.9.3 xunit.runner.visualstudio/3.1.5"),
    "XunitV3": ("Xunit", "", "[Fact]", "xunit.v3/3.2.2 xunit.runner.visualstudio/3.1.5"),
    "NUnit": (
        "NUnit.Framework",
        "[Parallelizable]",
        "[Test]",
        "NUnit/4.4.0 NUnit3TestAdapter/5.2.0",
    ),
    "MSTest": (
        "Microsoft.VisualStudio.TestTools.UnitTesting",
        "[TestClass]",
        "[TestMethod]",
        "MSTest/3.11.1",
    ),
}
TESTS = """
{of_class} public class Tests{n} {{
    public static object Kept;
    static void Make() {{ for (int i = 0; i < {n}; i++) Kept = new Token(); }}
    {of_test} public void Plain() => Make();
    {of_test} public async Task Awaits()
    {{ Make(); await Task.Delay(50); Make(); await Task.Run(Make); }}
}}"""


@pytest.fixture(autouse=True)
def with_dotnet(newest_dotnet, monkeypatch):
    monkeypatch.setenv("NUGET_PACKAGES", str(ROOT / "build" / "nuget"))
    monkeypatch.setenv("DOTNET_ROOT", str(newest_dotnet.root))
    monkeypatch.setenv("PATH", f"{newest_dotnet.root}:{os.environ['PATH']}")


def shell(script):
    return run("sh", "-ec", f'sudo() {{ "$@"; }}\n{script}')


def test_the_example_in_the_docs():
    page = (ROOT / "docs" / "budgets.md").read_text()
    record, edit, check = re.findall(r"```sh\n(.*?)```", page, re.S)
    for folder in "examples", "user/agent":
        shutil.copytree(ROOT / folder, folder)
    Path("build").mkdir()
    shutil.copy(ALLOCBPF, "build")

    assert shell(record).returncode == 0
    assert [shell(check).returncode for _ in range(20)] == [0] * 20
    assert shell(edit).returncode == 0
    result = shell(check)
    (shown,) = re.findall(r"```\n(Window ids.*?)```", page, re.S)
    assert result.returncode == 3 and result.stdout.endswith(shown), result.stdout


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_test_is_a_window_with_its_name(framework, log):
    namespace, of_class, of_test, packages = FRAMEWORKS[framework]
    references = "".join(
        '<PackageReference Include="{}" Version="{}" />'.format(*package.split("/"))
        for package in [*packages.split(), "Microsoft.NET.Test.Sdk/17.14.1"]
    )
    Path("Suite.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework>'
        "<OutputType>Exe</OutputType><Nullable>enable</Nullable><NuGetAudit>false</NuGetAudit>"
        "<TieredCompilation>false</TieredCompilation>"
        f"</PropertyGroup><ItemGroup>{references}</ItemGroup></Project>"
    )
    classes = [TESTS.format(n=n, of_class=of_class, of_test=of_test) for n in (1, 10)]
    head = f"using System.Threading.Tasks; using {namespace}; class Token {{}}"
    Path("Tests.cs").write_text(head + "".join(classes))
    shutil.copy(ROOT / "user" / "agent" / "tests" / f"{framework}Windows.cs", ".")
    assert "Windows.cs" not in output_of("dotnet", "build", "-c", "Release")
    command = "--", "dotnet", "test", "-c", "Release", "--no-build"

    output_of(ALLOCBPF, *WINDOW, "-o", log, *command)
    rows = report_of(log, "--type", "Token")["windows"]["allocating"]
    assert {row["id"]: row["count"] for row in rows} == {
        "Tests1.Plain": 1,
        "Tests1.Awaits": 3,
        "Tests10.Plain": 10,
        "Tests10.Awaits": 30,
    }
    run(ALLOCBPF, *WINDOW, "--baseline", log, "-o", "again.json", *command)
    limits = json.loads(Path("again.json").read_text())["limits"]
    assert limits["status"] == "passed", (limits["reasons"], limits["grown"])
