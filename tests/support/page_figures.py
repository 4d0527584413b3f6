"""Holds each figure on the page against that of `report -f json` with the same filters."""

from __future__ import annotations

import functools
import re
import shlex
from pathlib import Path
from typing import Any

from harness import report_of, stacks_of
from page import Page

Row = dict[str, Any]

TABLES = """
const keyed = (row) => [...row.querySelectorAll('[data-key]')];
const cellsOf = (row) => Object.fromEntries(keyed(row).flatMap((cell) => {
    const {key, value} = cell.dataset, error = cell.querySelector('.error')?.textContent;
    const own = [key, value === undefined ? cell.textContent : Number(value)];
    return error ? [own, [`${key} error`, error]] : [own];
}));
return [...document.querySelectorAll('section[data-path]')].map((section) => ({
    name: section.id, path: section.dataset.path,
    rows: [...section.querySelectorAll('tbody tr:not(.excerpt)')].map(cellsOf),
    total: [...section.querySelectorAll('tfoot tr')].map(cellsOf)[0] ?? {},
}))"""
# Beside texts, these tell rows apart.
IDS = {"pid", "tid", "waker_tid", "cpu", "start_ns", "time_ns", "generation"}
# Which lock a name is of, and which route has most of a line, is settled for the whole recording.
DESCRIPTIONS = {"stack", "path", "pauses_ns", "window_ids", "time", "partial"}
OF_THE_WHOLE = {"contention": {"method", "file"}, "blocking": {"route"}, "parked": {"route"}}
# In a selection their errors come from the number of samples alone.
ROUGH_ERRORS = {"lifetime", "live"}
# Each of these says on the page what it does not obey, or has only the recording's slowest.
LEFT_OUT = {
    "--from": {"slowest", "starvation", "retainer_growth", "history", "freed"},
    "--process": {"history"},
    "--thread": {"history", "freed", "starvation"},
    "--route": {"history", "freed", "starvation"},
}
LEFT_OUT["--to"] = LEFT_OUT["--from"]


def identity_of(table: str, row: Row) -> Row:
    left_out = DESCRIPTIONS | OF_THE_WHOLE.get(table, set())
    return {
        key: value.removesuffix(" [inlined?]") if isinstance(value, str) else value
        for key, value in row.items()
        if (key in IDS or isinstance(value, str)) and key not in left_out and " " not in key
    }


def place_of(row: Row) -> str:
    return f"{re.split(r'[/]', row['file'])[-1]}:{row['line']}" if row.get("line") else ""


def has_figures(shown: Row, true: Row, with_errors: bool) -> bool:
    for key, value in shown.items():
        if key.endswith(" error") or isinstance(value, str):
            continue
        if abs(value - true[key]) > slack_of(key, true[key]):
            return False
        low, high = true.get(f"{key}_low", value), true.get(f"{key}_high", value)
        error = 100 * max(value - low, high - value) / value if value else 0
        percent = float(re.sub(r"[^\d.]", "", shown.get(f"{key} error", "0")))
        # The report's bounds are whole numbers, and the page keeps fewer digits of each error.
        slack = 0.2 * error + 1 + 100 / max(value, 1)
        if with_errors and abs(percent - min(error, 999)) > slack:
            return False
    return True


def slack_of(key: str, true: int) -> float:
    """Shares of a time are rounded, and so are those of what was allocated before routing."""
    if "ns" in key.split("_"):
        return 1000 + true / 1e6
    return 1 if key.endswith("_per_request") or key == "alloc_bytes" else 0


def check_table(table: Row, rows: list[Row]) -> int:
    """Returns how many rows were compared. The others are spelled differently in JSON."""
    compared = 0
    rows = [{**row, "file": place_of(row)} for row in rows]
    for key, total in table["total"].items():
        if key.endswith(" error"):
            continue
        true = sum(row[key] for row in rows)
        assert abs(total - true) <= slack_of(key, true) * len(rows), (
            table["name"],
            key,
            total,
            true,
        )
    for shown in table["rows"]:
        identity = identity_of(table["name"], shown)
        alike = [row for row in rows if all(row[key] == own for key, own in identity.items())]
        assert not alike or any(
            has_figures(shown, row, table["name"] not in ROUGH_ERRORS) for row in alike
        ), (
            table["name"],
            shown,
            [
                {key: row.get(key) for key in (*shown, *(f"{key}_high" for key in shown))}
                for row in alike[:3]
            ],
        )
        compared += bool(alike)
    assert bool(table["rows"]) == bool(rows), (table["name"], table["rows"][:3], rows[:3])
    return compared


def check_figures(page: Page, log: Path, **selection: Any) -> int:
    """Of every view in that selection. Returns how many rows were compared."""
    page.go(**selection)
    options = shlex.split(page.text("#select-options"))
    report, compared = report_of(log, *options), 0
    left_out = {name for option in options for name in LEFT_OUT.get(option, ())}
    assert len(options) == 2 * len(selection)
    for view in page.texts("nav a"):
        for table in page.go(view=view, **selection).browser.execute_script(TABLES):
            if table["path"] and table["name"] not in left_out:
                rows = functools.reduce(
                    lambda part, key: part.get(key, []), table["path"].split("."), report
                )
                compared += check_table(table, rows)
    for metric in page.go(view="Stacks").browser.execute_script(
        "return [...document.querySelectorAll('#flame-metric option')].map(({value}) => value)"
    ):
        if metric != "retained":
            page.go(view="Stacks", metric=metric, **selection)
            shown = float(page.find("#call-tree [data-value]").get_attribute("data-value"))
            true = sum(stacks_of(log, "--metric", metric, *options).values())
            assert abs(shown - true) <= true / 1e6, (metric, shown, true)
    return compared
