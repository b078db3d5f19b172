from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.callers import run_path
from tests.support.databases import checkpoint, on_both
from tests.support.entries import T0, node, run, sub
from tests.support.servers import wait_for


def open_runs(api, count, prefix="r", status="done"):
    api.store(*(run(f"{prefix}{n}", status) for n in range(count)))


def names(prefix, numbers):
    return {f"{prefix}{n}" for n in numbers}


def keeps(api, run_ids):
    return wait_for(lambda: api.run_ids() == run_ids)


def test_the_cap_is_enforced_at_every_hundredth_run_across_workers(start):
    first, second = start(max_runs=5), start(max_runs=5)
    open_runs(first, 99)
    open_runs(first, 99)  # A rewrite opens nothing.
    assert len(first.run_ids()) == 99

    second.store(run("last"))
    assert keeps(first, {"last", *names("r", range(95, 99))})


def test_age_is_by_the_services_clock_not_the_runtimes(start):
    api = start(max_runs=2)
    api.store(run("early", started=T0 - 10**9), run("future", started=T0 + 10**9))
    open_runs(api, 97)
    api.store(node("early", 1))
    api.store(run("last"))
    assert keeps(api, {"early", "last"})


def test_a_rare_failure_a_quiet_workflow_and_a_silent_run_outlast_a_busy_workflow(start, clock):
    api = start(max_runs=50)
    quiet = [run(f"night{n}", workflow="nightly.js") for n in range(5)]
    api.store(run("rare", "failed", error="disk full"), run("slow", "running"), *quiet)
    clock.advance(hours=29 * 24)
    open_runs(api, 193)
    spared = {"rare", "slow", *names("night", range(5))}
    assert keeps(api, spared | names("r", range(150, 193)))
    assert T0 < api.get("/v1/stats")["retention"]["completeSince"] <= clock.now

    clock.advance(hours=25)
    open_runs(api, 100, "s")
    assert keeps(api, names("s", range(50, 100)))


def test_live_runs_lose_no_nodes_short_of_ten_times_the_cap(start, caplog):
    api = start(max_runs=10)
    api.store(*(node(f"live{n}", 1) for n in range(9)), run("child", parentExecutionId="live0"))
    open_runs(api, 90, "live", "running")
    open_runs(api, 9)
    assert keeps(api, {"child", *names("live", range(90)), *names("r", range(4, 9))})
    assert api.tree("live0")["rows"] != []
    assert api.get("/v1/stats")["retention"]["livePrunedAt"] is None

    open_runs(api, 100, "more", "running")
    wait_for(lambda: len(api.run_ids()) == 105)
    assert names("more", range(100)) < api.run_ids()
    assert api.get("/v1/stats")["retention"]["livePrunedAt"] > T0
    assert "Live work passed ten times the cap" in caplog.text


def test_a_root_that_never_ends_is_listed_and_then_loses_its_oldest_finished_children(start):
    api = start(max_runs=20)

    def consume(numbers):
        for part in zip(*[iter(numbers)] * 10, strict=True):
            api.store(*(run(f"c{n}", parentExecutionId="loop") for n in part))
            api.store(*(sub("loop", n + 2, f"c{n}") for n in part))

    def problems():
        return [(p["kind"], p["executionId"]) for p in api.get("/v1/problems")["items"]]

    api.store(run("loop", "running"), sub("loop", 1, "stuck", "running"), run("stuck", "running"))
    consume(range(90))
    assert problems() == []
    consume(range(90, 110))
    assert problems() == [("live_work_large", "loop")]
    assert api.get(run_path("loop", "/tree"))["derived"]["holes"] == []

    consume(range(110, 230))
    open_runs(api, 68)
    wait_for(lambda: len(api.run_ids()) <= 200 + 10)
    children = {int(i[1:]) for i in api.run_ids() if i.startswith("c")}
    assert children == set(range(230 - len(children), 230))
    assert 178 <= len(children) <= 198
    tree = api.get(run_path("loop", "/tree"))
    assert {"loop", "stuck"} < {each["id"] for each in tree["executions"]}
    assert tree["derived"]["holeCounts"] == {"children_pruned": 1}
    assert tree["execution"]["derived"]["childrenPruned"] == 230 - len(children)
    [figures] = api.get("/v1/stats/workflows")["items"]
    assert (figures["done"], figures["kept"]) == (298, len(api.run_ids()))
    assert api.get("/v1/stats")["retention"]["keptRuns"] == len(api.run_ids())


