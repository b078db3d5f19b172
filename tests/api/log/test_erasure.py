from contextlib import closing
from pathlib import Path

import pytest

from domain.log import members
from projections.projector import lag
from projections.runs import removal
from tests.support.databases import checkpoint, on_both, on_sqlite, open_sqlite, sqlite_path
from tests.support.entries import T0, node, run, sub
from tests.support.servers import wait_for

SECRET = "swordfish"
TREE = (
    run("root", "failed", error=f"Refused {SECRET}", labels={"password": SECRET}),
    sub("root", 1, "child", "failed", error=f"Refused {SECRET}"),
    run("child", "failed", parentExecutionId="root", error=f"Refused {SECRET}", params=[SECRET]),
    node("child", 1, "failed", node=SECRET, error=f"Refused {SECRET}"),
)
ROUTES = ("", "/tree", "/why", "/export", "/nodes/1")


@pytest.fixture
def erased(api):
    api.store(*TREE, run("other"))
    assert api.request("DELETE", "/v1/executions/root", reason="A leak").status == 204
    return api


def files_of(database_url):
    path = Path(sqlite_path(database_url))
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def status(api, run_id):
    return api.request("GET", f"/v1/executions/{run_id}").status


def test_every_route_of_every_run_says_who_erased_it_in_every_worker(start):
    api, other = start(), start()
    api.store(*TREE)
    for route in ROUTES:
        assert SECRET in str(other.get(f"/v1/executions/child{route}"))
    api.ok("PUT", "/v1/executions/root/pin")
    api.ok("DELETE", "/v1/executions/root", reason="A leak", tree="true")

    calls = [*(("GET", r) for r in ROUTES), ("DELETE", ""), ("PUT", "/pin"), ("DELETE", "/pin")]
    for run_id in ("root", "child"):
        for verb, route in calls:
            answer = other.request(verb, f"/v1/executions/{run_id}{route}")
            assert (answer.status, answer.json["erasure"]["reason"]) == (410, "A leak"), route
            assert "erased by 'anonymous' at 2026-09-21T14:13:20Z" in answer.json["detail"]
        assert other.request("POST", "/services/dag/executionTree", {"id": run_id}).status == 410
    assert api.request("DELETE", "/v1/executions/unknown").status == 404


@on_both
def test_its_text_is_in_no_answer_and_no_table_but_it_stays_counted(erased, sql):
    for query in ({"q": SECRET}, {"q": SECRET, "in": "nodes"}, {"label": f"password={SECRET}"}):
        assert erased.get("/v1/executions", **query)["items"] == []
    [group] = erased.get("/v1/errors", since="2026-01-01")["items"]
    assert group["count"] == 1
    assert SECRET not in str([group, erased.get("/v1/executions"), erased.get("/v1/stats")])
    for table in ("runs", "nodes", "summaries", "labels", "failures", "error_groups", "counts"):
        assert SECRET not in str(sql(f"SELECT * FROM {table}")), table
    assert sql("SELECT kept FROM run_counts") == [(1,)]


def test_a_replay_is_committed_and_dropped_for_a_day(erased, clock):
    clock.advance(hours=23)
    answer = erased.commit(*TREE, run("fresh"))
    assert (len(answer["committed"]), answer["failed"]) == (5, [])
    assert erased.run_ids() == {"other", "fresh"}
    assert status(erased, "root") == 410
    assert erased.get("/v1/errors", since="2026-01-01")["items"][0]["count"] == 1

    clock.advance(hours=2)
    erased.store(run("root"))
    assert (status(erased, "root"), status(erased, "child")) == (200, 410)
    assert erased.request("GET", "/v1/executions/root/nodes/1").status == 404


