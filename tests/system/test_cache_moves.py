"""The service and a writer, when the cache's primaries move while they are connected."""

from contextlib import closing

import pytest
import redis

from infra.cache import Cache
from rp_dag_client import LogWriter
from rp_dag_client._writer.staging import JOURNAL
from tests.support import servers
from tests.support.databases import on_sqlite
from tests.support.replicas import cache_replica, switch_cache_over
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

KEY = "dag:log:r:exec"


def log_a_run(writer, api):
    with writer.run("moves.js") as run:
        for n in range(20):
            with run.node(f"step{n}"):
                pass
    assert writer.flush(40)
    assert [row["state"] for row in api.tree(run.id)["rows"]] == ["done"] * 20


def has_subscriber(server):
    with redis.Redis.from_url(server.url) as client:
        return bool(client.pubsub_channels())


@pytest.mark.parametrize("size", [10, 9 * 2**20], ids=["small", "large"])
def test_a_demoted_server_is_not_read(tmp_path, size):
    def read():
        return {key: value for part in cache.read([KEY]) for key, value in part.items()}[KEY]

    with servers.cache_server(tmp_path) as primary, cache_replica(primary, tmp_path) as replica:
        for server in (primary, replica):
            with redis.Redis.from_url(server.url) as client:
                rights = ["on", ">pw", "%R~dag:log:*", "+strlen", "+getrange"]
                client.execute_command("ACL", "SETUSER", "app", *rights)
        with closing(Cache(primary.url.replace("//", "//app:pw@"))) as cache:
            with redis.Redis.from_url(primary.url) as client:
                client.set(KEY, b"o" * size)
            assert read()[:1] == b"o"

            switch_cache_over(primary, replica)

            with redis.Redis.from_url(primary.url) as client:
                client.set(KEY, b"n" * size)
            assert read()[:1] == b"n"


@on_sqlite
def test_a_url_that_leads_to_a_replica_is_not_ready(serve, tmp_path):
    with servers.cache_server(tmp_path) as primary, cache_replica(primary, tmp_path) as replica:
        api = serve(cache_url=replica.url, workers=1)
        assert api.request("POST", "/v1/commits", {"keys": [KEY]}).status == 503
        assert api.request("GET", "/readyz").json["checks"]["cache"] == "down"
        assert "it is a replica" in api.service.log.read_text()


@on_sqlite
def test_both_follow_a_switchover(serve, tmp_path):
    with servers.cache_server(tmp_path) as primary, cache_replica(primary, tmp_path) as replica:
        api = serve(cache_url=primary.url, workers=1)
        with LogWriter(primary.url, url=api.url) as writer:
            log_a_run(writer, api)
            switch_cache_over(primary, replica)
            log_a_run(writer, api)
            assert has_subscriber(primary)  # Or other writers would take it for dead.


@on_sqlite
@pytest.mark.parametrize("planned", [True, False], ids=["switchover", "crash"])
def test_both_follow_the_journals_node_in_a_cluster(serve, tmp_path, planned):
    with (
        servers.cache_cluster(tmp_path, "--repl-diskless-sync-delay", "0", spares=1) as members,
        redis.RedisCluster.from_url(members[0].url) as cluster,
        redis.Redis.from_url(members[3].url) as replica,
    ):
        [old] = (m for m in members if m.port == cluster.get_node_from_key(JOURNAL).port)
        with redis.Redis.from_url(old.url) as client:
            replica.execute_command(
                "CLUSTER", "REPLICATE", client.execute_command("CLUSTER", "MYID")
            )
        wait_for(lambda: replica.info("replication")["master_link_status"] == "up", 30)
        for member in members[:3]:  # A failover needs them to have heard of the replica.
            with redis.Redis.from_url(member.url) as client:
                wait_for(lambda: b"slave" in client.execute_command("CLUSTER", "NODES"), 30)
        api = serve(cache_url=old.url, workers=1)
        with LogWriter(old.url, url=api.url) as writer:
            log_a_run(writer, api)
            if not planned:
                old.process.kill()
            replica.execute_command("CLUSTER", "FAILOVER", *([] if planned else ["TAKEOVER"]))
            wait_for(lambda: replica.role()[0] == b"master", 30)
            wait_for(lambda: log_a_run(writer, api) or has_subscriber(members[3]))


@on_sqlite
def test_both_find_a_cluster_whose_nodes_have_all_moved(serve, tmp_path):
    """A member without slots stands for the name: no node's address is the URL's."""
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with (
        servers.cache_cluster(tmp_path / "old", spares=1) as old,
        servers.cache_cluster(tmp_path / "new", spares=1) as new,
    ):
        api = serve(cache_url=old[3].url, workers=1)
        with LogWriter(old[3].url, url=api.url) as writer:
            log_a_run(writer, api)
            for member in old:
                member.stop()
            with redis.Redis.from_url(new[3].url) as client:
                client.config_set("port", old[3].port)

            log_a_run(writer, api)
            assert api.get("/readyz")["ready"]
