"""A run's event: finding runs by it, reading it, and following it to a run that failed."""

import json
import random

import pytest

from domain.triggers.topics import matches
from projections.projector.lag import Lag
from projections.runs import chains
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, run, sub

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
CAUSE = {"topic": "order.placed", "id": "msg-17", "stream": "SHOP", "sequence": 4031}
HEADERS = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "Rp-Dag-Execution-Id": "publisher"}
EVENT = {"headers": HEADERS, "data": {"name": "Müller"}, "format": "json", "exact": True}


def found(api, **query):
    page = api.get("/v1/executions", count="true", limit=1000, **query)
    assert page["totalCount"] == len(page["items"])
    return sorted(item["id"] for item in page["items"])


def fired(run_id, publisher, status="done", started=T0, **fields):
    cause = {"topic": f"to.{run_id}", "executionId": publisher}
    return run(run_id, status, started, cause=cause, **fields)


def chain_of(api, run_id):
    api.get("/v1/errors")  # This read waits longer for the projector than the next two do.
    chain = api.get(run_path(run_id, "/why"))["chain"]
    assert api.get(run_path(run_id))["derived"].get("chain") == chain
    return chain


def test_a_run_is_found_by_its_events_id_trace_topic_or_body(api):
    text = {"data": "x" * 5000 + " needle", "format": "text"}
    api.store(run("a", cause=CAUSE, event=EVENT), run("b", event=text), run("publisher"))
    for words in ("msg-17", TRACE, HEADERS["traceparent"], "order.placed", "muller"):
        assert found(api, q=words) == ["a"]
    assert (found(api, q="needle"), found(api, q="publisher")) == (["b"], ["publisher"])


@on_both
def test_the_topic_filter_matches_as_a_trigger_does(api):
    rng, words = random.Random(1), ["a", "A", "ab", "1", "%", "_", "é"]
    topics = {f"r{n}": ".".join(rng.choices(words, k=rng.randint(1, 4))) for n in range(150)}
    api.store(run("none"), *(run(i, cause={"topic": topic}) for i, topic in topics.items()))
    for _ in range(60):
        segments = rng.choices([*words, *"****"], k=rng.randint(0, 3))
        pattern = ".".join([*segments, rng.choice([*words, *"**>>"])])
        wanted = sorted(i for i, topic in topics.items() if matches(pattern, topic))
        assert found(api, topic=pattern) == wanted, pattern


@on_both
def test_the_topic_filter_goes_with_others_and_follows_a_rewrite_and_an_erasure(api):
    api.store(
        run("a", "failed", cause=CAUSE, labels={"k": "v"}),
        run("b", cause=CAUSE),
        run("long", cause={"topic": "order." + "\0é" * 2000}),
    )
    assert found(api, topic="order.*") == ["a", "b", "long"]
    assert found(api, topic="order.*", status="failed", label="k=v", q="msg-17") == ["a"]
    api.store(run("b", started=T0 + 1000, cause={"topic": "order.paid"}))
    assert api.request("DELETE", "/v1/executions", topic="order.placed").json["matched"] == 1
    assert found(api, topic=">") == ["b", "long"]
    refused = api.request("GET", "/v1/executions", topic="order*")
    assert (refused.status, "wildcard inside" in json.dumps(refused.json)) == (400, True)


@pytest.mark.parametrize("odd", [{"id": 7}, {"id": "x" * 4097}, {"stream": []}, {"sequence": "1"}])
def test_a_part_of_the_cause_that_has_another_shape_is_ignored_alone(api, odd):
    api.store(run("a", cause=CAUSE | odd))
    rest = {name: value for name, value in CAUSE.items() if name not in odd}
    assert api.get(run_path("a"))["derived"]["cause"] == rest
    assert found(api, topic="order.placed") == ["a"]


@pytest.mark.parametrize("odd", ["click", [1], {"type": "click"}, {"headers": 1, "data": "click"}])
def test_an_event_of_another_shape_is_stored_and_ignored(api, odd):
    api.store(run("a", event=odd))
    stored = api.get(run_path("a"))
    assert (stored["event"], "event" in stored["derived"]) == (odd, False)
    assert (found(api, q="click"), api.get(run_path("a", "/event"))["event"]) == ([], None)


