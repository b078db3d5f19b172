"""Finding runs by words and labels."""

import json
from base64 import b64encode

import pytest

from projections.cursors import write_cursor
from projections.runs import node_search
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, run, sub


def found(api, **query):
    return [item["id"] for item in api.get("/v1/executions", **query)["items"]]


def found_in_nodes(api, words):
    ids, cursor = [], ""
    while cursor is not None:
        page = api.get(
            "/v1/executions", q=words, cursor=cursor, payloads="false", **{"in": "nodes"}
        )
        ids, cursor = ids + [item["id"] for item in page["items"]], page["nextCursor"]
        assert page["stoppedEarly"] == (cursor is not None)
    return ids


def raw_run(run_id, members):
    start = b'{"id":"%b","workflow":"w","status":"failed","startedAt":%d,' % (run_id.encode(), T0)
    return f"dag:log:{run_id}:exec", start + members + b"}"


def test_each_word_is_part_of_some_value(api):
    api.store(
        run(
            "order-1", params={"customer": {"name": "Müller", "city": "Straße 5"}, "n": [2**63 + 1]}
        ),
        run("order-2", "failed", error={"message": "ОШИБКА 50% a_b"}, labels={"region": "EU"}),
        raw_run("spelt", rb'"params":{"x":1.10,"path":"a\/b\"c\u0000"},"error":"Mu\u0308ller"'),
    )
    expected = {
        "MÜLLER": ["spelt", "order-1"],
        "müller strasse": ["order-1"],
        " 9223372036854775809 ": ["order-1"],
        "9223372036854775808": [],
        "ошибка eu": ["order-2"],
        "region=eu": ["order-2"],
        "%": ["order-2"],
        "_": ["order-2"],
        "ORDER- a.js": ["order-2", "order-1"],
        '1.10 a/b"c\x00': ["spelt"],
        "customer": [],
        "müller ошибка": [],
    }
    assert {words: found(api, q=words) for words in expected} == expected
    assert found(api, q="order", status="failed") == ["order-2"]
    assert api.request("GET", "/v1/executions", q=" ".join(map(str, range(21)))).status == 400


def test_a_large_value_hides_none_after_it(api):
    api.store(run("r", params={"blob": "x" * 100_000 + "needle", "order": 48213}))
    assert (found(api, q="48213"), found(api, q="needle")) == (["r"], [])


@on_both
def test_error_and_find_are_phrases_in_any_case(api):
    api.store(run("r", "failed", error={"code": 7, "message": 'Müller said "no"'}))
    api.store(node("r", 1, node="Prüfe Größe"), node("r", 2, node="größe prüfe"))
    assert found(api, error='MÜLLER SAID "no') == found(api, error='"code": 7') == ["r"]
    assert found(api, error="said müller") == []
    assert [row["seq"] for row in api.get(run_path("r", "/tree"), find="PRÜFE GRÖSSE")["rows"]] == [
        1
    ]


@on_both
def test_labels_are_exact_and_follow_a_rewrite(api):
    api.store(
        *(run(f"r{n}", started=T0 + n, labels={"env": "prod", "n": str(n)}) for n in range(400))
    )
    api.store(run("odd", labels={"env": "prod", "n": "7" * 257}), run("eq", labels={"sql": "a=b"}))
    assert found(api, label=["env=prod", "n=7"]) == ["r7"]
    assert (found(api, label="env=Prod"), found(api, label="sql=a=b")) == ([], ["eq"])
    assert found(api, label="env=prod", q="r39", limit=2) == ["r399", "r398"]

    first = api.get("/v1/executions", label="env=prod", count="true", limit=399)
    last = api.get("/v1/executions", label="env=prod", count="true", cursor=first["nextCursor"])
    assert (first["totalCount"], last["totalCount"], len(last["items"])) == (400, 400, 1)

    api.store(run("r7", started=T0 + 1000, labels={"n": "seven"}))
    assert (found(api, label="n=7"), found(api, label="n=seven")) == ([], ["r7"])
    assert api.request("GET", "/v1/executions", label="n").json["field"] == "label"


def test_the_count_of_silent_runs_leaves_out_those_with_living_children(api, clock):
    api.store(run("dead", "running"), run("waits", "running"), run("ok"))
    clock.advance(minutes=16)
    api.store(run("child", "running", parentExecutionId="waits"))
    assert api.get("/v1/executions", status=["silent", "done"], count="true")["totalCount"] == 2
    assert b"rp_dag_runs_silent 1.0" in api.request("GET", "/metrics").content


def test_a_listed_run_shows_what_differs_from_its_neighbours(api):
    same = dict.fromkeys("abcd", "same")
    api.store(*(run(f"r{n}", params=same | {"order": {"id": 2**63 + n}}) for n in (1, 2)))
    api.store(run("l", params=same, labels={"file": "a.zip"}, workflow="other"))
    api.store(run("a", params=[{"sizes": [7]}], workflow="third"))
    items = api.get("/v1/executions", payloads="false")["items"]
    assert [next(iter(item["derived"]["preview"].items())) for item in items] == [
        ("order.id", "9223372036854775810"),
        ("order.id", "9223372036854775809"),
        ("file", "a.zip"),
        ("params[0].sizes[0]", "7"),
    ]


