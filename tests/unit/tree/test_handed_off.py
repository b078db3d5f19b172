"""A node that only hands work to another process, and closes."""

import pytest

from tests.support.entries import T0, run, sub
from tests.support.trees import Log, marked


@pytest.mark.parametrize(
    ("node_took", "child_began", "is_handed_off"),
    [(1, 50, True), (1, -5000, True), (600, 50, False), (600, -5000, False), (499, -1, False)],
)
def test_a_node_shorter_than_its_child_did_not_wait_whatever_the_clocks_say(
    node_took, child_began, is_handed_off
):
    child = run("c", "failed", T0 + child_began, error="boom")
    facts = Log(run("r"), sub("r", 1, "c", endedAt=T0 + node_took), child).facts("r")
    assert bool(marked(facts, "handedOff")) is is_handed_off
    assert ("handled" in facts.of_run("c")) is not is_handed_off
