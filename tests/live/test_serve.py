"""--listen and --push."""

import base64
import json
import os
import socket
import time
from pathlib import Path

import pytest
from consumers import pprof, pprof_stacks
from harness import (
    ALLOCBPF,
    NOBODY,
    Workload,
    assert_refused,
    output_of,
    report_of,
    run,
    status_of,
    wait_until,
)
from host import Agent, Host, children_of
from pyroscope import STALL, Pyroscope, sample_types
from runtimes import DEBIAN_MONO


@pytest.fixture
def steady(programs):
    with Workload(*DEBIAN_MONO.command(programs, "Steady"), "rate", 20, 100) as workload:
        yield workload


def total_of(profile, kind, frame):
    stacks = pprof_stacks(
        profile, f"-sample_index={kind}", f"-unit={'ns' if kind == 'cpu' else 'B'}"
    )
    return sum(value for frames, value in stacks.items() if frame in frames)


@pytest.mark.long_on("Mono")
def test_go_reads_each_path(one_of_each, programs, browser):
    modes = "--lifetime", "--stat", "--contention"
    with Workload(*one_of_each.command(programs, "Steady"), "idle", 0, 0) as steady, Agent(
        "-p", steady.pid, *modes, "--overhead", 100, "--listen", 0, "--every", "1h"
    ) as agent:
        paths = f"{agent.url}/debug/pprof"
        steady.ask("leak 40 1")
        steady.ask("collect")
        steady.tell("rate 50 100")
        change = total_of(
            f"{paths}/allocs?seconds=2&pid={steady.pid}", "alloc_space", "Steady.Parcel"
        )

        assert change == pytest.approx(100e6, rel=0.1)
        assert total_of(f"{paths}/allocs", "alloc_space", "Steady.Parcel") > change
        assert "Type: inuse_space" in pprof(f"{paths}/heap", "-top")
        for _ in range(2):
            live = total_of(f"{paths}/heap?pid={steady.pid}", "inuse_space", "Steady.Program.Hoard")
            assert live == pytest.approx(40e6, rel=0.1)
        assert "Type: cpu" in pprof(f"{paths}/profile?seconds=1", "-top")
        assert "Type: delay" in pprof(f"{paths}/mutex", "-top")
        browser.get(agent.url)
        wait_until(lambda: "Steady.Parcel" in browser.find_element("tag name", "body").text, "it")
        assert agent.metric("gc_collections_total", pid=steady.pid) >= 1
        assert agent.stop().returncode == 0


def test_metrics_pass_promtool_whatever_a_process_is_called(programs):
    name = 'a"b\\c{d},e=f.exe'
    Path(name).write_bytes((programs / "Steady.exe").read_bytes())
    with Workload(DEBIAN_MONO.host, name, "rate", 20, 100) as steady, Pyroscope() as server, Agent(
        "-p", steady.pid, "--listen", 0, "--push", server.url, "--label", ' zone = "x",y '
    ) as agent:
        wait_until(lambda: agent.metric("allocated_bytes_total"), "the first figures")
        checked = run("promtool", "check", "metrics", input=agent.text("/metrics"))
        labels = agent.targets()[steady.pid]
        resident = agent.metric("resident_memory_bytes", pid=steady.pid)
        assert resident == pytest.approx(int(status_of(steady.pid, "VmRSS")) * 1024, rel=0.5)
        assert agent.metric("own_resident_memory_bytes") > int(status_of(agent.pid, "VmRSS")) * 1024
        refusals = [agent.get(path) for path in ("/debug/pprof/profile", "/metrics?pid=1", "/x")]
        assert agent.get("/debug/pprof/allocs?seconds=1e9")[0] == 400
        assert agent.get("/metrics", Host="rebound.example:80")[0] == 403
        agent.stop()

    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert (labels["process"], labels["zone"]) == (name, '"x",y')
    assert [status for status, _ in refusals] == [404] * 3 and b"--stat" in refusals[0][1]
    assert [(upload.service, upload.labels["zone"]) for upload in server.uploads] == [
        ("a_b_c_d__e_f", '"x"_y')
    ]


def test_a_token_guards_every_path(steady):
    Path("token").write_bytes("\ufeffs3cret \r\n".encode("utf-16-le"))
    with Agent("-p", steady.pid, "--listen", 0, "--token-file", "token") as agent:
        basic = base64.b64encode(b"anyone:s3cret").decode()
        for path in "/", "/targets", "/metrics", "/debug/pprof/allocs", "/nothing":
            assert agent.get(path)[0] == agent.get(path, Authorization="Bearer s3cre")[0] == 401
        for proof in "Bearer s3cret", f"Basic {basic}":
            assert agent.get("/metrics", Authorization=proof)[0] == 200

        taken = run(ALLOCBPF, "-p", steady.pid, "--listen", agent.url.removeprefix("http://"))
        assert_refused(taken, "Address already in use", "another port")
    Path("token").write_text("\n")
    empty = run(ALLOCBPF, "-p", steady.pid, "--listen", 0, "--token-file", "token")
    assert_refused(empty, "does not hold a token", "on one line")


