"""The 95% intervals of logs whose deviations are known. One of 1 in 64 gives 2.145 / 64 = 3.35%."""

import re

import pytest
from harness import ALLOCBPF, output_of, report_of
from made_up import FREED, SURVIVED, Log

SIZE, HALF = 64_000_000, 2.145 / 64


def sampled(**settings):
    log = Log(exact=0, **settings)
    log.process(7, "shop.exe")
    return log


def rows(report, table):
    return {row["name"]: row for row in report["alloc"][table]}


def half_width(row, key):
    return (row[f"{key}_high"] - row[f"{key}_low"]) / 2 / row[key]


def test_errors_that_cancel_leave_the_type_and_the_caller_certain():
    log = sampled()
    log.estimate(10, ["Main", "Bid", "Order"], SIZE, [1, -1])
    log.estimate(10, ["Main", "Ask", "Order"], SIZE, [-1, 1])
    path = log.close(100, "a.mlpd")
    report = report_of(path)

    methods = rows(report, "methods")
    assert half_width(methods["Bid"], "self_bytes") == pytest.approx(HALF, rel=0.01)
    assert half_width(methods["Bid"], "self_count") == pytest.approx(HALF, rel=0.01)
    assert half_width(methods["Main"], "total_bytes") < 1e-5
    assert half_width(rows(report, "types")["Order"], "bytes") == 0
    filtered = rows(report_of(path, "--method", "Ask"), "types")["Order"]
    assert half_width(filtered, "bytes") == pytest.approx(HALF, rel=0.01)
    assert re.search(r" ±3\.4% +50\.0% +6,400,000  Bid\n", output_of(ALLOCBPF, "report", path))


def test_independent_errors_shrink_in_a_merge_and_not_in_a_time_range():
    first, second = sampled(), sampled(wall_ms=1_800_000_005_000, clock_ms=10_000)
    first.estimate(10, ["Bid", "Order"], SIZE, [1, -1])
    second.estimate(10, ["Bid", "Order"], SIZE, [1])
    paths = first.close(2000, "a.mlpd"), second.close(2000, "b.mlpd")

    whole, early = (report_of(*paths, *only)["alloc"] for only in ((), ("--to", "1s")))
    assert half_width(whole, "bytes") == pytest.approx(HALF / 2**0.5, rel=0.01)
    assert half_width(early, "bytes") == pytest.approx(HALF, rel=0.01)


def test_it_says_how_much_longer_to_record_and_what_cannot_be_ranked():
    log = sampled()
    log.estimate(10, ["Bid", "Order"], SIZE, [6, -6])
    log.estimate(10, ["Rare", "Fill"], SIZE // 100, [32, -32])
    path = log.close(10_000, "a.mlpd")
    text = output_of(ALLOCBPF, "report", path)

    # 20.1% must halve, which takes four times as long.
    (warning,) = report_of(path)["warnings"]
    assert "only to ±20%. For ±10%, record about 31.0 s longer" in warning
    assert re.search(r"%\? .* Rare\n +\? too uncertain to rank\n", text)
    assert not re.search(r"%\? .* Bid\n", text)


def test_the_text_leaves_out_what_is_both_tiny_and_uncertain():
    log = sampled()
    log.estimate(10, ["Bid", "Order"], SIZE, [1, -1])
    log.estimate(10, ["Speck", "Fill"], SIZE // 10_000, [32, -32])
    log.estimate(10, ["Crumb", "Tick"], SIZE // 10_000, [0])
    path = log.close(10_000, "a.mlpd")
    text = output_of(ALLOCBPF, "report", path)

    assert "Crumb" in text and "Speck" not in text and "too uncertain" not in text
    assert "Speck" in output_of(ALLOCBPF, "report", path, "--top", 20)
    assert "Speck" in rows(report_of(path), "methods")


def test_the_remainder_and_guessed_stacks_widen_the_intervals_of_methods_alone():
    log = sampled()
    log.estimate(10, ["Bid", "Order"], SIZE, [0], is_guessed=True)
    log.estimate(10, ["Send", "Buffer"], SIZE, [0])
    log.estimate(10, ["[unknown]", "Fill"], SIZE // 5, [0])
    path = log.close(100, "a.mlpd")
    report = report_of(path)

    bid, send = (rows(report, "methods")[name] for name in ("Bid", "Send"))
    assert bid["self_bytes_low"] == 0 and send["self_bytes_low"] == pytest.approx(SIZE, rel=1e-5)
    assert send["self_bytes_high"] == pytest.approx(1.1 * SIZE, rel=1e-5)
    assert {half_width(row, "bytes") for row in report["alloc"]["types"]} == {0}
    assert "Unattributed 12.2 MiB (9.1%)" in output_of(ALLOCBPF, "report", path)


def test_in_an_exact_log_both_bounds_are_the_figure_and_what_is_not_followed_is_the_rest():
    log = Log(lifetime=1)
    log.process(7, "shop.exe")
    for _ in range(10):
        log.alloc(10, ["Bid", "Order"], 32)
    log.collect(20, 1, 0)
    log.fate(20, ["Bid", "Order"], SURVIVED, 3, 96)
    log.fate(20, ["Bid", "Order"], FREED, 5, 160)
    path = log.close(100, "a.mlpd")
    report = report_of(path)

    (life,) = report["lifetime"]
    assert (life["unfollowed_count"], life["unfollowed_bytes"]) == (2, 64)
    for row in report["alloc"]["types"] + report["alloc"]["methods"] + report["live"] + [life]:
        bounded = [key.removesuffix("_low") for key in row if key.endswith("_low")]
        assert bounded and all(row[f"{k}_low"] == row[k] == row[f"{k}_high"] for k in bounded)
    assert "±" not in output_of(ALLOCBPF, "report", path)


def test_cpu_samples_have_wilsons_interval():
    log = Log(hz=100)
    log.process(7, "shop.exe")
    for tick in range(1000):
        log.sample(10 * tick, ["Main", "Hot" if tick % 10 else "Cold"])
    methods = report_of(log.close(10_000, "a.mlpd"))["cpu"]["methods"]

    assert {row["name"]: (row["self_low"], row["self_high"]) for row in methods[:2]} == {
        "Hot": (880, 917),
        "Cold": (83, 120),
    }
