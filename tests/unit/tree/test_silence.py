"""Runs that are not heard from, and the node in which they are stuck."""

from tests.support.entries import T0, node, run, sub
from tests.support.trees import Log

MINUTE = 60_000


def test_why_names_the_stuck_node_while_others_come_and_go():
    log, now = Log(run("r", "running"), node("r", 1, "running", node="wrapper")), T0 + 2000
    log.store(node("r", 2, "running", T0 + 1000, node="stuck"))
    for seq in (3, 4, 5):
        now += 10 * MINUTE
        log.store(node("r", seq, "running", now), heard_at=now)
        assert log.facts("r", silent_before=now - 15 * MINUTE).outcome == "running"
        assert log.why(now=now) == ([("r", 2)], None, None)
        log.store(node("r", seq, started=now), heard_at=now)
    log.store(node("r", 6, "running", now), heard_at=now)
    assert log.facts("r", silent_before=now + MINUTE).outcome == "silent"
    assert log.why(now=now + 16 * MINUTE) == ([("r", 2)], None, None)


def test_news_of_a_descendant_keeps_its_ancestors_alive_but_not_its_siblings():
    log = Log(run("r", "running"), sub("r", 1, "a", "running"), sub("r", 2, "b", "running"))
    log.store(run("a", "running"), run("b", "running"), run("aa", "running", parentExecutionId="a"))
    log.store(node("aa", 1), heard_at=T0 + 16 * MINUTE)
    facts = log.facts("r", silent_before=T0 + MINUTE)
    assert (facts.silent, facts.verdict) == ({"b": T0}, "in_flight")
