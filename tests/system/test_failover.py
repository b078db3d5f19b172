"""Readiness around a promotion, and what a promotion loses. test_faults.py promotes under load."""

import json
import tempfile
from pathlib import Path

import pytest
import redis

from tests.support import servers
from tests.support.bus import BusClient
from tests.support.databases import on_sqlite
from tests.support.entries import node, run
from tests.support.metrics import metrics
from tests.support.replicas import PostgresPair, crashed
from tests.support.servers import wait_for

pytestmark = [
    pytest.mark.slow,
    # The fixtures need one, though most of these tests bring a database of their own.
    on_sqlite,
]


@pytest.fixture
def pair():
    with tempfile.TemporaryDirectory() as folder, PostgresPair(Path(folder)) as pair:
        yield pair


def signs_of_health(api):
    """One value, once readiness, the metric, a commit and an edit all agree."""
    trigger = {"name": "n", "topic": "t", "script": "s"}
    return {
        api.request("GET", "/readyz").status == 200,
        metrics(api)["rp_dag_dependency_up", "database"] == 1,
        api.request("POST", "/v1/commits", {"keys": api.put(run("r"))}).status == 200,
        api.request("POST", "/v1/triggers", trigger).status == 201,
    }


def test_a_standby_that_answers_is_not_ready_until_it_is_promoted(serve, pair):
    # As with an address that has moved too early: rp-dag is allowed to connect to the standby.
    api = serve(database_url=f"{pair.url}?target_session_attrs=any", workers=1)
    pair.start_standby(synchronous=True)

    with crashed(pair.primary):
        wait_for(lambda: api.request("GET", "/v1/triggers").status == 200, 30)
        assert signs_of_health(api) == {False}
        assert "it is a standby" in api.service.log.read_text()
        pair.promote()

    wait_for(lambda: signs_of_health(api) == {True}, 30)


def test_edits_that_a_standby_never_had_are_announced_as_lost(serve, pair, bus_server):
    api = serve(database_url=pair.url, bus_url=bus_server.url, workers=1)
    kept = api.create("kept")
    pair.start_standby(synchronous=False)
    pair.catch_up_and_cut_off()
    with BusClient(bus_server.url) as bus:
        heard = bus.listen()
        api.create("lost")
        wait_for(lambda: metrics(api)["rp_dag_announced_revision",] == 2)
        lost_head = api.get("/v1/history/verification")["head"]

        with crashed(pair.primary):
            pair.promote()

        rewind = {"revision": 1, "triggerIds": [kept["id"]], "rewound": True}
        wait_for(lambda: heard.get(timeout=30) == rewind, 60)
    wait_for(lambda: api.request("GET", "/readyz").status == 200, 30)
    assert [trigger["name"] for trigger in api.get("/v1/triggers")["items"]] == ["kept"]
    assert api.get("/v1/history/verification")["verified"]
    assert not api.get("/v1/history/verification", head=lost_head)["verified"]


def test_a_cache_clusters_promoted_replica_is_found_without_the_urls_node(start, tmp_path):
    entries = [run("r"), *(node("r", seq) for seq in range(1, 30))]
    keys = [key for key, _ in entries]
    with (
        servers.cache_cluster(tmp_path, "--repl-diskless-sync-delay", "0", spares=1) as members,
        redis.Redis.from_url(members[0].url) as primary,
        redis.Redis.from_url(members[3].url) as replica,
        redis.RedisCluster.from_url(members[0].url) as cluster,
    ):
        for key, entry in entries:
            cluster.set(key, json.dumps(entry))
        replica.execute_command("CLUSTER", "REPLICATE", primary.execute_command("CLUSTER", "MYID"))
        wait_for(lambda: replica.dbsize() == primary.dbsize() > 0, 30)
        api = start(cache_url=members[0].url)
        assert api.get("/readyz")["ready"]

        members[0].process.kill()
        members[0].process.wait()
        assert api.request("GET", "/readyz").status == 503
        replica.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")

        wait_for(lambda: api.request("GET", "/readyz").status == 200, 60)
        assert api.call("commitLog", keys=keys)["committed"] == keys
