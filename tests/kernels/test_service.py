"""--requests on a real web service under Linux 6.1, whose BPF and perf events are older."""

import json
import re
import shutil

import pytest
from harness import DOWNLOADS, OPTIMISED, ROOT, output_of, run
from runtimes import DOTNETS, WORKLOADS, compile_for_dotnet, web_libraries
from test_kernels import ACCELERATOR, CPU, install

pytestmark = pytest.mark.long

CALLS = 20
KIB = 1024


def make_initramfs(directory):
    root, dotnet = directory / "root", DOTNETS[0]
    for name in "proc", "sys", "dev", "tmp", "service":
        (root / name).mkdir(parents=True)
    compile_for_dotnet(root / "service", WORKLOADS / "dotnet" / "Requests.cs", *web_libraries())
    for folder in "host", "shared":
        shutil.copytree(dotnet.root / folder, root / "dotnet" / folder)
    install(root, dotnet.host, "/dotnet/dotnet")
    install(root, dotnet.find("shared/Microsoft.NETCore.App/*/libcoreclr.so"), "/tmp/its-libraries")
    install(root, ROOT / "tests" / "kernels" / "service_init", "/init")
    install(root, OPTIMISED.with_name("allocbpf-static"), "/usr/bin/allocbpf")
    install(root, "/bin/busybox")
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc > ../initramfs", cwd=root)
    return directory / "initramfs"


def test_requests_are_counted_timed_and_labelled(tmp_path):
    kernel = DOWNLOADS / "vmlinuz-6.1"
    if not kernel.exists() or not DOTNETS[0].host.exists():
        pytest.skip("Debian's 6.1 kernel or .NET was not downloaded")
    console = run(
        *("qemu-system-x86_64", "-accel", ACCELERATOR, "-cpu", CPU, "-smp", 2, "-m", 2048),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-initrd", make_initramfs(tmp_path)),
        *("-append", "console=ttyS0 quiet loglevel=1 oops=panic panic=-1"),
        input="",
        errors="replace",
        timeout=900,
    ).stdout
    said = re.search(r"@report (.+)", console)
    assert said, console
    report = json.loads(said[1])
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
