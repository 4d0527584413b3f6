"""Snapshots under real limits on memory, which only a guest may have. Each limit is on the parent
of the target's cgroup, and on Mono allocbpf runs in the target's container."""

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
    install(root, publish(DOTNETS[0], root, "Heap", "single-file", directory), "/Heap")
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
    console = run(
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", CPU, "-smp", 2, "-m", 1536),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-initrd", make_initramfs(tmp_path_factory.mktemp("guest"))),
        *("-append", f"console=ttyS0 quiet loglevel=1 oops=panic panic=-1 hierarchy={hierarchy}"),
        input="",
        errors="replace",
        timeout=900,
    ).stdout
    said = {name: text.strip() for name, text in re.findall(r"@(\w+) (.*)", console)}
    assert said.get("kills") == "oom_kill 0", console
    return said


def test_mono_is_refused_where_allocbpf_would_not_fit_beside_it(guest):
    tight, roomy = json.loads(guest["mono_tight"]), json.loads(guest["mono_roomy"])

    assert not tight["heap"] and "allocbpf would need over" in str(tight["warnings"])
    (shot,) = roomy["heap"]
    assert [row["count"] for row in shot["types"] if row["name"] == "Stock.Link"] == [2000000]
    assert guest["mono_answer"].isdigit()


def test_dotnet_holds_no_more_of_three_dumps_than_it_has_room_for(guest):
    for number in 1, 2, 3:
        assert "did not fit" in str(json.loads(guest[f"dotnet_{number}"])["warnings"])
    assert "MiB of memory left" in str(json.loads(guest["dotnet_full"])["warnings"])
    assert guest["dotnet_answer"].isdigit()
