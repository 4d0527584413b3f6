"""Rethrows, on made-up logs."""

import json

from harness import ALLOCBPF, output_of, report_of, stacks_of
from made_up import Log

PAY, SHIP = "Shop.Cart+<Pay>d__1.MoveNext", "Shop.Cart+<Ship>d__2.MoveNext"
DISPATCH = "System.Runtime.ExceptionServices.ExceptionDispatchInfo.Throw"


def test_rethrows_are_apart_in_the_summary_the_metrics_and_a_diff():
    def throws(path, rethrown):
        log = Log(exact=0, noalloc=1, exceptions=1)
        log.process(7, "Shop.dll")
        log.throw(1, [PAY, "Shop.Refuse", "Oops"])
        for _ in range(rethrown):
            log.throw(1, [SHIP, DISPATCH, "Oops"])
        return log.close(1000, path)

    old, new = throws("old.mlpd", 2), throws("new.mlpd", 5)

    for view in (), ("--just-my-code",):
        assert report_of(new, *view)["exceptions"] == [{"type": "Oops", "count": 1, "rethrown": 5}]
    assert "1 thrown, 1.0/s; 5 rethrows\n" in output_of(ALLOCBPF, "report", new)
    assert stacks_of(new) == {(PAY, "Shop.Refuse", "Oops"): 1}
    assert stacks_of(new, "--metric", "rethrows") == {(SHIP, DISPATCH, "Oops"): 5}
    diff = json.loads(output_of(ALLOCBPF, "diff", old, new, "-f", "json"))
    assert (diff["throws"]["delta_count"], diff["rethrows"]["delta_count"]) == (0, 3)
