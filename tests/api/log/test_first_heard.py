"""When rp-dag first heard of a run's latest attempt, by its own clock."""

import pytest

from tests.support.databases import on_both
from tests.support.entries import T0, node, run


@on_both
def test_a_reused_id_resets_it_and_nothing_else_does(api, clock, sql):
    def first_heard():
        [(at,)] = sql("SELECT first_heard_at FROM members WHERE run_id = 'r'")
        return pytest.approx(at, abs=1000)

    api.store(node("r", 1))
    assert first_heard() == 0
    clock.advance(1)
    api.store(run("r", "running", T0))
    opened = clock.now
    for entry in (run("r", "running", T0), node("r", 2), run("r"), run("r", "done", T0 - 1)):
        clock.advance(1)
        api.store(entry)
        assert first_heard() == opened
    api.store(run("r", "running", T0 + 1))
    assert first_heard() == clock.now