def test_the_helper_has_no_privileges_and_cannot_hold_up_the_recording(programs, log):
    with Host() as host:
        steady = host.workload(*DEBIAN_MONO.command(programs, "Steady"), "idle", 0, 0)
        agent = host.agent("-p", steady.inner_pid, "--listen", 0, "--every", "100ms", "-o", log)
        (init,) = children_of(host.init.pid)
        (helper,) = [pid for pid in children_of(init) if children_of(pid)]
        (worker,) = children_of(helper)
        powers = [status_of(worker, key) for key in ("Uid", "Gid", "CapPrm", "NoNewPrivs")]
        assert powers == [str(NOBODY), str(NOBODY), "0" * 16, "1"]
        assert "curl" not in Path(f"/proc/{agent.pid}/maps").read_text()

        address = "127.0.0.1", int(agent.url.rsplit(":", 1)[1])
        with socket.create_connection(address) as slow:
            slow.send(b"GET /metrics HTTP/1.1\r\nHo")
            assert agent.get("/targets")[0] == 200
        os.kill(worker, 19)
        steady.ask("rate 20 3")
        os.kill(worker, 9)
        wait_until(lambda: agent.metric("dropped_pieces_total"), "a new helper")
        result = agent.stop()

    assert result.returncode == 0 and "starts again" in result.stderr
    logs = list(Path().glob("test-*.mlpd"))
    assert len(logs) > 30 and report_of(*logs)["alloc"]["bytes"] == pytest.approx(60e6, rel=0.05)


def test_every_metric_of_each_segment_is_pushed_once_despite_errors(steady, log):
    Path("token").write_text("s3cret\n")
    options = "--alloc", "--stat", "-F", 999, "--every", "1s", "-o", log, "-o", "a.pb.gz"
    with Pyroscope(503, 429) as server, Agent(
        "-p", steady.pid, *options, "--push", server.url, "--token-file", "token"
    ) as agent:
        wait_until(lambda: len(server.uploads) >= 6, "the queue")
        result = agent.stop()

    logs = sorted(Path().glob("test-*.mlpd"))
    memory = [upload for upload in server.uploads if upload.name == "memory"]
    assert (
        result.returncode == 0 and "answered 503" in result.stderr and "s3cret" not in str(result)
    )
    assert server.attempts[2][0] - server.attempts[1][0] >= 2  # Retry-After
    assert {upload.name for upload in server.uploads} == {"memory", "process_cpu"}
    assert {(one.service, one.labels["pid"], one.authorization) for one in server.uploads} == {
        ("Steady", str(steady.pid), "Bearer s3cret")
    }
    totals = [report_of(segment)["alloc"]["bytes"] for segment in logs]
    for upload, total in zip(memory, filter(None, totals), strict=True):
        Path("pushed").write_bytes(upload.profile)
        assert sum(pprof_stacks("pushed", "-unit=B").values()) == total
        assert 0 <= time.time() - upload.period[0] < 60 and upload.period[1] > upload.period[0]

    whole = sorted(Path().glob("a-*.pb.gz"))[1]
    assert sample_types(whole.read_bytes()) == ["alloc_objects", "alloc_space", "samples", "cpu"]
    samples = sum(pprof_stacks(whole, "-sample_index=samples").values())
    assert samples == report_of(logs[1])["cpu"]["samples"] > 0


@pytest.mark.long
def test_a_stalled_server_holds_up_nothing(steady, log):
    with Pyroscope(401, STALL) as server, Agent(
        "-p", steady.pid, "--every", "200ms", "-o", log, "--push", server.url, "-f", "json"
    ) as agent:
        wait_until(lambda: len(list(Path().glob("test-*.mlpd"))) > 6, "more segments")
        result = agent.stop()

    assert result.returncode == 0 and [status for _, status in server.attempts] == [401, STALL]
    assert "Check the URL and the token" in result.stderr and "were not pushed" in result.stderr
    assert json.loads(result.stdout)["complete"]


def test_tls_is_verified(steady, programs):
    authority = programs / "certificate.pem"  # where the helper can read it
    output_of(
        *"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key".split(),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", authority),
    )
    Path("identity").write_text(Path("key").read_text() + authority.read_text())
    Path("token").write_text("s3cret")
    with Pyroscope(identity=Path("identity")) as server:
        url = server.url.replace("//", "//tenant@")
        options = "-p", steady.pid, "--every", "200ms", "--push", url, "--token-file", "token"
        with Agent(*options) as agent:
            assert "certificate" in agent.expect("allocbpf: warning: cannot push")
        assert not server.attempts
        with Agent(*options, env=dict(os.environ, SSL_CERT_FILE=str(authority))) as agent:
            wait_until(lambda: server.uploads, "an upload")

    assert server.uploads[0].authorization == "Basic " + base64.b64encode(b"tenant:s3cret").decode()
