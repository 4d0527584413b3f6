"""--all. Each test has a PID namespace of its own."""

import json
import socket
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import DOWNLOADS, Child, report_of, share_of, stacks_of, wait_until
from host import Host, fetch
from runtimes import DEBIAN_MONO, Dotnet, write_runtime_config

CONTAINER = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"


@pytest.fixture
def host():
    with Host() as host:
        yield host


def steady(runtime, programs, *order):
    return *runtime.command(programs, "Steady"), *(order or ("idle", 0, 0))


def thread_names(pid):
    names = []
    for path in Path(f"/proc/{pid}/task").glob("*/comm"):
        try:
            names.append(path.read_text().strip())
        except (FileNotFoundError, ProcessLookupError):
            pass
    return names


def bytes_of(report, pid):
    return sum(row["alloc_bytes"] for row in report["processes"] if row["pid"] == pid)


def test_processes_come_and_go_and_idle_ones_have_no_thread(host, newest_dotnet, programs, log):
    early = host.workload(*steady(DEBIAN_MONO, programs))
    native = host.workload(programs / "native")
    agent = host.agent("--all", "--stat", "--alloc", "--every", "1s", "--listen", 0, "-o", log)
    late = host.workload(*steady(newest_dotnet, programs))
    contained = host.workload(*CONTAINER, *steady(DEBIAN_MONO, programs))
    wait_until(lambda: len(agent.targets()) == 3, "three processes")
    assert {early.inner_pid, late.inner_pid} < set(agent.targets())
    native.ask("clock 0.2")
    contained.ask("rate 20 1")
    contained.finish()
    wait_until(lambda: len(agent.targets()) == 2, "the end of one")

    wait_until(lambda: "pacer" not in thread_names(agent.pid), "their rest", 0.2)
    early.tell("rate 50 1")
    late.ask("rate 100 1")
    early.hear()
    assert thread_names(agent.pid).count("pacer") == 2
    result = agent.stop()

    logs = sorted(Path().glob("test-*.mlpd"))
    report = report_of(*logs)
    assert (result.returncode, result.stderr) == (0, "")
    assert sorted(row["name"] for row in report["processes"]) == ["Steady.dll"] + ["Steady.exe"] * 2
    assert bytes_of(report, early.inner_pid) == pytest.approx(50e6, rel=0.05)
    assert bytes_of(report, late.inner_pid) == pytest.approx(100e6, rel=0.05)
    assert report["alloc"]["bytes"] == pytest.approx(170e6, rel=0.05)
    made = ("Steady.Program.Make", "Steady.Parcel")
    assert share_of(stacks_of(*logs), lambda frames: frames[-2:] == made) > 0.95


def test_one_that_cannot_be_recorded_is_told_once(host, newest_dotnet, programs, log):
    old = Dotnet("7", DOWNLOADS / "dotnet-7" / "lib" / "dotnet")
    Path("Steady.dll").write_bytes((programs / "Steady.exe").read_bytes())
    framework = {"name": "Microsoft.NETCore.App", "version": "7.0.0"}
    write_runtime_config(Path("Steady.dll"), framework=framework)
    refused = host.workload(old.host, "Steady.dll", "idle", 0, 0)
    host.workload(*DEBIAN_MONO.command(programs, "Load"))
    host.workload(*DEBIAN_MONO.command(programs, "Stacks"))
    picked = host.workload(*steady(DEBIAN_MONO, programs))
    agent = host.agent("--all", "-n", "steady", "-n", "Load", "--listen", 0, "-f", "json")
    wait_until(lambda: len(agent.targets()) == 2, "the others")
    picked.ask("rate 10 1")
    result = agent.stop()

    assert result.returncode == 0
    assert result.stderr.count(f"process {refused.inner_pid}") == 1 and ".NET 7" in result.stderr
    names = sorted(row["name"] for row in json.loads(result.stdout)["processes"])
    assert names == ["Load.exe", "Steady.exe"]


def test_prometheus_finds_each_process_and_its_rate(host, newest_dotnet, programs):
    rates = {
        host.workload(*steady(runtime, programs, "rate", rate, 100)).inner_pid: rate * 1e6
        for runtime, rate in ((DEBIAN_MONO, 20), (newest_dotnet, 60))
    }
    agent = host.agent("--all", "--listen", 0, "--label", "region=north")
    wait_until(lambda: len(agent.targets()) == 2, "both")
    job = {"job_name": "allocbpf", "scrape_interval": "500ms", "honor_labels": True}
    job["http_sd_configs"] = [{"url": f"{agent.url}/targets"}]
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(text):
        try:
            status, body = fetch(f"http://{address}/api/v1/query?query={quote(text)}")
        except OSError:
            return {}
        rows = json.loads(body)["data"]["result"] if status == 200 else []
        return {int(row["metric"]["pid"]): float(row["value"][1]) for row in rows}

    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    with Child("prometheus", *options, f"--web.listen-address={address}"):
        series = 'allocbpf_allocated_bytes_total{region="north", process=~"Steady.*"}'
        wait_until(lambda: len(query(f"count_over_time({series}[1m]) > 9")) == 2, "scrapes", 0.2)
        assert query(f"rate({series}[4s])") == pytest.approx(rates, rel=0.05)


@pytest.mark.long
def test_many_busy_processes_share_the_budget_and_keep_their_totals(host, programs, log):
    workloads = [host.workload(*steady(DEBIAN_MONO, programs)) for _ in range(70)]
    agent = host.agent("--all", "--listen", 0, "-o", log, "-f", "json")
    wait_until(lambda: len(agent.targets()) == 70, "all of them", 0.5)
    for workload in workloads:
        workload.tell("rate 2 10")
    for workload in workloads:
        workload.hear()
    report = json.loads(agent.stop().stdout)

    for workload in workloads:
        assert bytes_of(report, workload.inner_pid) == pytest.approx(20e6, rel=0.05)
    assert report["alloc"]["types"][0]["bytes"] > 0.95 * report["alloc"]["bytes"]
