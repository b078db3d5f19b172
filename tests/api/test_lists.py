import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.times import DAY_MS
from tests.support.databases import on_both
from tests.support.entries import T0, run


def listed(api, selection):
    return [
        item["id"] for item in api.call("listExecutions", params={"filter": selection})["items"]
    ]


def test_runs_come_newest_first_with_offset_limit_and_count(api):
    api.store(*(run(f"r{n:02}", started=T0 + n) for n in range(60)))

    assert len(api.call("listExecutions")["items"]) == 50
    page = api.call("listExecutions", params={"offset": 1, "limit": 2})
    assert ([item["id"] for item in page["items"]], page["totalCount"]) == (["r58", "r57"], 60)
    assert api.call("listExecutions", limit=0) == {"items": [], "totalCount": 60}


def test_pages_show_each_run_once_while_new_ones_arrive(api):
    api.store(*(run(f"r{n}") for n in range(50)))
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/v1/executions", limit=10, cursor=cursor)
        seen += [item["id"] for item in page["items"]]
        cursor = page["nextCursor"]
        api.store(run(f"new{len(seen)}", started=T0 + 1), run(f"z{len(seen)}"))
    assert sorted(seen) == sorted(f"r{n}" for n in range(50))


def test_filters_on_runs(api):
    api.store(
        run("a", "failed", T0 + 1, workflow="50%_off"),
        run("b", "running", T0 + 2, workflow="50 Xoff"),
        run("c", "done", T0 + 3, workflow="O'Hara"),
    )
    cases = [
        ({"workflow": {"contains": "%_"}}, ["a"]),
        ({"workflow": {"contains": "OFF"}}, []),
        ({"workflow": {"startsWith": "50", "notEq": "50 Xoff"}}, ["a"]),
        ({"workflow": {"in": ["O'Hara", "\\", "\n"]}}, ["c"]),
        ({"startedAt": {"between": [T0 + 1, T0 + 2]}}, ["b", "a"]),
        ({"startedAt": {"gt": T0 + 1, "lt": 10**400}}, ["c", "b"]),
        ({"startedAt": {"gte": T0 + 2, "lte": T0 + 2.5}}, ["b"]),
        ({"NOT": {"status": {"notIn": ["failed", "done"]}}}, ["c", "a"]),
        ({"OR": [{}, {"id": {"eq": "a"}}, {"status": {"eq": "done"}}]}, ["c", "a"]),
        ({"AND": [{}], "NOT": {}}, ["c", "b", "a"]),
    ]
    assert [(selection, listed(api, selection)) for selection, _ in cases] == cases
    assert [item["id"] for item in api.get("/v1/executions", status="failed")["items"]] == ["a"]
    assert [item["id"] for item in api.get("/v1/executions", workflow="O'Hara")["items"]] == ["c"]


@on_both
def test_sql_and_memory_filter_alike(start):
    words = ["a", "A", "ab", "a%", "_b", "b\\", "é", 'q"']
    api = start({"WORKFLOWS": json.dumps([{"name": word, "script": word} for word in words])})
    api.store(*map(run, words))
    word = st.sampled_from(["", *words])
    test = st.dictionaries(
        st.sampled_from(["eq", "notEq", "contains", "startsWith"]), word
    ) | st.dictionaries(st.sampled_from(["in", "notIn"]), st.lists(word, min_size=1, max_size=3))

    def nested(inner):
        branches = st.lists(inner, min_size=1, max_size=2)
        return st.fixed_dictionaries(
            {}, optional={"id": test, "AND": branches, "OR": branches, "NOT": inner}
        )

    @given(nested(nested(st.fixed_dictionaries({"id": test}))))
    def check(selection):
        in_memory = api.call("listWorkflows", filter=selection)["items"]
        assert set(listed(api, selection)) == {item["id"] for item in in_memory}

    check()


def test_a_bad_filter_is_refused_with_its_cause(api):
    deep = {"id": {"eq": "a"}}
    for _ in range(4):
        deep = {"NOT": deep}
    assert listed(api, deep) == []
    cases = [
        ({"NOT": deep}, "5 levels"),
        ({"OR": [{"id": {"eq": "a"}}] * 51}, "50 conditions"),
        ({"id": {"in": ["a"] * 101}}, "1 to 100"),
        ({"id": {"in": []}}, "1 to 100"),
        ({"colour": {"eq": "a"}}, "unknown field 'colour'"),
        ({"status": {"contains": "a"}}, "no operator 'contains'"),
        ({"id": "a"}, "takes an object"),
        ({"id": {"eq": 1}}, "string"),
        ({"startedAt": {"gt": True}}, "number"),
        ({"startedAt": {"between": [1]}}, "two bounds"),
        ({"AND": []}, "non-empty"),
        ({"NOT": [{}]}, "object"),
        ("id", "object"),
    ]
    for selection, cause in cases:
        answer = api.request("POST", "/services/dag/listExecutions", {"filter": selection})
        assert (answer.status, answer.json["code"]) == (400, "BAD_REQUEST")
        assert answer.json["error"].startswith("Invalid filter: ")
        assert cause in answer.json["error"]


@pytest.mark.parametrize(
    ("object_type", "field", "count"),
    [("dag.workflow", "script", 1), ("dag.trigger", "script", 2), ("dag.execution", "workflow", 3)],
)
def test_selections_are_described_and_counted(api, object_type, field, count):
    for script in ("workflows/a.js", "workflows/a.js", "other.js"):
        api.create(script=script)
    api.store(run("a"), run("b"), run("c"), run("d", workflow="other.js"))

    fields = {f["id"]: f for f in api.call("describeSelection", objectType=object_type)["fields"]}
    assert "startsWith" in fields[field]["operators"]
    selection = {field: {"startsWith": "workflows/"}}
    assert api.call("inspectSelection", objectType=object_type, filter=selection) == {
        "totalCount": count
    }


def test_stats_count_by_status_day_and_workflow(api):
    midnight = T0 // DAY_MS * DAY_MS
    api.store(
        run("today", "failed", midnight),
        run("running", "running", T0, workflow="b.js"),
        run("yesterday", started=midnight - 0.25),
        run("too-old", started=midnight - 29 * DAY_MS - 1),
        run("tomorrow", started=midnight + DAY_MS),
    )
    stats = api.get("/v1/stats")

    assert stats.pop("retention")["keptRuns"] == 5
    assert stats == api.call("stats")
    assert stats["executions"] == {"total": 5, "running": 1, "done": 3, "failed": 1}
    assert stats["byWorkflow"] == {"b.js": 1, "workflows/a.js": 4}
    assert [day["total"] for day in stats["daily"]] == [0] * 28 + [1, 2]
    assert stats["daily"][-1] == {"date": "2026-09-21", "total": 2, "done": 0, "failed": 1}
