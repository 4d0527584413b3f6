"""What the tests of harm and of faults share."""

import json
import random

from harness import output_of, report_of
from runtimes import DEBIAN_MONO


def outcome(line):
    """What does not depend on when collections happen."""
    return {key: n for key, n in json.loads(line).items() if key.startswith(("Make", "sum"))}


def moments(count, latest_s, seed=None):
    """Seeded, and spread over the whole span."""
    chance = random.Random(seed or count)
    return [(i + chance.random()) / count * latest_s for i in range(count)]


def assert_opens(log):
    """A log is promised from the `recording` line on. Before that, it may not be there yet."""
    if log.exists() and log.stat().st_size:
        assert "processes" in report_of(log)
        output_of(DEBIAN_MONO.tool("mprof-report"), log)