def test_a_tree_goes_whole_however_it_was_linked(start, sql):
    api = start(max_runs=97, sample_share=0)
    for entry in (run("child"), node("child", 1), run("parent"), node("lost", 1), run("other")):
        api.store(entry)
    api.store(sub("parent", 1, "child"), sub("child", 2, "lost"))
    open_runs(api, 97)

    assert keeps(api, names("r", range(97)))
    rows = "SELECT (SELECT count(*) FROM nodes), (SELECT count(*) FROM members)"
    assert wait_for(lambda: sql(rows) == [(0, 97)])


def test_the_latest_tree_stays_even_when_it_exceeds_the_cap(start):
    api = start(max_runs=5)
    api.store(run("old"))
    api.store(run("root"), *(run(f"c{n}", parentExecutionId="root") for n in range(98)))
    assert keeps(api, {"old", "root", *names("c", range(98))})


def test_nodes_whose_run_never_arrives_count_against_the_cap(start, sql):
    api = start(max_runs=5)
    api.store(*(node(f"lost{n}", 1) for n in range(100)))
    wait_for(lambda: len(sql("SELECT run_id FROM nodes")) == 5)
    api.store(run("lost99"))
    assert len(api.tree("lost99")["rows"]) == 1


def test_age_is_enforced_with_no_commit_and_spares_pins_and_live_work(start, clock):
    api = start(max_age="10m")
    api.store(run("old"), run("pinned"), run("live", "running"))
    api.ok("PUT", "/v1/executions/pinned/pin")
    clock.advance(minutes=6)
    api.store(run("newer"))
    clock.advance(minutes=6)
    assert keeps(api, {"pinned", "live", "newer"})

    clock.advance(minutes=6)
    assert keeps(api, {"pinned"})
    assert b"rp_dag_age_limit_seconds 600.0" in api.request("GET", "/metrics").content
    assert api.get("/v1/stats/workflows")["items"][0]["done"] == 3


@on_both
def test_size_is_enforced_before_the_hundredth_run(start):
    api = start(max_bytes="1MB")
    api.store(run("rare", "failed", error="disk full"))
    for n in range(30):
        api.store(run(f"r{n}"), node(f"r{n}", 1, result="x" * 100_000))
    assert keeps(api, {"rare", *names("r", range(21, 30))})
    wait_for(lambda: 900_000 < api.get("/v1/stats")["retention"]["keptBytes"] <= 10**6)
    assert b"rp_dag_bytes_limit 1e+06" in api.request("GET", "/metrics").content


@on_both
def test_lowering_the_cap_under_load_fails_no_commit(start):
    start(projector=False).store(
        *(e for n in range(5000) for e in (run(f"old{n}"), node(f"old{n}", 1)))
    )
    workers = [start(max_runs=10) for _ in range(2)]

    def load(number):
        for batch in range(30):
            open_runs(workers[number], 10, f"w{number}.{batch}.")

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(load, range(2)))

    wait_for(lambda: len(workers[0].run_ids()) == 10)
    assert not any(run_id.startswith("old") for run_id in workers[0].run_ids())


def test_the_database_stops_growing(start, database_url, sql):
    api, sizes = start(max_runs=100), []
    for turn in range(10):
        ids = [f"t{turn}.{n}" for n in range(100)]
        api.store(*map(run, ids), *(node(i, s, result="x" * 900) for i in ids for s in range(1, 6)))
        keeps(api, set(ids))
        if database_url.startswith("sqlite"):
            checkpoint(sql)
            sizes.append(Path(database_url.removeprefix("sqlite:///")).stat().st_size)
        else:
            sql("VACUUM")
            sizes += sql("SELECT pg_total_relation_size('nodes')")[0]
    assert sizes[-1] <= max(sizes[:4]) * 1.15
