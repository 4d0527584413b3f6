"""Debian's kernels under QEMU, with the static build. 6.1 has an older verifier, and no
uprobe_multi."""

import json
import re
import shutil

import pytest
from harness import DOWNLOADS, OPTIMISED, ROOT, counts_of, errors_of, output_of, run, worst
from runtimes import DOTNETS, build_for_mono, build_workloads, publish

VERSIONS = "6.1", "6.12"
OUR_LIBRARIES = r"lib(bpf|elf|dw|capstone|glib|jansson|lzma)"
# With SMAP, QEMU 7.2 faults on an iret in user mode, which .NET uses.
CPU = "max,-smap"
# With a thread for each CPU, it races with the kernel's patching of its own code.
ACCELERATOR = "tcg,thread=single"
PLAIN_STACK = "Shop.Chains.Main;Shop.Chains.Plain;Shop.Chains.Inner;Shop.Chains.Allocate;Shop.Leaf"
MONO_FILES = [
    "/etc/mono/config",
    "/usr/lib/libmono-native.so",
    "/usr/lib/libmono-native.so.0",
    "/usr/lib/mono/4.5/mscorlib.dll",
    "/usr/lib/mono/4.5/System.dll",
    "/usr/lib/mono/4.5/System.Core.dll",
]


def install(root, source, destination=None):
    target = root / str(destination or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    for library in re.findall(r"(/\S+) \(0x", run("ldd", source).stdout):
        if not (root / library.lstrip("/")).exists():
            install(root, library)


def make_initramfs(directory, with_every_mode):
    root = directory / "root"
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir(parents=True)
    if with_every_mode:
        (root / "every-mode").touch()
        build_workloads(root)
    else:
        build_for_mono(root)
    if with_every_mode and DOTNETS[0].host.exists():
        install(root, publish(DOTNETS[0], root, "Stacks", "single-file", directory), "/Stacks")
    install(root, ROOT / "tests" / "kernels" / "init", "/init")
    install(root, "/bin/busybox")
    install(root, OPTIMISED.with_name("allocbpf-static"), "/usr/bin/allocbpf")
    shutil.copytree(OPTIMISED.with_name("agents"), root / "usr" / "lib" / "allocbpf")
    root.chmod(0o755)
    install(root, "/usr/bin/mono")
    for path in MONO_FILES:
        install(root, path)
    assert not [path for path in root.rglob("lib*") if re.match(OUR_LIBRARIES, path.name)]
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc > ../initramfs", cwd=root)
    return directory / "initramfs"


def boot(version, directory, with_every_mode):
    kernel = DOWNLOADS / f"vmlinuz-{version}"
    if not kernel.exists():
        pytest.skip(f"Debian's {version} kernel was not downloaded")
    console = run(
        *("qemu-system-x86_64", "-accel", ACCELERATOR, "-cpu", CPU, "-smp", 2, "-m", 1024),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel),
        *("-initrd", make_initramfs(directory, with_every_mode)),
        *("-append", "console=ttyS0 quiet loglevel=1 oops=panic panic=-1"),
        input="",
        errors="replace",
        timeout=900,
    ).stdout
    print(console)  # pytest shows it with a failure
    said = dict(re.findall(r"@(\w+) (.*)", console))
    assert said.get("release", "").startswith(f"{version}.") and said.get("attached"), console
    return said


@pytest.fixture(scope="module", params=["6.1", pytest.param("6.12", marks=pytest.mark.long)])
def guest(request, tmp_path_factory):
    return boot(request.param, tmp_path_factory.mktemp("guest"), False)


@pytest.fixture(scope="module", params=[pytest.param(v, marks=pytest.mark.long) for v in VERSIONS])
def long_guest(request, tmp_path_factory):
    return boot(request.param, tmp_path_factory.mktemp("guest"), True)


def test_the_verifier_accepts_the_programs_of_every_mode(guest):
    checks = {check["name"]: check["status"] for check in json.loads(guest["doctor"])["checks"]}

    assert checks.pop("sampling") == ("warning" if guest["release"].startswith("6.1.") else "ok")
    assert set(checks.values()) == {"ok"} and "programs" in checks


def test_a_lockdown_is_named_with_and_without_the_file_that_tells_of_it(guest):
    assert guest["locked"].count("in lockdown for confidentiality") == 2


def test_an_attached_process_is_sampled_in_slots(guest):
    report, answer = json.loads(guest["attached"]), json.loads(guest["answer"])

    errors = errors_of(report, answer)
    assert report["complete"] and worst(errors) < 0.1, errors
    assert report["alloc"]["samples"] < answer["bytes"] / 4096 / 2, "it must not have stayed armed"
    assert sum(row["generation"] == 0 for row in report["gc"]) == answer["gc0"]


def test_a_launch_is_recorded_with_its_stacks(long_guest):
    assert long_guest["mono"].split()[0] == PLAIN_STACK


def test_so_is_one_of_dotnet(long_guest):
    if not DOTNETS[0].host.exists():
        pytest.skip(".NET is from conda-forge: install micromamba or conda")

    assert long_guest["dotnet"].split()[0] == PLAIN_STACK


def test_cpu_samples(guest):
    methods = "Main", "Obey", "Shares", "CallsSixty", "Sixty"

    assert guest["cpu"].split()[0] == ";".join(f"Known.Spin.{method}" for method in methods)


def test_usdt_hits(long_guest):
    assert long_guest["usdt"].endswith(";main;obey;make_orders;make;Order 4800")


def test_every_allocation(guest):
    assert guest["exact"].endswith(".Inner;Shop.Chains.Allocate;Shop.Leaf 50000")


def test_marked_windows(long_guest):
    report = json.loads(long_guest["marked"])

    assert [row["id"] for row in report["windows"]["allocating"]] == ["1", "50", "100"]
    assert (report["windows"]["count"], report["warnings"]) == (100, [])


def test_lifetimes_causes_compilations_and_throws(long_guest):
    report = json.loads(long_guest["costs"])

    (tables,) = [row for row in report["lifetime"] if row["name"] == "System.Int64[]"]
    assert tables["freed_count"] + tables["live_count"] == 40 and tables["freed_count"] >= 19
    assert "Costs.Program.ForceFull" in str(report["causes"]) and "PassOn" in str(report["jit"])
    assert report["exceptions"] == [{"type": "Costs.Refused", "count": 100, "rethrown": 100}]
    assert [shot["count"] > 100 for shot in report["heap"]] == [True]


def test_locks_and_the_timeline(long_guest):
    report, waits = json.loads(long_guest["locks"]), json.loads(long_guest["waits"])

    resources = [row for row in report["contention"]["resources"] if row["type"] == "Locks.Account"]
    assert len(resources) == 2 and resources[0]["wait_ns"] == pytest.approx(waits[0], rel=0.3)
    assert "Locks.Program.Deposit" in str(report["timeline"]["blocked"])


def test_calls_and_their_time_off_the_cpu(long_guest):
    (nap,) = json.loads(long_guest["calls"])["calls"]

    assert nap["count"] == 1 and nap["elapsed_ns"] - nap["application_ns"] > 190e6


def test_threads_are_polled_from_a_pid_namespace(long_guest):
    rows = json.loads(long_guest["polled"])["blocked"]["lines"]

    assert sum(row["blocked_ns"] for row in rows if row["reason"] == "sleep") > 100e6


def test_watchpoints_on_an_attached_mono(long_guest):
    report = json.loads(long_guest["watched"])

    counts = counts_of(report)
    assert (counts["Known.Small"], counts["Known.Medium"], report["warnings"]) == (2000, 2000, [])
