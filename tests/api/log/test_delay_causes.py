"""`slow` and `diff` name the same cause of a delay."""

import pytest

from bench.delays import CAUSES, trial
from tests.support.callers import run_path
from tests.support.entries import T0, node, run
from tests.support.timed_runs import in_series


def timeline(run_id, started, spans, ended=None):
    """Each span is (name, start, end) and perhaps its own fields."""
    yield run(run_id, started=started, endedAt=started + (ended or max(s[2] for s in spans)))
    for seq, (name, start, end, *own) in enumerate(spans, 1):
        fields = own[0] if own else {}
        yield node(run_id, seq, started=started + start, node=name, endedAt=started + end, **fields)


def store(api, usual, slow, ended=None):
    api.store(*(e for n in range(1, 7) for e in timeline(f"u{n}", T0 - n * 60_000, usual)))
    api.store(*timeline("r", T0, slow, ended))


def both(api):
    return api.get(run_path("r", "/time"), rows="true"), api.get(run_path("r", "/diff"))


def fetches(slow_ms=200):
    return [(f"fetch:{n}", n, n + (slow_ms if n == 17 else 200)) for n in range(30)]


def test_a_straggler_is_named_and_slivers_are_not_highlighted(api):
    store(api, fetches(), fetches(2200))
    slow, diff = both(api)
    for answer in slow, diff:
        assert "straggler among 30 calls: `fetch:17` took 2.2 s" in answer["summary"]
        assert answer["cause"]["example"] == {"executionId": "r", "seq": 18, "node": "fetch:17"}
    [step] = diff["steps"]
    assert (step["change"], step["run"]["parallel"], step["run"]["ms"]) == ("time", True, 8000)
    assert slow["rows"] == [{"executionId": "r", "seq": 18, "ms": 2200}]
    back = api.get(run_path("u1", "/diff"), **{"with": "r"})
    assert (back["slower"], back["cause"]) == ("r", diff["cause"])


def test_a_straggler_among_child_runs(api):
    for run_id, started, ms in ("u", T0 - 60_000, 200), ("r", T0, 2200):
        spans = [(*s, {"childExecutionId": f"{run_id}-{s[1]}"}) for s in fetches(ms)]
        api.store(*timeline(run_id, started, spans))
        for _, start, end, link in spans:
            steps = ("get", (end - start) / 2), ("parse", (end - start) / 2)
            child = link["childExecutionId"]
            api.store(*in_series(child, *steps, started=started + start, workflow="child.js"))
    slow, diff = both(api)
    assert "`fetch:17` took 2.2 s" in diff["summary"]
    rows = [(row["executionId"], row["seq"]) for row in slow["rows"]]
    assert rows == [("r", 18), ("r-17", 1), ("r-17", 2)]


def test_steps_that_stopped_overlapping_also_after_the_usual_runs_have_gone(api, monkeypatch):
    names = [f"load-{letter}x" for letter in "ghjkmnpqrs"]
    usual = [("plan", 0, 15), *((name, 15, 215) for name in names)]
    in_turn = [(name, 15 + n * 200, 215 + n * 200) for n, name in enumerate(names)]
    store(api, usual, [usual[0], *in_turn])
    for answer in both(api):
        assert answer["cause"]["kind"] == "less_overlap"
        assert "6 more ran one after another" in answer["summary"]
    monkeypatch.setattr("projections.slowness.run_time.most_usual_run", lambda *_: None)
    slow, _ = both(api)
    assert (slow["cause"]["kind"], slow["comparedWith"]) == ("less_overlap", None)
    assert "cannot know which steps usually overlap" in slow["summary"]


def test_nothing_is_blamed_for_a_delay_that_is_spread(api):
    usual, slow = ([(s, n * ms, (n + 1) * ms) for n, s in enumerate("xyz")] for ms in (100, 400))
    store(api, usual, slow)
    for answer in both(api):
        assert answer["cause"] is None
        assert "Nothing explains most of the extra" in answer["summary"]
        assert "`" not in answer["summary"]


def test_time_outside_any_step_has_a_row(api):
    store(api, [("a", 0, 100)], [("a", 0, 100)], ended=5100)
    slow, diff = both(api)
    assert slow["summary"].endswith("The extra 5.0 s is outside any step.")
    assert (diff["outsideSteps"], diff["steps"]) == ({"run": 5000, "other": 0}, [])


def test_slow_says_what_it_cannot_know_without_an_ordinary_run(api):
    for n in range(6):  # They count, as pruned runs do, but are not compared with.
        api.store(*in_series(f"u{n}", ("a", 1000), started=T0 - 60_000, status="failed"))
    api.store(*in_series("r", ("a", 1000), (None, 900)))
    slow, _ = both(api)
    assert (slow["slow"], slow["cause"], slow["comparedWith"]) == (True, None, None)
    assert "cannot know" in slow["summary"]


def test_an_inner_node_that_ends_just_after_its_outer_one_gets_its_time(api):
    spans = [("fetch", 0, 10_000), ("query", 100, 10_001, {"parentSeq": 1})]
    api.store(*timeline("r", T0, spans, ended=10_000))
    assert "9.9 s of that is `query`" in both(api)[0]["summary"]


@pytest.mark.parametrize("planted", CAUSES)
def test_a_generated_tree_through_both_routes(api, planted):
    case = trial(planted, width=3, depth=1, seed=1, start=T0)
    for each in (r for simulation in (*case.usual, case.slow) for r in simulation.runs.values()):
        head = each.head
        entries = [
            run(head.id, "done", head.started_at, endedAt=head.ended_at, workflow=head.workflow)
        ]
        for n in each.nodes:
            links = {"parentSeq": n.parent_seq, "childExecutionId": n.child_id}
            fields = {"node": n.name, "endedAt": n.ended_at} | {k: v for k, v in links.items() if v}
            entries.append(node(head.id, n.seq, started=n.started_at, **fields))
        api.store(*entries)
    for cause in (answer["cause"] for answer in both(api)):
        nodes = [step["node"] for step in cause["steps"]] if cause else []
        assert case.verdict(cause and cause["kind"], nodes) == "right"