def test_children_that_start_after_the_erase_go_with_it(erased, sql):
    erased.store(node("early", 1))
    erased.store(
        run("early", parentExecutionId="root"),
        run("late", parentExecutionId="child"),
        run("later", parentExecutionId="late"),
        sub("root", 2, "named"),
    )
    erased.store(node("late", 1), run("named"))
    assert {status(erased, run_id) for run_id in ("early", "late", "later", "named")} == {410}
    wait_for(lambda: sql("SELECT count(*) FROM nodes") == [(0,)])


def test_a_commit_that_links_a_kept_run_to_an_erased_one_leaves_it_kept(erased):
    erased.store(sub("root", 2, "other"), sub("other", 1, "child"))
    erased.store(run("other", parentExecutionId="root"))
    assert erased.run_ids() == {"other"}
    assert [row["seq"] for row in erased.tree("other")["rows"]] == [1]
    assert len(erased.get("/v1/executions/other/tree")["rows"]) == 1


def test_the_record_of_an_erase_goes_after_thirty_days(erased, clock, sql):
    clock.advance(hours=31 * 24)
    erased.store(run("fresh"))
    wait_for(lambda: status(erased, "root") == 404)
    assert sql("SELECT run_id FROM members ORDER BY 1") == [("fresh",), ("other",)]


@pytest.mark.parametrize("link", ["parentExecutionId", "childExecutionId"])
def test_a_grandchild_that_overtakes_its_parent_goes_too(erased, sql, link):
    erased.store(run("grandchild", parentExecutionId="late", params=[SECRET]))
    by_parent = link == "parentExecutionId"
    erased.store(run("late", parentExecutionId="root") if by_parent else sub("root", 2, "late"))
    assert (erased.run_ids(), status(erased, "grandchild")) == ({"other"}, 410)
    wait_for(lambda: sql("SELECT id FROM runs") == [("other",)])


def test_a_child_or_a_pinned_tree_is_erased_only_when_the_whole_tree_is_asked_for(api):
    api.store(run("batch"), *(run(f"c{n}", parentExecutionId="batch") for n in range(500)))
    api.store(run("pinned"), run("orphan", parentExecutionId="lost"))
    api.ok("PUT", "/v1/executions/pinned/pin")

    for run_id, root_id, runs in ("c7", "batch", 501), ("pinned", "pinned", 1):
        refused = api.request("DELETE", f"/v1/executions/{run_id}")
        assert (refused.status, f"has {runs} run" in refused.json["detail"]) == (409, True)
        plan = api.ok("DELETE", f"/v1/executions/{run_id}", dryRun="true")
        assert (plan, plan["rootId"], plan["runs"]) == (refused.json["tree"], root_id, runs)
        assert api.request("DELETE", f"/v1/executions/{root_id}", dryrun="true").status == 400
        assert status(api, run_id) == 200
        assert api.request("DELETE", f"/v1/executions/{run_id}", tree="true").status == 204
    assert api.request("DELETE", "/v1/executions/orphan").status == 204
    assert api.run_ids() == set()


def test_the_answer_lists_the_runs_that_the_tree_had_caused(api):
    api.store(*TREE, run("next", cause={"topic": "t", "executionId": "child"}, params=[SECRET]))
    answer = api.ok("DELETE", "/v1/executions/root")
    assert (answer["erased"], answer["caused"], api.run_ids()) == (True, ["next"], {"next"})


def test_runs_are_erased_in_bulk_by_the_lists_filters(api):
    mine = {"labels": {"customer": "ada"}}
    api.store(*(run(f"r{n}", started=T0 + n, **mine) for n in range(5)), run("theirs"))
    api.store(run("batch"), run("child", parentExecutionId="batch", **mine))

    def erase(**query):
        items, cursor = [], {}
        while cursor != {"cursor": None}:
            page = api.ok(
                "DELETE", "/v1/executions", label="customer=ada", limit=2, **query, **cursor
            )
            items, cursor = items + page["items"], {"cursor": page["nextCursor"]}
        return {item["rootId"]: item["erased"] for item in items}

    own = [f"r{n}" for n in range(5)]
    assert erase(dryRun="true") == dict.fromkeys([*own, "batch"], False)
    assert erase(reason="Asked for") == dict.fromkeys(own, True) | {"batch": False}
    assert api.request("GET", "/v1/executions/r0").json["erasure"]["reason"] == "Asked for"
    assert (erase(tree="true"), api.run_ids()) == ({"batch": True}, {"theirs"})


