import asyncio
import json
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from rp_dag_client import LogWriter, hide
from rp_dag_client._writer.staging import JOURNAL
from tests.support import servers
from tests.support.callers import SCRIPT, run_path
from tests.support.entries import places
from tests.support.servers import clean_environment, free_port, wait_for

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def rows(api, log, run):
    assert log.flush(20)
    return api.tree(run.id)["rows"]


def program(source, cache_server, url):
    source = "import os, time\nfrom rp_dag_client import *\n" + textwrap.dedent(source)
    environment = clean_environment(RP_DAG_CACHE_URL=cache_server.url, RP_DAG_URL=url)
    return subprocess.Popen([sys.executable, "-c", source], env=environment)


def test_a_run_with_a_child_becomes_a_complete_tree(api, log, cache):
    with log.run(SCRIPT, {"a": 1}, trigger={"id": "T", "revision": 3}, id="a/b c") as run:
        with run.node("fetch", input=2**70) as node:
            node.result = "é"
        with run.sub("deliver", "workflows/b.js", id="child") as child, child.node("send"):
            child.result = 7

    fetch, deliver, _ = rows(api, log, run)
    assert places(api.tree(run.id)) == [("a/b c", 1, 0), ("a/b c", 2, 0), ("child", 1, 1)]
    assert (fetch["input"], fetch["result"], deliver["result"]) == (2**70, "é", 7)
    root, child = api.tree(run.id)["executions"]
    assert (root["nodeCount"], root["trigger"]) == (2, {"id": "T", "revision": 3})
    assert (child["parentExecutionId"], child["parentNode"]) == ("a/b c", "deliver")
    assert cache.dbsize() == 0


def test_an_exception_fails_every_open_scope_and_propagates(api, log):
    run = log.run(SCRIPT)
    with pytest.raises(KeyError), run, run.sub("s", SCRIPT) as child, child.node("n"):
        raise KeyError("x")
    assert [(r["state"], r["error"]) for r in rows(api, log, run)] == [
        ("failed", "KeyError: 'x'")
    ] * 2
    assert api.get(run_path(run.id))["status"] == "failed"


def test_a_slow_node_shows_as_running_with_its_child(api, log):
    with log.run(SCRIPT) as run, run.sub("s", SCRIPT) as child, child.node("slow"):
        wait_for(lambda: log.counts.committed == 4)
        assert [row["state"] for row in api.tree(run.id)["rows"]] == ["running"] * 2
        assert api.tree(run.id)["rows"][0]["childExecutionId"] == child.id


def test_an_open_and_its_close_are_mostly_written_once(api, log):
    with log.run(SCRIPT) as run:
        for _ in range(500):
            with run.node("quick"):
                pass
    assert len(rows(api, log, run)) == 500
    assert log.counts.committed < 550


def test_threads_and_tasks_share_a_run(api, log):
    async def task(run):
        async with run.node("task"):
            await asyncio.sleep(0.01)

    async def tasks(run):
        await asyncio.gather(*(task(run) for _ in range(50)))

    with log.run(SCRIPT) as run, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: asyncio.run(tasks(run)), range(8)))
    assert [(r["seq"], r["state"]) for r in rows(api, log, run)] == [
        (n, "done") for n in range(1, 401)
    ]


def test_no_value_raises_or_costs_the_node(api, log):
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

    inputs = [row.get("input") for row in rows(api, log, run)]
    assert inputs[:5] == [[1], None, "<HostileError>", "cut \ud83d", {"[1,2]": 3, "a": 1}]
    assert [value[:12] for value in inputs[5:9]] == ["<not logged:"] * 4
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


@pytest.mark.parametrize("limit", [{"max_entries": 100}, {"max_bytes": 120_000}])
def test_a_full_queue_drops_its_oldest_and_counts_them(serve, tmp_path, limit):
    with servers.cache_server(tmp_path) as cache:
        api = serve(cache_url=cache.url, workers=1)
        cache.stop()
        with LogWriter(cache.url, url=api.url, **limit) as log:
            with log.run(SCRIPT) as run:
                for _ in range(1000):
                    with run.node("n", "x" * 1000):
                        pass
            assert log.counts.waiting <= 200
            assert log.counts.dropped >= 800
            cache.start()
            assert [row["seq"] for row in rows(api, log, run)][-90:] == list(range(911, 1001))


def test_entries_wait_in_the_cache_with_a_ttl_until_the_service_returns(api, log, cache):
    api.service.stop()
    with log.run(SCRIPT, id="r") as run, run.node("n"):
        wait_for(lambda: cache.exists("dag:log:r:n:000001"))
    assert not log.flush(0.3)
    assert all(0 < cache.ttl(key) <= 86_400 for key in cache.scan_iter())
    cache.delete("dag:log:r:n:000001")  # Evicted, even.

    api.service.start()
    assert [row["state"] for row in rows(api, log, run)] == ["done"]


def test_what_crashed_runtimes_cached_is_committed_by_the_next(api, cache_server, cache):
    source = """
        with LogWriter().run("w", id=f"crashed-{os.getpid()}") as run, run.node("n"):
            time.sleep(60)
    """
    nowhere = f"http://127.0.0.1:{free_port()}"
    crashed = [program(source, cache_server, nowhere) for _ in range(2)]
    wait_for(lambda: cache.dbsize() == 5)
    for process in crashed:
        process.send_signal(signal.SIGKILL)
        process.wait()

    LogWriter(cache_server.url, url=api.url).close()

    assert api.run_ids() == {f"crashed-{process.pid}" for process in crashed}
    assert (cache.dbsize(), cache.exists(JOURNAL)) == (0, 0)


def test_it_flushes_at_exit_in_the_parent_and_in_forked_children(api, cache_server):
    source = """
        import multiprocessing, sys
        log = LogWriter()

        def work(name):
            with log.run("w", id=name) as run, run.node("n"):
                pass

        work("parent")
        child = multiprocessing.get_context("fork").Process(target=work, args=["pooled"])
        child.start()
        child.join()
        if os.fork() == 0:
            sys.exit(work("forked"))
        os.wait()
    """
    assert program(source, cache_server, api.url).wait(60) == 0
    assert api.run_ids() == {"parent", "pooled", "forked"}


def test_its_thread_imports_nothing_that_a_fork_could_leave_half_done(api, cache_server):
    source = """
        import sys, threading
        late = []

        def note(event, arguments):
            if event == "import" and threading.current_thread() is not threading.main_thread():
                late.append(arguments[0])

        sys.addaudithook(note)
        with LogWriter(redact=hide("password")) as log, log.run("w", {"a": 1}, id="r"):
            pass
        assert not late, late
    """
    assert program(source, cache_server, api.url).wait(60) == 0
    assert api.run_ids() == {"r"}


def test_exit_gives_up_at_its_deadline(database_url, cache_server, cache):
    source = "with LogWriter(exit_timeout=0.5).run('w', id='r'): pass"
    assert program(source, cache_server, f"http://127.0.0.1:{free_port()}").wait(30) == 0
    assert cache.exists("dag:log:r:exec")
