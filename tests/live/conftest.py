import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import DEBIAN_MONO, MONOS, Workload, build_workloads


@pytest.fixture(params=MONOS, ids=lambda mono: f"mono-{mono.version}")
def mono(request):
    if not request.param.is_installed:
        pytest.skip(
            f"Mono {request.param.version} is from conda-forge: install micromamba or conda"
        )
    return request.param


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


@pytest.fixture
def log(tmp_path):
    return tmp_path / "test.mlpd"


@pytest.fixture
def load(mono, programs):
    with Workload(mono.tool("mono"), programs / "Load.exe") as workload:
        yield workload


@pytest.fixture
def any_load(programs):
    """For behaviour that does not depend on the runtime."""
    with Workload(DEBIAN_MONO.tool("mono"), programs / "Load.exe") as workload:
        yield workload


@pytest.fixture
def chains(mono, programs):
    with Workload(mono.tool("mono"), programs / "Stacks.exe") as workload:
        yield workload
