"""Snapshots under real limits on memory, which only a guest may have. Each limit is on the parent
of the target's cgroup, and allocbpf runs outside the target's container and in it."""

import json
import re
import shutil

import pytest
from harness import DOWNLOADS, OPTIMISED, ROOT, output_of, run
from runtimes import DOTNETS, build_workloads, publish
from test_kernels import CPU, MONO_FILES, install

pytestmark = pytest.mark.long


def make_initramfs(directory):
    root = directory / "root"
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir(parents=True)
    build_workloads(root)
    install(root, publish(DOTNETS[0], root, "Leaks", "single-file", directory), "/Leaks")
    install(root, ROOT / "tests" / "kernels" / "memory_init", "/init")
    install(root, OPTIMISED.with_name("allocbpf-static"), "/usr/bin/allocbpf")
    install(root, shutil.which("unshare"), "/unshare")
    for path in "/bin/busybox", "/usr/bin/mono", *MONO_FILES:
        install(root, path)
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc > ../initramfs", cwd=root)
    return directory / "initramfs"


@pytest.fixture(scope="module", params=[("6.1", 1), ("6.12", 2)], ids=["6.1-v1", "6.12-v2"])
def guest(request, tmp_path_factory):
    version, hierarchy = request.param
    kernel = DOWNLOADS / f"vmlinuz-{version}"
    if not kernel.exists() or not DOTNETS[0].host.exists():
        pytest.skip(f"Debian's {version} kernel or .NET was not downloaded")
    disk = tmp_path_factory.mktemp("disk") / "disk"
    output_of("truncate", "-s", "1G", disk)
    console = run(
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", CPU, "-smp", 2, "-m", 1536),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-drive", f"file={disk},format=raw,if=none,id=d", "-device", "nvme,drive=d,serial=1"),
        *("-initrd", make_initramfs(tmp_path_factory.mktemp("guest"))),
        *("-append", f"console=ttyS0 quiet loglevel=1 oops=panic panic=-1 hierarchy={hierarchy}"),
        input="",
        errors="replace",
        timeout=900,
    ).stdout
    said = {name: text.strip() for name, text in re.findall(r"@(\w+) (.*)", console)}
    assert said.get("kills") == "oom_kill 0" and all(said.values()), console
    return said


def nodes_in(report):
    (shot,) = report["heap"]
    return [row["count"] for row in shot["types"] if row["name"] == "Shop.Node"]


@pytest.mark.parametrize("runtime", ["mono", "dotnet"])
def test_a_target_at_nine_tenths_of_its_limit_survives(guest, runtime):
    outside, inside, on_disk = (
        json.loads(guest[f"{runtime}_{case}"]) for case in ("outside", "inside", "on_disk")
    )

    assert nodes_in(outside) == nodes_in(on_disk) == [300000]
    assert outside["memory"][-1]["limit_bytes"] > 660 * 2**20
    assert not inside["heap"] and "no room for a copy" in str(inside["warnings"])
    assert guest[f"{runtime}_answer"].isdigit()
