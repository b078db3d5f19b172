import json
from base64 import b64encode
from itertools import count

from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from projections.tree import annotated
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, places, raw_node, run, sub


def pages(api, run_id, between=lambda: None, **query):
    cursor = ""
    while cursor is not None:
        yield (page := api.get(run_path(run_id, "/tree"), cursor=cursor, **query))
        cursor = page["nextCursor"]
        between()


def walk(api, run_id, **query):
    return [place for page in pages(api, run_id, **query) for place in places(page)]


def test_pages_add_up_to_the_whole_tree_or_subset(api):
    trees = count()
    node_shape = st.tuples(st.sampled_from(["done", "failed"]), st.none() | st.integers(0, 4))
    runs = st.lists(st.dictionaries(st.integers(1, 7), node_shape), min_size=4, max_size=4)

    @given(runs, st.integers(1, 5), st.integers(0, 12))
    def check(shapes, limit, offset):
        ids = [f"t{tree}-{n}" for tree in [next(trees)] for n in range(5)]
        for run_id, nodes in zip(ids, shapes, strict=False):
            api.store(
                run(run_id),
                *(
                    node(run_id, seq, state, childExecutionId=None if child is None else ids[child])
                    for seq, (state, child) in nodes.items()
                ),
            )
        expected = places(api.tree(ids[0]))

        assert walk(api, ids[0], limit=limit, payloads="false") == expected
        assert (
            places(api.get(run_path(ids[0], "/tree"), offset=offset, limit=limit))
            == expected[offset : offset + limit]
        )
        for subset in {"depth": 1}, {"failures": "true"}:
            at_once = places(api.get(run_path(ids[0], "/tree"), **subset))
            assert walk(api, ids[0], limit=limit, **subset) == at_once

    check()


def test_each_row_appears_once_while_the_run_grows_above_and_below(api):
    api.store(
        run("r", "running"), sub("r", 1, "c", "running"), *(node("r", n) for n in range(2, 21))
    )
    later = count(1)

    def grow():
        api.store(node("c", n := next(later)), node("r", 20 + n))

    seen = walk(api, "r", limit=4, between=grow)
    assert seen == [("r", seq, 0) for seq in range(1, len(seen) + 1)]
    assert len(seen) > 20


def test_rows_are_found_folded_and_located(api):
    api.store(
        run("r"),
        sub("r", 1, "a"),
        sub("r", 2, "b"),
        run("a"),
        run("b"),
        node("a", 1),
        node("b", 1, node="Needle"),
    )
    assert walk(api, "r", find="nEEd") == [("r", 2, 0), ("b", 1, 1)]
    assert (
        walk(api, "r", fold="a")
        == walk(api, "r", depth=0, unfold="b")
        == [("r", 1, 0), ("r", 2, 0), ("b", 1, 1)]
    )
    assert api.get(run_path("r", "/tree"), row="b:1", fold="a")["offset"] == 2
    assert api.request("GET", run_path("r", "/tree"), row="b:9").json["field"] == "row"


@on_both
def test_without_payloads_a_row_keeps_its_small_fields(api):
    big = b'"input":1,\n"result":"cut \\ud83d","extra":2,"error":"%b"' % (b"e" * 9000)
    api.store(run("r", params={"a": 1}), raw_node("r", 1, big))
    page = api.get(run_path("r", "/tree"), payloads="false")
    assert set(page["rows"][0]) == {
        "seq",
        "node",
        "state",
        "startedAt",
        "error",
        "depth",
        "executionId",
        "derived",
    }
    assert len(page["rows"][0]["error"]) == 2001
    assert "params" not in page["execution"]


def test_a_page_of_large_entries_ends_early(api):
    api.store(run("r"), *(node("r", seq, result="x" * 3_000_000) for seq in range(1, 9)))
    sizes = [len(page["rows"]) for page in pages(api, "r")]
    assert (sum(sizes), max(sizes) < 8) == (8, True)


def test_an_unchanged_tree_is_a_304_that_fetches_no_entries(start, monkeypatch):
    api = start()
    api.store(run("r"), node("r", 1))
    held = {"If-None-Match": api.request("GET", run_path("r", "/tree")).headers["ETag"]}
    monkeypatch.delattr(annotated, "fetch_stretches")
    assert start().request("GET", run_path("r", "/tree"), headers=held).status == 304


def test_exports_hold_the_whole_tree_and_otlp_fits_its_definitions(api):
    api.store(
        run("r", "running"), sub("r", 1, "c"), sub("r", 2, "lost"), node("lost", 1, "running")
    )
    api.store(
        run("c"),
        node("c", 1, "failed", error="cut \ud83d", endedAt=T0 - 1),
        *(node("r", n) for n in range(3, 6000)),
    )
    assert places(api.get(run_path("r", "/export"))) == places(api.tree("r"))

    content = api.request("GET", run_path("r", "/export"), format="otlp").content
    assert content == api.request("GET", run_path("r", "/export"), format="otlp").content
    document = json.loads(content)
    # OTLP/JSON writes ids in hex, where protobuf's own JSON has base64.
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for field in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[field] = b64encode(bytes.fromhex(span[field])).decode()
    spans = ParseDict(document, TracesData()).resource_spans[0].scope_spans[0].spans

    ids = {span.span_id for span in spans}
    assert (len(ids), {len(one) for one in ids}, len(spans[0].trace_id)) == (6003, {8}, 16)
    assert [span.name for span in spans if span.parent_span_id not in ids] == ["workflows/a.js"]
    assert all(span.end_time_unix_nano >= span.start_time_unix_nano for span in spans)
    assert [span.status.message for span in spans if span.status.code == 2] == ["cut \ufffd"]


def test_a_page_is_anchored_on_a_row_and_folded_by_a_body(api, clock):
    api.store(run("r", "running"), node("r", 1), sub("r", 2, "c", "running"), node("r", 3))
    api.store(run("c", "running"), sub("c", 1, "g", "running"), run("g", "running"), node("g", 1))
    page = api.get(run_path("r", "/tree"), row="g:1", before=2, limit=3)
    assert (page["offset"], page["anchor"]["offset"]) == (1, 3)
    assert [step["executionId"] for step in page["anchor"]["ancestors"]] == ["r", "c"]

    clock.advance(minutes=16)
    api.store(node("c", 2))
    rows = api.ok("POST", run_path("r", "/tree"), {"fold": ["c"]})["rows"]
    assert [row["derived"].get("holesBelow") for row in rows] == [None, True, None]


def test_large_records_end_a_page_as_large_rows_do(api):
    api.store(run("r"), *(sub("r", seq, f"c{seq}") for seq in range(1, 7)))
    api.store(*(run(f"c{seq}", params="x" * 3_000_000) for seq in range(1, 7)))
    page = api.get(run_path("r", "/tree"))
    assert (len(page["rows"]), bool(page["nextCursor"])) == (3, True)
    assert len(api.get(run_path("r", "/tree"), payloads="false")["rows"]) == 6
