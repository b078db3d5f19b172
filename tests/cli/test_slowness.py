"""`steps`, `runs slow` and `runs diff`."""

import re
import time

from tests.support.callers import SCRIPT
from tests.support.entries import T0, node, run
from tests.support.servers import wait_for
from tests.support.timed_runs import in_series, slowdown, usual_runs


def test_steps_dates_a_slowdown_and_errors_name_their_releases(api, cli):
    api.store(*slowdown(int(time.time() * 1000)))
    fetch, store = (row.split("\t") for row in cli("steps", SCRIPT).splitlines())
    assert (fetch[:3], fetch[6], store[5:]) == (["fetch:*", "400", "0"], "release v2", ["", ""])
    shown = cli.on_terminal("steps", SCRIPT)
    assert "not necessarily the cause: release v2" in shown
    assert re.search(r"slower since about \S+ \d\d:\d\d\s", shown)
    wait_for(lambda: api.get("/v1/problems")["items"])
    assert re.search(r"since about \S+ \d\d:\d\d[^:]", cli.on_terminal("status"))
    api.store(run("f", "failed", int(time.time() * 1000), error="boom", labels={"release": "v2"}))
    assert cli("errors").endswith("\tv2 (1)\t\n")


def test_slow_and_diff(api, cli):
    api.store(*in_series("r", ("load", 700), ("\x1b[2Jfetch", 9000), params={"n": 2}))
    assert "No other successful run" in cli.fails("runs", "diff", "r")
    api.store(*usual_runs(("load", 700), ("\x1b[2Jfetch", 400), params={"n": 1}))
    said, *rows = cli("runs", "slow", "r").splitlines()
    assert said == (
        "9.7 s, usually 1.1 s. The extra 8.6 s comes from a slower step: "
        "`\\x1b[2Jfetch` took 9.0 s, usually 400 ms."
    )
    assert rows[0].split("\t")[1:] == ["1", "9.0s", "404ms", "r 2"]
    assert cli("runs", "diff", "r").splitlines()[2:] == [
        "This run: 9.7 s. The other: 1.1 s. The extra 8.6 s comes from a slower step: "
        "`\\x1b[2Jfetch` took 9.0 s, against 400 ms.",
        "",
        "params.n\t\t2\t1",
        "\\x1b[2Jfetch\ttime\tdone, 9.0s\tdone, 400ms",
    ]
    assert "They have the same" in cli("runs", "diff", "u1", "u2")


def test_diff_labels_a_parallel_sum_and_has_a_row_for_time_outside_any_step(api, cli):
    api.store(*in_series("o", ("a", 100)), run("r", endedAt=T0 + 5100))
    api.store(*(node("r", seq, node="a", endedAt=T0 + 100) for seq in range(1, 6)))
    assert cli("runs", "diff", "r").splitlines()[4:] == [
        "a\ttime\t5 done, 500ms summed over parallel calls, longest 100ms\tdone, 100ms",
        "(outside any step)\ttime\t5.0s\t0ms",
    ]
