"""The unit, the chart, the alert rules and the dashboard."""

import json
import re
import shlex
from pathlib import Path

import pytest
from harness import ALLOCBPF, DOWNLOADS, NOBODY, OPTIMISED, ROOT, output_of, run, wait_until
from host import Agent, Host
from runtimes import DEBIAN_MONO

PACKAGING = ROOT / "packaging"
CHART = PACKAGING / "helm" / "allocbpf"
HELM = DOWNLOADS / "helm" / "bin" / "helm"


def test_the_deb_has_a_valid_unit_that_is_off():
    (deb,) = OPTIMISED.parent.glob("allocbpf_*.deb")
    output_of("dpkg-deb", "--raw-extract", deb, "root")
    unit = Path("root/usr/lib/systemd/system/allocbpf.service")
    script = 'mount --bind root/usr/bin /usr/local/bin && systemd-analyze verify --man=no "$0"'
    result = run("unshare", "--mount", "sh", "-c", script, unit)

    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    assert Path("root/DEBIAN/conffiles").read_text() == "/etc/default/allocbpf\n"
    assert "OPTIONS=--all" in Path("root/etc/default/allocbpf").read_text()
    assert (
        not list(Path("root").rglob("*.wants"))
        and Path("root/usr/lib/allocbpf/allocbpf-serve").exists()
    )


def test_the_units_options_and_capabilities_are_enough(newest_dotnet, programs):
    unit = (PACKAGING / "systemd" / "allocbpf.service").read_text()
    allowed = re.findall(r"CAP_(\w+)", re.search("CapabilityBoundingSet=.*", unit)[0])
    bounds = ",".join(["-all", *(f"+{name.lower()}" for name in allowed)])
    options = (PACKAGING / "systemd" / "allocbpf.default").read_text().split("\nOPTIONS=")[1]
    as_nobody = "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
    with Host() as host:
        steady = DEBIAN_MONO.command(programs, "Steady")
        host.workload(*as_nobody, "env", "-C", "/", *steady, "rate", 20, 100)
        by = [*host.prefix, "setpriv", f"--bounding-set={bounds}", "--no-new-privs", ALLOCBPF]
        agent = host.adopt(Agent(*shlex.split(options), "--listen", 0, by=by))
        wait_until(lambda: agent.metric("allocated_bytes_total"), "its figures", 0.2)
        result = agent.stop()

    assert (result.returncode, result.stderr) == (0, "") and "Steady.cs:" in result.stdout


@pytest.mark.skipif(not HELM.exists(), reason="helm is from conda-forge")
def test_the_chart_gives_options_that_allocbpf_takes():
    def arguments(*settings):
        manifest = output_of(HELM, "template", CHART, *(f"--set={each}" for each in settings))
        assert "privileged" not in manifest and "kind: DaemonSet" in manifest
        words = [json.loads(word) for word in re.findall(r'^ +- (".*")$', manifest, re.M)]
        # The last check of the options is the one that this fails.
        assert "--all names the target" in run(ALLOCBPF, *words, "-p", 1).stderr
        return " ".join(words)

    assert "0 chart(s) failed" in output_of(HELM, "lint", "--strict", CHART)
    assert "--listen" not in arguments()
    assert "--no-token" in arguments("listen.enabled=true", "listen.withoutToken=true")
    full = arguments("listen.enabled=true", "tokenSecret=s", "pushUrl=https://a", "labels.zone=7")
    assert "--token-file" in full and "--label=zone=7" in full and "--no-token" not in full
    assert "needs tokenSecret" in run(HELM, "template", CHART, "--set=listen.enabled=true").stderr


def test_the_rules_and_the_dashboard_ask_for_metrics_that_exist(native):
    rules = PACKAGING / "monitoring" / "alerts.yml"
    panels = json.loads((PACKAGING / "monitoring" / "dashboard.json").read_text())["panels"]
    queries = [panel["targets"][0]["expr"].replace("$__rate_interval", "1m") for panel in panels]
    records = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
    Path("panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": records}]}))
    with Agent("-p", native.pid, "--stat", "--listen", 0) as agent:
        served = set(re.findall(r"# TYPE (\w+)", agent.text("/metrics")))

    assert output_of("promtool", "check", "rules", rules, "panels.yml").count("SUCCESS") == 2
    asked = set(re.findall(r"allocbpf_\w+", rules.read_text() + " ".join(queries)))
    assert len(asked) > 10 and asked <= served
