"""Filters on real recordings of Filters.cs."""

from pathlib import Path

import pytest
from harness import ALLOCBPF, counts_of, output_of, report_of, run
from runtimes import case


@pytest.mark.long_on("Mono")
def test_a_limit_tells_clean_code_from_a_typing_mistake(runtime, programs, log):
    command = case(runtime, programs, "Filters")
    output_of(ALLOCBPF, "--exact", "--every", "500ms", "-o", log, "--", *command)
    pieces = sorted(Path().glob("*-*.mlpd"))

    def judge(logs, *filters):
        return run(ALLOCBPF, "report", *logs, "--fail-on-alloc", *filters)

    assert judge(pieces, "--method", "app.сОЗДАТЬ").returncode == 3
    assert judge(pieces, "--type", "ЗАКАЗ").returncode == 3
    for logs in pieces, pieces[-1:]:
        clean = judge(logs, "--method", "App.Clean", "--type", "Заказ")
        assert (clean.returncode, clean.stderr) == (0, "")
        for option in "--method", "--type":
            result = judge(logs, option, "Tpyo")
            assert result.returncode == 1 and "matches nothing that ran" in result.stderr
    report = report_of(*pieces, "--thread", "Order-Matching-Worker")
    assert counts_of(report)["Заказ"] == 834 and "first 15 bytes" in report["warnings"][0]


def test_calls_are_matched_in_any_case(runtime, programs, log):
    command = case(runtime, programs, "Filters")
    output_of(ALLOCBPF, "--calls", "app.сОЗДАТЬ", "-o", log, "--", "env", "LC_ALL=C", *command)

    assert [(row["name"], row["count"]) for row in report_of(log)["calls"]] == [
        ("App.Создать", 834)
    ]
