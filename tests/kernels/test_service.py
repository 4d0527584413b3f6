"""--requests on a real service, and windows, under Linux 6.1: its BPF and perf events are older."""

import json
import re
import shutil

import pytest
from harness import DOWNLOADS, OPTIMISED, ROOT, output_of, run
from runtimes import CASES, DOTNETS, WORKLOADS, compile_for_dotnet, web_libraries
from test_kernels import ACCELERATOR, CPU, install

pytestmark = pytest.mark.long

CALLS = 20
KIB = 1024


def make_initramfs(directory):
    root, dotnet = directory / "root", DOTNETS[0]
    for name in "proc", "sys", "dev", "tmp", "service":
        (root / name).mkdir(parents=True)
    compile_for_dotnet(root / "service", WORKLOADS / "dotnet" / "Requests.cs", *web_libraries())
    compile_for_dotnet(root / "service", CASES / "Followed.cs")
    for folder in "host", "shared":
        shutil.copytree(dotnet.root / folder, root / "dotnet" / folder)
    install(root, dotnet.host, "/dotnet/dotnet")
    install(root, dotnet.find("shared/Microsoft.NETCore.App/*/libcoreclr.so"), "/tmp/its-libraries")
    install(root, ROOT / "tests" / "kernels" / "service_init", "/init")
    install(root, OPTIMISED.with_name("allocbpf-static"), "/usr/bin/allocbpf")
    install(root, "/bin/busybox")
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc > ../initramfs", cwd=root)
    return directory / "initramfs"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    kernel = DOWNLOADS / "vmlinuz-6.1"
    if not kernel.exists() or not DOTNETS[0].host.exists():
        pytest.skip("Debian's 6.1 kernel or .NET was not downloaded")
    return run(
        *("qemu-system-x86_64", "-accel", ACCELERATOR, "-cpu", CPU, "-smp", 2, "-m", 2048),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-initrd", make_initramfs(tmp_path_factory.mktemp("guest"))),
        *("-append", "console=ttyS0 quiet loglevel=1 oops=panic panic=-1"),
        input="",
        errors="replace",
        timeout=900,
    ).stdout


def report_in(console, name):
    said = re.search(rf"@{name} (.+)", console)
    assert said, console
    return json.loads(said[1])


def test_windows_follow_their_work(console):
    rows = report_in(console, "windows")["windows"]["allocating"]

    assert {row["id"]: row["count"] for row in rows} == {f"job {n}": 10 * n for n in range(1, 51)}


def test_requests_are_counted_timed_and_labelled(console):
    report = report_in(console, "report")
    routes = {row["route"]: row for row in report["requests"]}
    twice, sleep, large = (routes[f"GET /{path}"] for path in ("twice", "sleep", "large/{id}"))

    assert [row["count"] for row in (twice, sleep, large)] == [CALLS] * 3
    assert large["alloc_bytes"] / CALLS == pytest.approx(102 * KIB, rel=0.1)
    for row, part, least_ms in (twice, "awaiting", 300), (sleep, "blocked", 115):
        assert row["p50_ns"] > least_ms * 1e6
        assert max(row["time_ns"], key=row["time_ns"].get) == part
    assert twice["time_ns"]["running"] < twice["time_ns"]["awaiting"] / 5
    source = (WORKLOADS / "dotnet" / "Requests.cs").read_text().splitlines()
    assert "the long await" in source[report["awaits"][0]["line"] - 1]
