import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import WORKLOADS, Workload, output_of
from runtimes import DOTNETS, MONOS, ONE_OF_EACH, RUNTIMES, build_workloads, title


def installed(runtime):
    # The workloads for .NET are built with the oldest.
    if not runtime.host.exists() or (runtime in DOTNETS and not DOTNETS[0].host.exists()):
        pytest.skip(f"{title(runtime)} is from conda-forge: install micromamba or conda")
    return runtime


def id_of(runtime):
    return title(runtime).lower().replace(".net", "dotnet").replace(" ", "-")


def pytest_collection_modifyitems(items):
    """The short run has most tests on one Mono and one .NET, and some on only one of those."""
    for item in items:
        parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
        runtimes = [value for value in parameters if value in RUNTIMES]
        kinds = {kind for marker in item.iter_markers("long_on") for kind in marker.args}
        is_on_another = any(one not in ONE_OF_EACH or one.kind in kinds for one in runtimes)
        if is_on_another and not item.get_closest_marker("every_runtime"):
            item.add_marker(pytest.mark.long)


@pytest.fixture(params=RUNTIMES, ids=id_of)
def runtime(request):
    return installed(request.param)


@pytest.fixture(params=MONOS, ids=id_of)
def mono(request):
    return installed(request.param)


@pytest.fixture(params=DOTNETS, ids=id_of)
def dotnet(request):
    return installed(request.param)


@pytest.fixture(params=ONE_OF_EACH, ids=id_of)
def one_of_each(request):
    return installed(request.param)


@pytest.fixture
def newest_dotnet():
    return installed(DOTNETS[-1])


@pytest.fixture(scope="session")
def programs():
    """The built workloads, where any user can read them."""
    directory = Path(tempfile.mkdtemp(prefix="allocbpf-tests-"))
    directory.chmod(0o755)
    build_workloads(directory)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    assert os.geteuid() == 0, "the live tests need root: run ./dev test"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SUDO_UID", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed .NET leaves its sockets there


@pytest.fixture
def log(tmp_path):
    return tmp_path / "test.mlpd"


@pytest.fixture
def load(runtime, programs):
    with Workload(*runtime.command(programs, "Load")) as workload:
        yield workload


@pytest.fixture
def any_load(one_of_each, programs):
    """For behaviour that does not depend on the runtime's version."""
    with Workload(*one_of_each.command(programs, "Load")) as workload:
        yield workload


@pytest.fixture
def mono_load(mono, programs):
    with Workload(*mono.command(programs, "Load")) as workload:
        yield workload


@pytest.fixture
def native(programs):
    with Workload(programs / "native") as workload:
        yield workload


@pytest.fixture
def java_program(tmp_path):
    output_of("javac", "-Xlint:all", "-Werror", "-d", tmp_path, WORKLOADS / "Hot.java")
    return ("-XX:-UsePerfData", "-cp", tmp_path, "Hot")


@pytest.fixture
def chains(runtime, programs):
    with Workload(*runtime.command(programs, "Stacks")) as workload:
        yield workload


@pytest.fixture
def costs(runtime, programs):
    with Workload(*runtime.command(programs, "Costs")) as workload:
        yield workload


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", disk)
    yield disk
    output_of("umount", disk)
