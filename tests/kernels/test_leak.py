"""A real kill for lack of memory, which only a guest may have."""

import json
import re

import pytest
from harness import DOWNLOADS, OPTIMISED, ROOT, WORKLOADS, output_of, run
from runtimes import compile_for_mono
from test_kernels import ACCELERATOR, CPU, MONO_FILES, VERSIONS, install


@pytest.mark.long
@pytest.mark.parametrize("version", VERSIONS)
def test_the_kept_files_name_the_line_that_leaked(version, tmp_path):
    kernel, root, source = (
        DOWNLOADS / f"vmlinuz-{version}",
        tmp_path / "root",
        WORKLOADS / "Steady.cs",
    )
    if not kernel.exists():
        pytest.skip(f"Debian's {version} kernel was not downloaded")
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir(parents=True)
    compile_for_mono(root, source)
    install(root, ROOT / "tests" / "kernels" / "leak_init", "/init")
    install(root, OPTIMISED.with_name("allocbpf-static"), "/usr/bin/allocbpf")
    for path in "/bin/busybox", "/usr/bin/mono", *MONO_FILES:
        install(root, path)
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc > ../initramfs", cwd=root)
    console = run(
        *("qemu-system-x86_64", "-accel", ACCELERATOR, "-cpu", CPU, "-smp", 2, "-m", 1024),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-initrd", tmp_path / "initramfs"),
        *("-append", "console=ttyS0 quiet loglevel=1 oops=panic panic=-1"),
        input="",
        errors="replace",
        timeout=600,
    ).stdout
    said = {name: text.strip() for name, text in re.findall(r"@(\w+) (.*)", console)}

    assert said.get("exit") == "0", console
    assert "memory was " in said["notes"] and "out of memory" in said["notes"], console
    report = json.loads(said["report"])
    (process,) = report["processes"]
    assert [process[key] for key in ("pod", "namespace", "container")] == [
        "shop-5d9",
        "sales",
        "web",
    ]
    assert "out of memory" in str(report["warnings"])
    site = report["alloc"]["sites"][0]
    assert site["method"] == "Steady.Program.Hoard", site
    assert source.read_text().splitlines()[site["line"] - 1].endswith("// the leak")