@pytest.mark.parametrize("seconds", [60, 0])
def test_nodes_are_searched_across_requests_and_the_match_is_named(api, monkeypatch, seconds):
    monkeypatch.setattr(node_search, "SECONDS_A_REQUEST", seconds)
    api.store(
        run("long", started=T0 + 3),
        node("long", 1, input="alpha"),
        node("long", 9, result=["Ärger"]),
    )
    api.store(*(node("long", seq, input="x" * 600_000) for seq in (3, 4, 5)))
    api.store(run("split", started=T0 + 2, params="ärger"), node("split", 2, node="Alphabet"))
    api.store(run("half", started=T0 + 1), node("half", 1, error={"other": "alpha"}))
    api.store(run("own", params="alpha ärger"))

    matches, cursor, requests = [], "", 0
    while cursor is not None:
        page = api.get("/v1/executions", q="alpha ärger", limit=2, cursor=cursor, **{"in": "nodes"})
        matches += [(item["id"], item["derived"].get("matchedNode")) for item in page["items"]]
        cursor, requests = page["nextCursor"], requests + 1
    assert matches == [
        ("long", {"seq": 1, "node": "step-1"}),
        ("split", {"seq": 2, "node": "Alphabet"}),
        ("own", None),
    ]
    assert requests == 2 if seconds else requests > 5


def test_a_chain_goes_on_through_a_child_that_published(api):
    cause = {"topic": "order.paid", "executionId": "first"}
    api.store(run("top", cause=cause), run("sibling", parentExecutionId="top"))
    api.store(run("child", parentExecutionId="top"), run("leaf", parentExecutionId="child"))
    api.store(run("next", cause={"topic": "order.packed", "executionId": "leaf"}))
    for run_id, caused in {"top": ["next"], "child": ["next"], "sibling": []}.items():
        assert found(api, causedBy=run_id) == caused
        assert api.get(run_path(run_id))["derived"].get("causedRuns", 0) == len(caused)
    assert found(api, causedBy="top", status="failed") == []
    api.store(run("odd", cause={"topic": "order.lost", "executionId": "pruned"}))
    assert found(api, causedBy="pruned") == ["odd"]
    assert api.get(run_path("leaf"))["derived"]["inheritedCause"] == cause


def test_a_run_shows_what_caused_it_and_what_it_caused(api):
    cause = {"topic": "order.paid", "executionId": "a=1", "hops": 1}
    api.store(run("b", cause=cause), run("c", cause=cause | {"hops": 2}), run("a=1"))
    api.store(run("odd", cause="a=1"), run("first", cause={"topic": "order.placed"}))
    assert (found(api, causedBy="a=1"), found(api, causedBy="b")) == (["c", "b"], [])
    assert api.get(run_path("a=1"))["derived"]["causedRuns"] == 2
    assert api.get(run_path("b"))["derived"]["cause"] == cause
    assert "cause" not in api.get(run_path("odd"))["derived"]
    assert api.tree("a=1")["executions"] == [run("a=1")[1]]


def test_a_run_is_found_by_what_a_person_would_type(api):
    body = json.dumps({"name": "Müller", "inner": json.dumps("Zoë"), "path": "a/b"})
    api.store(
        run("json", params={"body": body, "file": "C:\\new\\users"}),
        run("names", params=["İstanbul", "José", "Łódź", "\uff14\uff12x", "O\u2019Neil", "한국"]),
        run("order", "failed", params={"order": 4711}, error="The card\xa0declined it"),
        run("apart", params=["declined", "card"]),
    )
    expected = {
        "müller zoe": ["json"],
        "c:\\new\\users": ["json"],
        "istanbul JOSE lodz 42x o'neil 한국": ["names"],
        "İSTANBUL josé": ["names"],
        "하": [],
        "#4711": ["order"],
        '"#4711"': [],
        '"card declined" 4711,': ["order"],
        "“Card declined”": ["order"],
        '"declined card"': [],
        "declined card": ["order", "apart"],
    }
    assert {words: found(api, q=words) for words in expected} == expected
    assert {words: found_in_nodes(api, words) for words in expected} == expected


def test_each_label_counts_on_its_own(api):
    labels = {"tenant": "acme", "shard": 3, "live": True, "none": None, "deep": {"a": "b"}}
    api.store(entry := run("r", labels=labels), run("list", labels=["tenant=acme"]))
    for label in ("tenant=acme", "shard=3", "live=true"):
        assert found(api, label=label) == found(api, q=label) == ["r"]
    assert found(api, label="none=null") == []
    [item] = api.get("/v1/executions", label="shard=3", payloads="false")["items"]
    assert item["labels"] == {"tenant": "acme", "shard": "3", "live": "true"}
    assert api.tree("r")["execution"] == entry[1]


