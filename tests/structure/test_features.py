"""A feature lives in its own folders, and is elsewhere only a row in a few tables."""

import itertools

import pytest
from source_tree import lines_matching, listed, product_files

MAX_TABLES = 5  # modes, event kinds, the log's codecs, sources and analyses
MAX_LINES_IN_ROW = 3

# Each mode's identifiers and option, but not the plain word.
NAMES = {
    "exceptions": r"--exceptions|\"exceptions[\"/]|\bexceptions_\w|\bROW\((EXCEPTIONS|THROW)\b"
    r"|\b(MODE|METRIC|EVENT|PROBE|RECORD)_(EXCEPTIONS?|THROWS?)\b|\b(event_throw|throw_event)\b",
    "contention": r"--contention|\"contention[\"/]|\bcontention_\w|\bROW\((CONTENTION|WAIT)\b"
    r"|\b(MODE|METRIC|EVENT|PROBE|RECORD)_(CONTENTION|WAITS?|WAIT_BEGIN|WAIT_END|MONITOR)\b"
    r"|\b(event_wait|wait_event)\b",
}


@pytest.mark.parametrize("mode", NAMES)
def test_a_mode_is_named_by_one_row_in_each_of_a_few_tables(mode):
    own = [path for path in product_files() if mode in path.with_suffix("").parts]
    lines = lines_matching(NAMES[mode], sorted(set(product_files()) - set(own)))

    assert lines_matching(NAMES[mode], own) and lines
    assert len({path for path, _, _ in lines}) <= MAX_TABLES, listed(lines)
    # A row may need a declaration beside it: of what it points at, or of an event's fields.
    rows = [line for line in lines if not line[2].startswith(("#include", "extern", "struct"))]
    for _, group in itertools.groupby(rows, key=lambda line: line[0]):
        row = list(group)
        assert row[-1][1] - row[0][1] < MAX_LINES_IN_ROW, listed(row)