def test_only_answers_with_payloads_hold_the_event(api):
    for started in (T0, T0 + 1000):
        api.store(run("a", started=started, cause=CAUSE, event=EVENT))
    bare = [
        api.get("/v1/executions", payloads="false"),
        api.get(run_path("a", "/tree"), payloads="false"),
        api.get(run_path("a", "/why")),
        api.get(run_path("a"))["derived"],
    ]
    assert TRACE not in json.dumps(bare)
    assert TRACE in json.dumps(api.get(run_path("a", "/export"), format="otlp"))


def test_each_attempt_keeps_its_own_event(api):
    api.store(run("a", "failed", cause=CAUSE, event=EVENT))
    api.store(run("a", started=T0 + 1000, cause={"topic": "b"}, event={"data": 2, "exact": False}))
    latest = api.get(run_path("a", "/event"))
    assert (latest["event"]["data"], "masked or cut" in latest["notice"]) == (2, True)
    first = api.get(run_path("a", "/event"), earlier=1)
    assert first == {"cause": CAUSE, "event": EVENT, "notice": None}
    assert api.get(run_path("a"))["derived"]["earlierAttempts"][0]["derived"]["cause"] == CAUSE
    assert api.request("GET", run_path("a", "/event"), earlier=2).status == 404


@on_both
def test_why_follows_events_to_the_run_that_failed_until_a_replay_makes_it_good(api):
    api.store(run("a"), fired("b", "a"), sub("b", 1, "kid"), run("kid", parentExecutionId="b"))
    api.store(
        fired("c", "kid", "failed", error="boom"), fired("off", "a", "failed", cancelled=True)
    )
    chain = chain_of(api, "a")
    steps = [(step["id"], step["topic"]) for step in chain["path"]]
    assert steps == [("b", "to.b"), ("kid", None), ("c", "to.c")]
    assert (chain["runs"], chain["failed"], chain["path"][-1]["error"]) == (3, 1, "boom")
    assert chain["message"].endswith("a run that failed, 2 events on: c.")
    assert chain_of(api, "c") is None

    api.store(fired("c", "kid", "running", T0 + 1000))
    assert "Still running: 1 run." in chain_of(api, "a")["message"]
    api.store(fired("c", "kid", "done", T0 + 1000))
    chain = chain_of(api, "a")
    assert (chain["failed"], chain["running"], chain["path"]) == (0, 0, [])


def test_a_child_counts_in_a_chain_only_if_its_failure_stands_and_then_once(api):
    def child(parent):
        return run(f"{parent}-kid", "failed", parentExecutionId=parent, error="no")

    api.store(run("a"), fired("b", "a"), sub("b", 1, "b-kid", "failed", error="no"), child("b"))
    assert chain_of(api, "a")["failed"] == 0
    api.store(fired("c", "a", "failed", error="no"), sub("c", 1, "c-kid", "failed"), child("c"))
    api.store(fired("no-error", "a", "failed", T0 + 1))
    chain = chain_of(api, "a")
    assert (chain["failed"], [step["id"] for step in chain["path"]]) == (2, ["c"])


def test_a_chain_that_loops_ends(api):
    api.store(fired("a", "b"), fired("b", "a"), fired("self", "self"))
    assert [chain_of(api, "a")[name] for name in ("runs", "complete")] == [1, True]
    assert chain_of(api, "self")["complete"]


@pytest.mark.parametrize("limit", ["MAX_RUNS", "MAX_STEPS"])
def test_a_chain_that_passes_a_limit_says_so(api, monkeypatch, limit):
    monkeypatch.setattr(chains, limit, 3)
    api.store(run("r0"), *(fired(f"r{n + 1}", f"r{n}") for n in range(4)))
    assert "not checked" in chain_of(api, "r0")["message"]
    assert [chain_of(api, run_id)["complete"] for run_id in ("r0", "r1")] == [False, True]


def test_a_chain_is_not_called_complete_while_the_projector_is_behind(api, monkeypatch):
    api.store(run("a"), fired("b", "a"))
    assert chain_of(api, "a")["complete"]
    monkeypatch.setattr(Lag, "wait", lambda *_: {"behind": {"commits": 1, "ms": 600}})
    chain = chain_of(api, "a")
    assert (chain["complete"], "may be missing" in chain["message"]) == (False, True)
