"""The page of real recordings, whose figures must be the report's in any selection."""

import shlex

import pytest
from consumers import GECKODRIVER, start_firefox
from harness import ALLOCBPF, ALWAYS_ARMED, Recording, Workload, output_of, report_of, words
from page import LANES_LEFT, Page
from page_figures import check_figures
from runtimes import DEBIAN_MONO, case
from selenium.webdriver import Keys

MODES = "--alloc --gc --stat --exceptions --contention --timeline".split()
CALLERS = "1:GET:/small/1 2:GET:/delay 4:GET:/lock 1:GET:/sleep"


def record_crowds(log, programs, runtimes, threads, *options):
    """For about 3 s, with a rush in the middle and a smaller one after it."""
    orders = "(sleep 1.5; echo 20000; sleep 1; echo 2000; sleep 0.5)"
    commands = [shlex.join(words(*case(one, programs, "Crowd"), threads)) for one in runtimes]
    script = "".join(f"{orders} | {command} & " for command in commands) + "wait"
    output_of(ALLOCBPF, "-o", log, *options, "--", "sh", "-c", script)
    return report_of(log)


def dragged(page, chart):
    page.go().drag(f"#chart-{chart}", 0.35, 0.6)
    times = {key: value for key, value in page.state.items() if key != "view"}
    assert times
    return times


def assert_accessible(page, themes):
    for _ in range(themes):
        for view in page.texts("nav a"):
            assert page.go(view=view, frame=3).serious_faults() == []
        page.click("#theme")


def test_a_service(browser, newest_dotnet, programs, log):
    with Workload(*newest_dotnet.command(programs, "Requests")) as service:
        command = newest_dotnet.command(programs, "RequestsClient")
        with Workload(*command, service.greeting, "keep-alive") as client:
            with Recording(log, "-p", service.pid, "--requests", *MODES) as recording:
                client.ask(f"2 {CALLERS}")
                client.ask(f"1 {CALLERS} 2:GET:/large/1")
                recording.stop()
    page = Page(browser, log)

    assert check_figures(page, log, **dragged(page, "cpu")) > 50
    page.go(view="Requests").click("#requests a", "GET /large/{id}").choose(
        "#flame-metric", "bytes"
    )
    assert "Store.Orders.Large (async)" in page.texts("#call-tree .name")
    assert check_figures(page, log, route=page.state["route"]) > 10
    page.go(view="Locks").click("#contention a")
    assert "Store.Waits.Lock" in page.texts("#holders td")


def test_mono_and_that_it_is_accessible(browser, narrow, programs, log):
    more = "--lifetime", "--jit", "--native", *ALWAYS_ARMED
    record_crowds(log, programs, [DEBIAN_MONO], 4, *MODES, *more)
    page = Page(browser, log)

    assert any(text.startswith("Crowd.Program.Rush at ") for text in page.texts(".findings li"))
    assert check_figures(page, log, thread="visitor 1", **dragged(page, "bytes")) > 20
    assert_accessible(page, themes=1)
    assert [found for view in page.texts("nav a") for found in page.view(view).overflowing()] == []


@pytest.mark.long
def test_several_processes_and_their_snapshots(browser, newest_dotnet, programs, log):
    runtimes = [DEBIAN_MONO, newest_dotnet]
    report = record_crowds(log, programs, runtimes, 2, *MODES, "--exact", "--gc-dumps", -1)
    (pid,) = [row["pid"] for row in report["processes"] if row["runtime"].startswith(".NET")]
    shots = [row for row in report["heap"] if row["pid"] == pid]
    page = Page(browser, log)

    page.choose("#select-process", pid)
    assert check_figures(page, log, **page.state) > 50
    page.go(view="Heap", process=pid).click("#growth a", "Crowd.Ticket")
    assert page.texts("#paths tbody tr:first-child li") == [
        "static Crowd.Program.kept",
        "→ System.Collections.Generic.List<Crowd.Ticket>",
        "._items → Crowd.Ticket[]",
        "→ Crowd.Ticket",
    ]
    for shot in shots[0], shots[-1]:
        page.click("#snapshots a", f"{shot['start_ns'] / 1e9:.3f} s")
        total = page.find("#heap tfoot [data-key=bytes]").get_attribute("data-value")
        assert int(total) == shot["bytes"]
    assert page.serious_faults() == []


@pytest.mark.long
def test_500_threads(browser, newest_dotnet, programs, log):
    report = record_crowds(log, programs, [newest_dotnet], 500, *MODES)
    tid = report["contention"]["threads"][0]["tid"]
    page = Page(browser, log).view("Threads")

    page.drag("#lanes", 0.3, 0.7, LANES_LEFT)
    times = {key: page.state[key] for key in ("from", "to")}
    assert len(report["timeline"]["threads"]) > 500 and check_figures(page, log, **times) > 50
    page.go(view="Threads").type("#lanes input", str(tid))
    page.find(".lanes").send_keys(*[Keys.DOWN] * (2 + len(report["timeline"]["cores"])))
    assert page.text("#lanes-details h3").endswith(f"({tid})")
    page.click("#lanes-details a", "Select this thread")
    assert check_figures(page, log, thread=page.state["thread"]) > 5


@pytest.mark.long
def test_every_view_is_accessible_in_both_themes(browser, newest_dotnet, programs, log):
    record_crowds(log, programs, [newest_dotnet] * 2, 2, *MODES, "--lifetime", "--gc-dumps", -1)
    page = Page(browser, log)

    assert_accessible(page, themes=2)
    page.press("?")
    assert page.serious_faults() == []


@pytest.mark.skipif(not GECKODRIVER.exists(), reason="geckodriver is from conda-forge")
def test_it_works_in_firefox(programs, log):
    record_crowds(log, programs, [DEBIAN_MONO], 4, *MODES)
    with start_firefox() as firefox:
        page = Page(firefox, log)
        times = dragged(page, "cpu")

        assert check_figures(page, log, **times) > 20
        page.go(view="Allocations").click("#sites a", "Crowd.Program.Rush")
        assert page.click_flame(0.5, 1).split()[0] != "all"
        firefox.back()
        assert page.details().startswith("all ")
