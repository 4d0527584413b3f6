"""--requests on a real service, against its own counters and its client's clock."""

import contextlib
import json
import re
import tempfile
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    ALWAYS_ARMED,
    ROOT,
    WORKLOADS,
    Recording,
    Workload,
    output_of,
    report_of,
    share_of,
    stacks_of,
)
from runtimes import CASES, DOTNETS
from terminal import Terminal

SOURCE = WORKLOADS / "dotnet" / "Requests.cs"
PACKAGES = CASES / "packages"
SECRET = "s3cret"
SMALL, LARGE = f"/small/{SECRET}?key={SECRET}", f"/large/{SECRET}"
OUTSIDE = "[outside requests]"
# Under the sanitizers, the recorder falls behind so many samples.
UNLIMITED = *ALWAYS_ARMED, "--ring-size", "256M"
# Each route's callers, and the part that takes most of its time.
WAITS = {
    "/delay": (2, "awaiting"),
    "/twice": (2, "awaiting"),
    "/lock": (4, "lock"),
    "/sleep": (1, "blocked"),
    "/result": (1, "blocked"),
    "/spin": (1, "running"),
}
# The methods of each route's logical stack, from the handler to the one that allocates.
CHAINS = {
    "/pooled": ["Pooled", "PooledMiddle", "PooledLeaf"],
    "/whenall": ["WhenAll", "WhenAllLeaf"],
    "/run": ["Run", "RunLeaf"],
    "/iterator": ["Iterator", "IteratorLeaf"],
    "/channel": ["Channels", "ChannelLeaf"],
}


class Store:
    """Requests.cs, and its client."""

    def __init__(self, service, client):
        self.service, self.client = service, client

    def load(self, seconds, *callers):
        rows = json.loads(self.client.ask(" ".join([str(seconds), *callers])))
        return {row["path"]: row for row in rows}

    def counters(self, order=""):
        return json.loads(self.service.ask(order))

    def bytes_per_request(self, path, method="GET"):
        """By the runtime's count, while nothing else runs."""
        before = self.counters()["bytes"]
        count = self.load(0.5, f"2:{method}:{path}")[path]["count"]
        return (self.counters()["bytes"] - before) / count

    def record(self, log, seconds, callers, *options):
        """The report, and the client's figures by path."""
        with Recording(log, "-p", self.service.pid, "--requests", *options) as recording:
            seen = self.load(seconds, *callers)
            assert "as a bug" not in recording.stop().stderr
        assert SECRET.encode() not in log.read_bytes()
        return report_of(log), seen


@pytest.fixture
def start(programs, monkeypatch):
    def start_store(dotnet, *options, protocol="keep-alive", is_server_gc=True, program=None):
        command = [dotnet.host, program] if program else dotnet.command(programs, "Requests")
        with monkeypatch.context() as patch:
            patch.setenv("DOTNET_gcServer", str(int(is_server_gc)))
            service = stack.enter_context(
                Workload(*command, "slow", *options, *["http2"] * (protocol == "http2"))
            )
        client = Workload(*dotnet.command(programs, "RequestsClient"), service.greeting, protocol)
        return Store(service, stack.enter_context(client))

    with contextlib.ExitStack() as stack:
        yield start_store


def routes_of(report):
    return {row["route"]: row for row in report["requests"]}


def line_of(comment, source=SOURCE):
    lines = source.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return number


def check_count(row, count):
    """Where it is an estimate, it may be off by three of the standard errors that it states."""
    bound = row["count_high"] if count > row["count"] else row["count_low"]
    margin = max(0.02 * count, 1, 1.5 * abs(bound - row["count"]))
    assert row["count"] == pytest.approx(count, abs=margin), row["route"]


def check_costs(store, log, seconds, options=UNLIMITED):
    """The default budget needs far more than a few seconds to give bytes within a tenth."""
    callers = f"2:{SMALL}", f"2:{LARGE}"
    store.load(1, *callers)
    sizes = {path: store.bytes_per_request(path) for path in (SMALL, LARGE)}
    before = store.counters("background on")["requests"]
    report, _ = store.record(log, seconds, callers, *options)
    after = store.counters("background off")["requests"]
    routes = routes_of(report)

    for path, template in (SMALL, "/small/{id}"), (LARGE, "/large/{id}"):
        row = routes[f"GET {template}"]
        assert row["count"] == pytest.approx(after[template] - before[template], rel=0.02)
        assert row["alloc_bytes"] / row["count"] == pytest.approx(sizes[path], rel=0.1)
    background = routes_of(report_of(log, "--method", "Store.Background.Loop"))
    assert [route for route, row in background.items() if row["alloc_bytes"]] == [OUTSIDE]


