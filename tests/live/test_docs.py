"""The commands, options and links in the README and the docs."""

import os
import re
import shlex

import pytest
from harness import ALLOCBPF, DOWNLOADS, ROOT, in_pid_namespace, output_of
from runtimes import DEBIAN_MONO, DOTNETS

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
# Other tests run these, with the programs that they need.
ELSEWHERE = re.compile(r"Replay|dotnet run|--usdt|kubectl|Allocbpf-Tests|on-growth|core\.|&$")
OPTION = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]+|-[A-Za-z]\b)")


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", "").replace("build/allocbpf ", "allocbpf ").splitlines()
    return [re.sub(r"  +#.*", "", line) for line in lines if re.match(r"(sudo )?allocbpf ", line)]


@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_each_has_options_that_exist(page):
    for command in commands_of(page):
        words = shlex.split(re.split(r" -- | [|&]", command.replace(" PID", " 1"))[0])
        assert "Usage:" in output_of(ALLOCBPF, *words[words.index("allocbpf") + 1 :], "--help")


@pytest.mark.parametrize("command", ["", "report", "diff", "ps", "doctor"])
def test_every_option_in_the_help_is_in_the_manual(command):
    """The changelog and the pages for contributors do not count."""
    manual = "".join(
        page.read_text() for page in (ROOT / "docs").glob("*.md") if page.stem != "architecture"
    )
    in_help = set(OPTION.findall(output_of(ALLOCBPF, *command.split(), "--help")))

    assert in_help
    assert in_help - set(OPTION.findall(manual)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert anchor in anchors, (page.name, path, anchor)


def test_the_github_job_is_valid():
    actionlint = DOWNLOADS / "actionlint" / "bin" / "actionlint"
    if not actionlint.exists():
        pytest.skip("actionlint is from conda-forge: install micromamba or conda")
    job = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)[0]

    assert output_of(actionlint, "-", input=job) == ""


@pytest.mark.long
@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_each_runs_as_it_is_written(newest_dotnet, programs, page):
    """Only for a second, and with a log under each name that it reads."""
    for path in programs / "Shop.exe", *programs.glob("dotnet/Shop.*"):
        output_of("cp", path, ".")
    script = [
        "set -e; dotnet Shop.dll > /dev/null & shop=$!; export SHOP_MS=300",
        "allocbpf -p $shop --lifetime -d 0.5 -o any.mlpd > /dev/null",
    ]
    for command in commands_of(page):
        if ELSEWHERE.search(command):
            continue
        command = re.sub(r"^sudo | -d \w+| \| .*", "", command).replace("PID", "$shop")
        if re.match("allocbpf (report|diff)", command):
            logs = [word for word in command.split() if ".mlpd" in word]
            script += [f"[ -e {log} ] || cp any.mlpd {log}" for log in logs if "*" not in log]
            script += [f"cp any.mlpd {log.replace('*', '0')}" for log in logs if "*" in log]
        script.append(re.sub("^allocbpf -", "allocbpf -d 2 -", command) + " > /dev/null")
    folders = ALLOCBPF.parent, DOTNETS[-1].root, DEBIAN_MONO.host.parent, os.environ["PATH"]
    result = in_pid_namespace("\n".join(script), PATH=":".join(map(str, folders)))

    assert result.returncode == 0, result.stderr
