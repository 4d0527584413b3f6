"""Figures against the workload's own arithmetic, and the runtime's own counters."""

import json
import signal
import time

import pytest
from harness import (
    Recording,
    Workload,
    errors_of,
    gc_counts,
    made_by,
    record_load,
    report_of,
    share_of,
    stacks_of,
    worst,
)

ROUNDS_FOR_2_GB = 1750  # on each of two threads


def assert_whole(log, errors):
    """A total that is fitted to the runtime's counter says little, unless its bytes have stacks."""
    assert abs(errors["total"]) < 0.01
    assert share_of(stacks_of(log), lambda frames: "Known.Worker.Make" in str(frames)) > 0.99


def test_the_arithmetic_agrees_with_the_runtime(runtime, load):
    answer = json.loads(load.ask("cycle 50r"))

    made = made_by(runtime.array_bytes)
    computed = sum(answer[method] * size for method, (_, size) in made.items())
    assert computed == pytest.approx(answer["bytes"], rel=0.002)


def test_a_fixed_cycle_after_2_gb_always_armed(load, log):
    """Under the sanitizers, the recorder needs a larger ring for so many samples."""
    options = "--overhead", 100, "--ring-size", "128M"
    report, answer = record_load(log, load, f"cycle {ROUNDS_FOR_2_GB}r", *options)

    errors = errors_of(report, answer)
    assert answer["bytes"] > 2e9
    assert len(errors) == 1 + 5 * 3, "each of the five types has a share of 5% or more"
    assert worst(errors) < 0.1, errors
    assert_whole(log, errors)


def test_always_armed_it_samples_each_buffer(runtime, load, log):
    """The total is fitted to the runtime's counter, but the number of samples is not. All fit into
    the ring, so none is thinned out. A search for a site in lock step adds some."""
    report, answer = record_load(
        log, load, "plain 400r 1000", "--overhead", 100, "--ring-size", "128M"
    )

    buffers = answer["bytes"] / runtime.buffer_bytes
    assert 1000 < 0.95 * buffers < report["alloc"]["samples"] < 1.1 * buffers


@pytest.mark.parametrize("spin", [0, pytest.param(1000, marks=pytest.mark.long)])
@pytest.mark.long_on("Mono")
def test_a_fixed_cycle_after_10_s_on_the_default_budget(load, log, spin):
    report, answer = record_load(log, load, f"cycle 10 {spin}")

    errors = errors_of(report, answer)
    assert worst(errors) < 0.1, errors
    assert_whole(log, errors)
    assert report["alloc"]["samples"] < answer["bytes"] / 8192 / 2, "it must not have stayed armed"
    assert (report["complete"], report["lost"], report["warnings"]) == (True, 0, [])


@pytest.mark.parametrize(
    "order",
    [
        "unequal 4 100",  # a fast thread beside a slow one
        "churn 3",  # threads that live for a millisecond
        "bursts 3",  # many threads, mostly asleep
        "large 2",
    ],
)
@pytest.mark.long
def test_other_shapes_of_work(one_of_each, programs, log, order):
    with Workload(*one_of_each.command(programs, "Load")) as load:
        report, answer = record_load(log, load, order)

    errors = errors_of(report, answer)
    assert worst(errors) < 0.1, errors


@pytest.mark.long
def test_phases_of_very_different_rates(load, log):
    """Not as close as a steady mix: docs/performance.md has the usual error."""
    report, answer = record_load(log, load, "phases 30 300")

    errors = errors_of(report, answer)
    assert worst(errors) < 0.25, errors


@pytest.mark.long_on("Mono")
def test_short_bursts_after_a_rest(any_load, log):
    for _ in range(5):
        report, answer = record_load(log, any_load, "plain 1000r")

        errors = errors_of(report, answer)
        assert max(abs(errors[name]) for name in ("Known.Small", "Known.Medium")) < 0.1, errors


def test_a_type_in_lock_step_with_the_buffers_still_gets_its_site(load, log):
    """On one thread, Medium is the object that does not fit, every single time."""
    report, answer = record_load(log, load, "plain 1 3000")

    errors = errors_of(report, answer)
    assert worst(errors) < 0.02, errors


def test_sites_of_one_type_in_lock_step_are_told_apart_by_size(runtime, load, log):
    report, answer = record_load(log, load, "lengths 1 3000")

    found = {row["name"]: row["self_bytes"] for row in report["alloc"]["methods"]}
    short, long = 40 + runtime.array_bytes, 184 + runtime.array_bytes
    for method, size in ("ShortArray", short), ("LongArray", long):
        truth = answer["bytes"] * size / (short + long)
        assert found[f"Known.Worker.{method}"] == pytest.approx(truth, rel=0.03)


def test_large_objects_are_exact_while_they_are_rare(runtime, load, log):
    report, answer = record_load(log, load, "large 30r 3000000")

    table = next(row for row in report["alloc"]["types"] if row["name"] == "System.Int64[]")
    assert (table["count"], table["bytes"]) == (30, 30 * (runtime.array_bytes + 100000))


@pytest.mark.every_runtime
def test_collections_equal_the_runtimes_count(load, log):
    with Recording(log, "-p", load.pid) as recording:
        natural = json.loads(load.ask("plain 20000r"))
        forced = json.loads(load.ask("collect 7r"))
        recording.stop()

    report = report_of(log)
    counts = gc_counts(report)
    assert natural["gc0"] > 5 and forced[max(counts)] == 7
    assert counts == {name: natural[name] + forced[name] for name in counts}
    for row, following in zip(report["gc"], report["gc"][1:]):
        assert 0 < row["pause_ns"] <= following["start_ns"] - row["start_ns"]
    assert report["gc"][-1]["start_ns"] < report["duration_ns"]


def test_an_idle_process_allocates_nothing(load, log):
    load.ask("plain 1r")
    time.sleep(0.5)  # for it to be waiting for the next order, with nothing left to compile
    with Recording(log, "-p", load.pid, "-d", "300ms") as recording:
        assert recording.finish().returncode == 0

    assert report_of(log)["alloc"]["bytes"] == 0


def test_a_full_ring_loses_stacks_but_not_bytes(any_load, log):
    with Recording(log, "-p", any_load.pid, "--overhead", 100) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        answer = json.loads(any_load.ask("large 5000r"))
        recording.process.send_signal(signal.SIGCONT)
        warnings = recording.stop().stderr

    report = report_of(log)
    assert report["lost"] > 1000 and "were lost" in warnings
    assert errors_of(report, answer)["System.Int64[]"] == 0
    assert stacks_of(log)["[unknown]", "System.Int64[]"] > 0