def check_latencies(store, log, seconds, has_traces=True):
    callers = [f"{count}:{path}" for path, (count, _) in WAITS.items()]
    store.load(0.5, *callers)
    report, seen = store.record(log, seconds, callers)
    routes = routes_of(report)

    for place, (path, (_, part)) in enumerate(WAITS.items()):
        row = routes[f"GET {path}"]
        check_count(row, seen[path]["count"])
        assert row["p50_ns"] == pytest.approx(seen[path]["p50_ns"], rel=0.1), path
        assert max(row["time_ns"], key=row["time_ns"].get) == part, (path, row["time_ns"])
        assert row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= 1.1 * seen[path]["max_ns"]
        slowest = next(it for it in report["slowest_requests"] if it["route"] == row["route"])
        assert slowest["trace_id"][:8] == (f"feed{place:04x}" if has_traces else ""), path

    # Two callers wait all the time at the first, and for 3/4 and 1/4 of it at the others.
    lines = [line_of(name) for name in ("the delay", "the long await", "the short await")]
    awaits = [row for row in report["awaits"] if row["route"] in ("GET /delay", "GET /twice")]
    assert [(Path(row["file"]).name, row["line"]) for row in awaits[:3]] == [
        (SOURCE.name, line) for line in lines
    ]
    stacks = stacks_of(log, "--metric", "await", "--lines", "--just-my-code")
    assert max(stacks, key=stacks.get)[-1].endswith(f"({SOURCE.name}:{lines[0]})")


def test_cost_and_latency_by_route(start, newest_dotnet, log):
    store = start(newest_dotnet)

    check_costs(store, log, seconds=5)
    check_latencies(store, log, seconds=4)


@pytest.mark.long
@pytest.mark.parametrize("protocol", ["keep-alive", "http2"])
@pytest.mark.parametrize("is_server_gc", [False, True], ids=["workstation", "server"])
def test_each_runtime_collector_and_protocol(start, dotnet, log, is_server_gc, protocol):
    store = start(dotnet, protocol=protocol, is_server_gc=is_server_gc)

    check_costs(store, log, seconds=8)
    check_latencies(store, log, seconds=5)


@pytest.mark.long
@pytest.mark.parametrize("options", ["cleared", "cleared listener", "slim accessor"])
def test_however_the_host_is_set_up(start, dotnet, log, options):
    store = start(dotnet, *options.split())

    check_costs(store, log, seconds=8)
    check_latencies(store, log, seconds=5, has_traces=options != "cleared")


@pytest.mark.long
@pytest.mark.parametrize("protocol", ["keep-alive", "http2", "close"])
def test_costs_at_the_default_budget(start, newest_dotnet, log, protocol):
    check_costs(start(newest_dotnet, protocol=protocol), log, seconds=90, options=())


@pytest.mark.long
def test_a_connection_for_each_request(start, dotnet, log):
    store = start(dotnet, protocol="close")

    check_latencies(store, log, seconds=5)


@pytest.mark.long
@pytest.mark.parametrize("options", [(), ALWAYS_ARMED], ids=["sampled", "whole"])
def test_controllers_methods_and_paths_without_a_route(start, dotnet, log, options):
    routes = {
        f"GET:/api/products/{SECRET}": "GET /api/products/{id}",
        f"GET:/home/about/{SECRET}": "GET /{controller}/{action}/{id?} (HomeController.About)",
        "GET:/home/index": "GET /{controller}/{action}/{id?} (HomeController.Index)",
        f"POST:{LARGE}": "POST /large/{id}",
        f"GET:/missing/{SECRET}": "[no route]",
    }
    store, callers = start(dotnet), [f"1:{request}" for request in routes]
    store.load(1, *callers)
    report, seen = store.record(log, 8, callers, *options)

    rows = routes_of(report)
    assert set(rows) - {OUTSIDE, "[unknown]", "[before routing]"} == set(routes.values())
    counts = {route: seen[request.split(":")[1]]["count"] for request, route in routes.items()}
    assert sum(row["count"] for row in rows.values()) == pytest.approx(
        sum(counts.values()), rel=0.02
    )
    for route, count in counts.items():
        check_count(rows[route], count)
        assert not options or rows[route]["count"] == pytest.approx(count, rel=0.002), route