def test_a_long_error_is_matched_on_all_of_it(api):
    start = "column " * 700
    api.store(*(run(end, "failed", error=start + end) for end in ("left", "right")))
    assert found(api, error=start + "left") == ["left"]


def test_a_search_of_nodes_misses_nothing_that_is_stored(api):
    data = b64encode(b"\xff\x00" + json.dumps("Müller").encode()).decode()
    hiding = {
        "stack": {"stack": "File a.py: Müller"},
        "key": {"params": {"Müller": 1}, "result": {"Müller": 1}},
        "bytes": {"params": [data], "input": [data]},
        "far": {"error": "x" * 70_000 + "Müller"},
        "twice": {"error": json.dumps(json.dumps({"a": "Müller"}))},
        "unknown": {"Müller": None},
    }
    for name, fields in hiding.items():
        api.store(run(f"run-{name}", **fields), run(name), node(name, 1), node(name, 2, **fields))
    api.store(run("again", "failed", error="Müller"), run("clean"), node("clean", 1))
    api.store(run("again", started=T0 + 9))
    expected = {"again", *hiding, *(f"run-{name}" for name in hiding)}
    assert sorted(found_in_nodes(api, "müller")) == sorted(expected)
    assert found_in_nodes(api, str(T0)) == found_in_nodes(api, "startedAt") == []


@on_both
@pytest.mark.parametrize("encode", [str, lambda text: b64encode(text.encode()).decode()])
def test_a_large_entry_is_searched_in_slices_that_hide_no_word(api, monkeypatch, encode):
    monkeypatch.setattr(node_search, "SECONDS_A_REQUEST", 0)
    monkeypatch.setattr(node_search, "_SLICE_BYTES", 501)
    monkeypatch.setattr(node_search, "_OVERLAP_BYTES", 200)
    words = [f"ü{n:02}" + "é" * 15 for n in range(20)]
    api.store(run("r"), node("r", 1, result=encode(("." * 101).join(words))))
    assert found_in_nodes(api, " ".join(words)) == ["r"]
    assert found_in_nodes(api, "ü20") == []


def test_seqs_far_apart_do_not_hold_a_request_past_its_time(api, monkeypatch):
    api.store(run("r"), node("r", 1, input="x " * 500_000), node("r", 999_999, result="needle"))
    assert api.commit(node("r", 2_000_000_000))["reasons"]
    assert found_in_nodes(api, "needle") == ["r"]

    monkeypatch.setattr(node_search, "SECONDS_A_REQUEST", 0)
    in_the_gap = write_cursor([T0, "r", [[0], 2, 0, None]])
    page = api.get("/v1/executions", q="needle", cursor=in_the_gap, **{"in": "nodes"})
    assert (page["items"], page["stoppedEarly"]) == ([], True)


def test_a_damaged_cursor_is_refused(api):
    api.store(run("r"), node("r", 1))
    progresses = [[[]], [[1]], [[-1]], [[0], -2 * 10**9], [[0], 10**30], [[0], 1, -5], "x"]
    for cursor in ("é", "AAAA", *(write_cursor([T0, "r", progress]) for progress in progresses)):
        answer = api.request("GET", "/v1/executions", q="a", cursor=cursor, **{"in": "nodes"})
        assert (answer.status, answer.json["field"]) == (400, "cursor")


def test_a_node_that_ran_again_is_found_by_what_it_held_before(api):
    api.store(run("r"), node("r", 1, "failed", error="no account for ada@example.com"))
    api.store(node("r", 1, started=T0 + 100))
    assert found_in_nodes(api, "ada@example.com") == ["r"]


@on_both
@pytest.mark.parametrize("seconds", [0, 60])
def test_nodes_without_a_run_are_found_and_erased(api, monkeypatch, seconds):
    monkeypatch.setattr(node_search, "SECONDS_A_REQUEST", seconds)
    api.store(run("whole"), node("other", 1), sub("other", 2, "never"))
    api.store(*(node(run_id, 2, result="ada@example.com") for run_id in ("a", "b", "whole")))
    query = {"q": "ada@example.com", "in": "nodes", "limit": 1}

    def pages(method, **more):
        cursor = ""
        while cursor is not None:
            page = api.ok(
                method, "/v1/executions", **query, **more, **{"cursor": cursor} if cursor else {}
            )
            yield from (*page.get("withoutRecord", ()), *page["items"])
            cursor = page["nextCursor"]

    a, b, whole = pages("GET")
    assert a == {"id": "a", "matchedNode": {"seq": 2, "node": "step-2"}}
    assert (b["id"], whole["id"]) == ("b", "whole")
    assert [tree["id"] for tree in pages("DELETE", status="done", dryRun="true")] == ["whole"]
    assert [tree["id"] for tree in pages("DELETE") if tree["erased"]] == ["a", "b", "whole"]
    assert list(pages("GET")) == []
    assert api.request("GET", run_path("a", "/nodes/2")).status == 410


def test_an_invisible_filter_erases_nothing(api):
    api.store(run("r", "failed", error="boom"))
    assert api.request("DELETE", "/v1/executions", error="\u200b").status == 400