@pytest.mark.parametrize(
    "query",
    [{}, {"tree": "true"}, {"status": "done", "lable": "a=b"}, {"status": "done", "q": " "}],
)
def test_a_bulk_erasure_with_a_missing_misspelt_or_blank_filter_is_refused(api, query):
    api.store(run("r"))
    assert (api.request("DELETE", "/v1/executions", **query).status, api.run_ids()) == (400, {"r"})


@on_both
def test_a_large_tree_is_gone_at_once_and_deleted_in_slices(start, sql, monkeypatch):
    for module in (members, removal):
        monkeypatch.setattr(module, "BYTES_A_SLICE", 20_000)
    monkeypatch.setattr("projections.projector.lag.LONGEST_WAIT_SECONDS", 0.01)
    api = start(projector=False)
    api.store(*TREE, *(node("root", seq, result="x" * 5000) for seq in range(2, 60)))
    api.ok("DELETE", "/v1/executions/root")
    assert api.run_ids() == set()
    stats = api.get("/v1/stats")
    assert (stats["executions"]["total"], stats["daily"][-1]["total"]) == (0, 0)
    assert {api.request("GET", f"/v1/executions/root{route}").status for route in ROUTES} == {410}

    start()
    wait_for(lambda: sql("SELECT count(*) FROM runs") == [(0,)])
    assert sql("SELECT count(*) FROM nodes") == [(0,)]
    assert sql("SELECT fencing_token FROM projector") > [(15,)]


@on_sqlite
def test_the_text_leaves_sqlites_files_with_no_manual_step(api, database_url):
    for n in range(300):  # Around it, so that its rows are moved between pages.
        api.store(run(f"r{n * 7 % 300}", params="x" * n), node(f"r{n}", 1, result="x" * n))
        if n % 30 == 0:
            api.store(*TREE, node("root", 2, result=f"{SECRET} " * 20 * n))
            api.get("/v1/errors")
    assert SECRET.encode() in files_of(database_url)
    api.ok("DELETE", "/v1/executions/root")
    wait_for(lambda: SECRET.encode() not in files_of(database_url), seconds=10)


@on_sqlite
def test_no_copy_stays_in_a_page_that_the_row_was_moved_from(api, database_url, sql):
    api.store(run("r"))
    sql("CREATE TABLE moved (n INTEGER PRIMARY KEY, text TEXT) WITHOUT ROWID")
    with closing(open_sqlite(database_url)) as connection:
        rows = [
            (n * 7919 % 2000, (SECRET if n % 2 else "x") + "x" * (n % 300)) for n in range(2000)
        ]
        connection.executemany("INSERT INTO moved VALUES (?, ?)", rows)
        # Only now, so that the moves leave copies, as they do up to SQLite 3.51 in any case.
        connection.pragma("secure_delete", "ON")
        connection.execute("DELETE FROM moved WHERE text LIKE ?", [f"{SECRET}%"])
    checkpoint(sql)
    assert SECRET.encode() in files_of(database_url)

    api.ok("DELETE", "/v1/executions/r")
    wait_for(lambda: SECRET.encode() not in files_of(database_url))


def test_an_erasure_says_when_the_runs_that_it_caused_may_not_be_known_yet(start, monkeypatch):
    monkeypatch.setattr(lag, "LONGEST_WAIT_SECONDS", 0)
    api = start(projector=False)
    api.store(run("r"), run("next", cause={"topic": "done", "executionId": "r"}))
    plan = api.ok("DELETE", "/v1/executions/r", dryRun="true")
    assert (plan["caused"], plan["behind"]["commits"]) == ([], 1)