@pytest.mark.long
def test_each_kind_of_awaitable_has_its_logical_stack(start, dotnet, log):
    store, callers = start(dotnet), [f"4:{path}" for path in [*CHAINS, "/outlive"]]
    store.load(1, *callers)
    store.record(log, 6, callers, "--overhead", 10)

    def own_methods(frames):
        return re.findall(r"Store\.Awaitables[.+]<?(\w+)", " ".join(frames))

    for path, chain in CHAINS.items():
        leaf = "--method", f"Store.Awaitables.{chain[-1]}", "--type", "Byte[]"
        stacks = stacks_of(log, *leaf)
        assert share_of(stacks, lambda frames: own_methods(frames) == chain) > 0.9, (path, stacks)
        assert sum(stacks_of(log, *leaf, "--route", path).values()) > 0.9 * sum(stacks.values())

    afterwards = routes_of(report_of(log, "--method", "Background.Afterwards", "--type", "Byte[]"))
    assert {route for route, row in afterwards.items() if row["alloc_bytes"]} <= {
        *(OUTSIDE, "GET /outlive")
    }


@pytest.mark.long
def test_cpu_by_route(start, dotnet, log):
    store, callers = start(dotnet), ["1:/spin", "2:/delay"]
    store.load(0.5, *callers)
    report, _ = store.record(log, 4, callers, "--stat")

    routes = routes_of(report)
    spinning = report_of(log, "--method", "Work.Spin")["cpu"]["samples"]
    assert routes["GET /spin"]["cpu_samples"] == pytest.approx(spinning, rel=0.1)
    # It spins for 80 ms by the clock, whatever share of a core it gets.
    assert 10e6 < routes["GET /spin"]["cpu_ns_per_request"] < 90e6
    assert routes["GET /delay"]["cpu_ns_per_request"] < 2e6


@pytest.mark.long
def test_segments_add_up_and_the_live_table_has_the_routes(start, newest_dotnet):
    store = start(newest_dotnet)
    store.load(0.5, "4:/delay")
    options = "--requests", "--every", "2s", "-o", "part.mlpd", "-o", "part.json"
    with Terminal(ALLOCBPF, "-p", store.service.pid, *options) as terminal:
        terminal.wait_for("Requests ")
        count = store.load(5, "4:/delay")["/delay"]["count"]
        terminal.wait_for("GET /delay")
        terminal.type("\x03")
        assert terminal.finish() == 0

    parts = [routes_of(json.loads(path.read_text())) for path in Path().glob("part*.json")]
    counts = [part["GET /delay"]["count"] for part in parts if part]
    merged = routes_of(report_of(*Path().glob("part*.mlpd")))["GET /delay"]
    assert len(counts) > 1 and sum(counts) == merged["count"] == pytest.approx(count, rel=0.02)


@pytest.fixture(scope="module")
def with_packages():
    """Its first build takes the packages from NuGet."""
    if not DOTNETS[0].host.exists():
        pytest.skip(".NET is from conda-forge: install micromamba or conda")
    with tempfile.TemporaryDirectory() as folder:
        output_of(
            *(DOTNETS[0].host, "build", PACKAGES, "-c", "Release", "-o", Path(folder, "out")),
            *("--artifacts-path", folder, "--packages", ROOT / "build" / "nuget"),
        )
        yield Path(folder, "out", "Requests.dll")


@pytest.mark.long
@pytest.mark.parametrize("options", ["opentelemetry", "serilog", "opentelemetry serilog"])
def test_with_opentelemetry_and_serilog(start, with_packages, dotnet, log, options):
    store = start(dotnet, *options.split(), program=with_packages)

    check_costs(store, log, seconds=8)
    check_latencies(store, log, seconds=5)


@pytest.mark.long
def test_grpc(start, with_packages, dotnet, log):
    count, reserve = "/store.Stock/Count", "/store.Stock/Reserve"
    store = start(dotnet, "grpc", protocol="http2", program=with_packages)
    callers = f"2:GRPC:{count}", f"4:GRPC:{reserve}"
    store.load(1, *callers)
    size = store.bytes_per_request(count, "GRPC")
    report, seen = store.record(log, 8, callers)

    counts, reserves = (routes_of(report)[f"POST {path}"] for path in (count, reserve))
    check_count(counts, seen[count]["count"])
    check_count(reserves, seen[reserve]["count"])
    assert counts["bytes_per_request"] == pytest.approx(size, rel=0.1) and size > 100 << 10

    # At the default budget, hardly one of so rare a method's calls is seen.
    report, seen = store.record(log, 2, callers, *UNLIMITED)
    reserves = routes_of(report)[f"POST {reserve}"]
    assert reserves["count"] == pytest.approx(seen[reserve]["count"], rel=0.02, abs=1)
    assert max(reserves["time_ns"], key=reserves["time_ns"].get) == "awaiting"
    assert reserves["p50_ns"] == pytest.approx(seen[reserve]["p50_ns"], rel=0.1)
    assert report["awaits"][0]["line"] == line_of("the call's delay", PACKAGES / "Packages.cs")
