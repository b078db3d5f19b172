import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rp_dag_client import LogWriter, hide
from tests.support.callers import SCRIPT, run_path
from tests.support.entries import places
from tests.support.servers import wait_for


def test_a_run_with_a_child_becomes_a_complete_tree(api, log, logged, cache):
    with log.run(SCRIPT, {"a": 1}, trigger={"id": "T", "revision": 3}, id="a/b c") as run:
        with run.node("fetch", input=2**70) as node:
            node.result = "é"
        with run.sub("deliver", "workflows/b.js", id="child") as child, child.node("send"):
            child.result = 7

    fetch, deliver, _ = logged.rows(run)
    assert places(api.tree(run.id)) == [("a/b c", 1, 0), ("a/b c", 2, 0), ("child", 1, 1)]
    assert (fetch["input"], fetch["result"], deliver["result"]) == (2**70, "é", 7)
    root, child = api.tree(run.id)["executions"]
    assert (root["nodeCount"], root["trigger"]) == (2, {"id": "T", "revision": 3})
    assert (child["parentExecutionId"], child["parentNode"]) == ("a/b c", "deliver")
    assert cache.dbsize() == 0


def test_an_exception_fails_every_open_scope_and_propagates(api, log, logged):
    run = log.run(SCRIPT)
    with pytest.raises(KeyError), run, run.sub("s", SCRIPT) as child, child.node("n"):
        raise KeyError("x")
    assert [(r["state"], r["error"]) for r in logged.rows(run)] == [("failed", "KeyError: 'x'")] * 2
    assert api.get(run_path(run.id))["status"] == "failed"


def test_a_slow_node_shows_as_running_with_its_child(api, log):
    with log.run(SCRIPT) as run, run.sub("s", SCRIPT) as child, child.node("slow"):
        wait_for(lambda: log.counts.committed == 4)
        assert [row["state"] for row in api.tree(run.id)["rows"]] == ["running"] * 2
        assert api.tree(run.id)["rows"][0]["childExecutionId"] == child.id


def test_an_open_and_its_close_are_mostly_written_once(log, logged):
    with log.run(SCRIPT) as run:
        for _ in range(500):
            with run.node("quick"):
                pass
    assert len(logged.rows(run)) == 500
    assert log.counts.committed < 550


def test_threads_and_tasks_share_a_run(log, logged):
    async def task(run):
        async with run.node("task"):
            await asyncio.sleep(0.01)

    async def tasks(run):
        await asyncio.gather(*(task(run) for _ in range(50)))

    with log.run(SCRIPT) as run, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: asyncio.run(tasks(run)), range(8)))
    assert [(r["seq"], r["state"]) for r in logged.rows(run)] == [
        (n, "done") for n in range(1, 401)
    ]


def test_no_value_raises_or_costs_the_node(log, logged):
    class HostileError(Exception):
        def __repr__(self):
            raise RuntimeError

        __str__ = __repr__

    cycle, deep, changing = [], [], [1]
    cycle.append(cycle)
    for _ in range(400):
        deep = [deep]
    values = [changing, float("nan"), HostileError(), "cut \ud83d", {(1, 2): 3, "a": 1}]
    values += [cycle, deep, "x" * 20_000_000, 10**5000]

    with log.run(SCRIPT) as run:
        for value in values:
            with run.node(value if isinstance(value, HostileError) else "\ud83d", value):
                changing.append(2)
        with pytest.raises(HostileError), run.node("raises"):
            raise HostileError

    inputs = [row.get("input") for row in logged.rows(run)]
    assert inputs[:5] == [[1], None, "<HostileError>", "cut \ud83d", {"[1,2]": 3, "a": 1}]
    assert inputs[5] == ["<not logged: it contains itself>"]
    assert "nested too deeply" in str(inputs[6])
    assert inputs[7] == "x" * 64_000 + "… <cut>"
    assert inputs[8] == "<not logged: the number is too long>"
    assert (len(inputs), log.counts.rejected) == (10, 0)


def test_secrets_are_removed_before_they_leave(api, cache_server):
    redact = hide("password", secrets=["hunter2"])
    with LogWriter(cache_server.url, url=api.url, redact=redact) as log:
        run = log.run(SCRIPT, {"db": [{"Password": "swordfish"}]})
        with pytest.raises(OSError, match="hunter2"), run, run.node("n", "key=hunter2"):
            raise OSError("bad key hunter2")
    stored = json.dumps(api.tree(run.id))
    assert ("hunter2" in stored, "swordfish" in stored) == (False, False)
    assert "bad key <redacted>" in stored


def test_a_broken_redactor_lets_nothing_through(api, cache_server):
    with LogWriter(cache_server.url, url=api.url, redact=lambda value: 1 / 0) as log:
        with log.run(SCRIPT, "secret") as run:
            pass
        assert log.flush(20)
    assert api.get(run_path(run.id))["params"] == "<not logged: redact raised ZeroDivisionError>"
