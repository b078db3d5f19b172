"""The writer with a cache that is full or evicts, beside other writers, and over a long run."""

import json
import subprocess
import time

import pytest
import redis
import urllib3

from rp_dag_client import LogWriter
from rp_dag_client._shared.losses import lost_entries
from rp_dag_client._writer import sender
from rp_dag_client._writer.backlog import BATCH_ENTRIES
from rp_dag_client._writer.staging import JOURNAL
from tests.client.writer.programs import running, script, statuses
from tests.support import servers
from tests.support.callers import SCRIPT, run_path
from tests.support.servers import free_port, wait_for


@pytest.fixture
def small_cache(tmp_path):
    """A cache with about 1 MB free."""
    with servers.cache_server(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.config_set("maxmemory", client.info()["used_memory"] + 1_000_000)
        client.url = server.url
        yield client


def log_run(log, nodes, input=None, id="r"):
    with log.run("w", id=id) as run:
        for _ in range(nodes):
            with run.node("n", input):
                pass


def stored(sql):
    return sql("SELECT count(*) FROM nodes")[0][0]


def missing(api):
    lines = urllib3.request("GET", f"{api.url}/metrics").data.decode().splitlines()
    [line] = [x for x in lines if x.startswith('rp_dag_keys_failed_total{code="missing"}')]
    return float(line.split()[1])


@pytest.mark.parametrize(
    ("policy", "sign"), [("noeviction", "errorstat_OOM"), ("allkeys-lru", "evicted_keys")]
)
@pytest.mark.slow
def test_it_drains_by_itself_after_an_outage_fills_the_cache(serve, small_cache, sql, policy, sign):
    small_cache.config_set("maxmemory-policy", policy)
    api = serve(cache_url=small_cache.url, workers=1)
    with LogWriter(small_cache.url, url=api.url) as log:
        with servers.stopped(api.service):
            log_run(log, 4000, "x" * 1000)
            wait_for(lambda: small_cache.info("everything").get(sign))
        wait_for(lambda: statuses(api) == {"r": "done"} and not log.counts.waiting, 60)
        assert (stored(sql), log.counts.dropped, log.counts.rejected) == (4000, 0, 0)
    assert {(row["state"], row["input"]) for row in api.tree("r")["rows"]} == {("done", "x" * 1000)}


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
@pytest.mark.slow
def test_an_entry_larger_than_the_cache_blocks_no_other(serve, small_cache, monkeypatch, policy):
    monkeypatch.setattr(sender, "_PATIENCE_SECONDS", 0.2)
    small_cache.config_set("maxmemory-policy", policy)
    api = serve(cache_url=small_cache.url, workers=1)
    with LogWriter(small_cache.url, url=api.url) as log:
        log_run(log, 1, "x" * 3_000_000)
        assert log.flush(20)
    assert api.tree("r")["rows"][0]["input"] == "<not logged: the cache does not keep it>"


def test_a_service_on_another_cache_is_reported(api, small_cache, monkeypatch, caplog):
    monkeypatch.setattr(sender, "_PATIENCE_SECONDS", 0.1)
    before = lost_entries()
    with LogWriter(small_cache.url, url=api.url) as log:
        log_run(log, 1)
        wait_for(lambda: log.counts == (0, 0, 0, 2))
        assert lost_entries() == before + 2
    assert lost_entries() == before + 2
    assert "or is another one" in caplog.text


def test_a_batch_of_8000_in_the_journal_is_recovered(api, cache_server, cache, sql):
    node = {"node": "n", "kind": "node", "state": "done", "startedAt": 1, "endedAt": 2}
    entries = {f"dag:log:r:n:{n:06}": json.dumps(node | {"seq": n}) for n in range(1, 8001)}
    cache.mset(entries)
    # A batch in the journal's format 1, beside one that nobody can read.
    batch = json.dumps([*entries, "dag:log:expired:exec"])
    cache.hset(JOURNAL, mapping={"0" * 24: "[cut", "1" * 24: batch})
    with LogWriter(cache_server.url, url=api.url) as log:
        assert log.flush(30)
    assert (stored(sql), cache.dbsize(), missing(api)) == (8000, 0, 0)


@pytest.mark.slow
def test_what_is_staged_again_is_journalled_as_any_writer_can_recover(
    api, cache_server, cache, sql, tmp_path
):
    # The service answers that all 8,000 are missing, and is then gone.
    source = """
        def commit(self, keys, answers=[]):
            if len(answers) >= 8000 or not os.path.exists("evicted"):
                raise OSError
            answers += keys
            reason = {"code": "missing", "message": ""}
            return {"committed": [], "reasons": dict.fromkeys(keys, reason)}

        Client.commit = commit
        log = LogWriter()
        with log.run("w", id="r") as run:
            for _ in range(7999):
                with run.node("n"):
                    pass
        log.flush(0.5)
        while log._lifecycle.sender._unstaged or len(log._backlog):
            time.sleep(0.02)
        print(flush=True)
        while True:
            log.flush(0.1)
    """
    command = script(tmp_path, source)
    with running(command, cache_server.url, api.url, cwd=tmp_path, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        cache.flushall()
        (tmp_path / "evicted").touch()
        wait_for(lambda: cache.dbsize() == 8001, 30)
    assert max(len(json.loads(keys)) for keys in cache.hvals(JOURNAL)) <= BATCH_ENTRIES
    with LogWriter(cache_server.url, url=api.url) as log:
        assert log.flush(30)
    assert (stored(sql), statuses(api), cache.dbsize()) == (7999, {"r": "done"}, 0)


@pytest.mark.slow
def test_400_writers_leave_a_living_ones_entries_alone(api, cache_server, cache, sql):
    with LogWriter(cache_server.url, url=api.url) as log:
        for number in range(400):
            with LogWriter(cache_server.url, url=api.url):
                log_run(log, 5, id=f"r{number}")
                log.flush(0)
        assert log.flush(20)
        assert (stored(sql), missing(api), log.counts.rejected) == (2000, 0, 0)


@pytest.mark.slow
def test_a_writer_lives_across_a_lost_connection_but_not_in_its_child(
    api, cache_server, cache, tmp_path
):
    source = """
        log = LogWriter()
        for name in "ab":
            with log.run("w", id=name):
                input()
        if os.fork():
            print(flush=True)
        sys.stdin.read()
        os._exit(0)
    """
    command, nowhere = script(tmp_path, source), f"http://127.0.0.1:{free_port()}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with running(command, cache_server.url, nowhere, **pipes) as parent:
        wait_for(lambda: cache.exists("dag:log:a:exec"))
        assert cache.client_kill_filter(_type="pubsub") == 1
        parent.stdin.write(b"\n")
        wait_for(lambda: cache.exists("dag:log:b:exec"))
        parent.stdin.write(b"\n")
        parent.stdout.readline()
        LogWriter(cache_server.url, url=api.url).close()
        assert api.run_ids() == set()

        parent.kill()
        wait_for(lambda: not cache.pubsub_channels())
        LogWriter(cache_server.url, url=api.url).close()
        assert api.run_ids() == {"a", "b"}


def test_a_cache_user_who_may_not_subscribe_still_logs(serve, small_cache):
    small_cache.execute_command("ACL SETUSER", "writer", "on", ">pw", "~*", "+@all", "-@pubsub")
    api = serve(cache_url=small_cache.url, workers=1)
    small_cache.hset(JOURNAL, "someone.else", "[]")
    with LogWriter(small_cache.url.replace("//", "//writer:pw@"), url=api.url) as log:
        log_run(log, 1)
    assert (statuses(api), small_cache.dbsize()) == ({"r": "done"}, 0)


@pytest.mark.slow
def test_an_open_run_is_not_silent_at_one_entry_a_beat(serve, cache_server):
    api = serve(workers=1, silent_after="2s")

    def is_silent(run_id):
        return "silent" in api.get(run_path(run_id))["derived"]

    with (
        LogWriter(cache_server.url, url=api.url, heartbeat=0.2) as log,
        LogWriter(cache_server.url, url=api.url, heartbeat=None) as mute,
    ):
        with log.run("w", id="r") as run:
            for _ in range(300):
                run.node("open").__enter__()
            assert log.flush(20)
            committed = log.counts.committed
            with mute.run("w", id="mute"):
                assert mute.flush(20)
                wait_for(lambda: is_silent("mute"))
            assert not is_silent("r")
            assert committed < log.counts.committed < committed + 300
        assert log.flush(20)
        committed = log.counts.committed
        time.sleep(0.6)
        assert (log.counts.committed, api.get(run_path("r"))["status"]) == (committed, "done")


def test_a_run_whose_close_was_dropped_is_not_kept_alive(api, cache_server):
    with LogWriter(cache_server.url, url=api.url, heartbeat=0.1, max_entries=10) as log:
        with log.run("w", id="r"):
            assert log.flush(20)
            log._backlog._lock.acquire()  # Holds the sender back, as an outage would.
        for number in range(20):
            log_run(log, 0, id=f"flood-{number}")
        log._backlog._lock.release()
        assert log.flush(20)
        committed = log.counts.committed
        time.sleep(0.5)
        assert (log.counts.committed, statuses(api)["r"]) == (committed, "running")


@pytest.mark.parametrize("limit", [{"max_entries": 100}, {"max_bytes": 24_000}])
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
            assert log.flush(20)
            rows = api.get(run_path(run.id, "/tree"))["rows"]
            assert [row["seq"] for row in rows][-90:] == list(range(911, 1001))
            gaps = sum(row.get("derived", {}).get("gap", 0) for row in rows)
            assert gaps == 1000 - len(rows) > 0


def test_a_full_queue_cuts_payloads_and_keeps_every_node(api, log, logged):
    with (
        log.run(SCRIPT, {"small": "x" * 1000}) as run,
        log._backlog._lock,
    ):  # Holds the sender back.
        for n in range(40):
            with run.node("export") as node:
                node.result = {"orderId": n, "csv": "x" * 3_000_000}
    results = [row["result"] for row in logged.rows(run)]
    assert [result["orderId"] for result in results] == list(range(40))
    notes = {result["csv"] for result in results} - {"x" * 3_000_000}
    assert (notes, log.counts.dropped) == ({"<not logged: the writer's queue was full>"}, 0)
    assert logged.get(run)["params"] == {"small": "x" * 1000}


def test_a_flood_drops_nodes_before_the_records_that_show_the_loss(api, cache_server):
    with LogWriter(cache_server.url, url=api.url, max_entries=10) as log, log._backlog._lock:
        log_run(log, 3, id="early")
        log_run(log, 50, id="flood")
    assert statuses(api) == {"early": "done", "flood": "done"}
    assert api.get(run_path("early", "/tree"))["derived"]["verdict"] == "incomplete"


@pytest.mark.slow
def test_entries_wait_in_the_cache_with_a_ttl_until_the_service_returns(api, log, logged, cache):
    api.service.stop()
    with log.run(SCRIPT, id="r") as run, run.node("n"):
        wait_for(lambda: cache.exists("dag:log:r:n:000001"))
    assert not log.flush(0.3)
    assert all(0 < cache.ttl(key) <= 86_400 for key in cache.scan_iter())
    cache.delete("dag:log:r:n:000001")  # Evicted, even.

    api.service.start()
    assert [row["state"] for row in logged.rows(run)] == ["done"]
