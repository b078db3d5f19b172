"""A bus or a cache that allows less than the default one does."""

import json
import signal
from contextlib import contextmanager

import pytest
import redis

from tests.support import servers
from tests.support.bus import BusClient
from tests.support.callers import SCRIPT
from tests.support.databases import on_sqlite
from tests.support.entries import node, run
from tests.support.metrics import metrics
from tests.support.servers import wait_for

pytestmark = on_sqlite

BUS_USER = 'authorization {users: [{user: app, password: pw, permissions: {publish: {%s: ">"}}}]}'


def test_a_denied_announcement_is_logged_and_made_once_it_is_allowed(serve, tmp_path):
    config = tmp_path / "bus.conf"
    config.write_text(BUS_USER % "deny")
    with servers.bus_server(tmp_path, "--config", str(config)) as server:
        url = server.url.replace("//", "//app:pw@")
        api = serve(bus_url=url, workers=1)
        wait_for(lambda: api.get("/readyz")["checks"]["bus"] == "up")

        ids = [api.create()["id"], api.create()["id"]]

        wait_for(lambda: server.log.read_text().count("Publish Violation") >= 3, 30)
        assert api.service.log.read_text().count("permissions violation for publish") == 1
        behind = {
            ("rp_dag_trigger_revision",): 2,
            ("rp_dag_announced_revision",): 0,
            ("rp_dag_dependency_up", "bus"): 0,
        }
        assert metrics(api).items() >= behind.items()

        with BusClient(url) as bus:
            heard = bus.listen()
            config.write_text(BUS_USER % "allow")
            server.process.send_signal(signal.SIGHUP)
            assert heard.get(timeout=30) == {"revision": 2, "triggerIds": ids}
        wait_for(lambda: metrics(api)["rp_dag_announced_revision",] == 2)


def test_an_announcement_too_large_for_the_bus_goes_without_its_ids(start, tmp_path):
    config = tmp_path / "bus.conf"
    config.write_text("max_payload: 1024")
    with (
        servers.bus_server(tmp_path, "--config", str(config)) as server,
        BusClient(server.url) as bus,
    ):
        api, heard = start(bus_url=server.url), bus.listen()
        wait_for(lambda: api.get("/readyz")["checks"]["bus"] == "up")

        triggers = [{"name": f"n{n}", "topic": "t", "script": SCRIPT} for n in range(50)]
        api.ok("POST", "/v1/triggers/apply", triggers)
        assert heard.get(timeout=15) == {"revision": 50, "triggerIds": []}

        small = api.create()
        assert heard.get(timeout=15) == {"revision": 51, "triggerIds": [small["id"]]}


def grant(members, rules):
    for member in members:
        with redis.Redis.from_url(member.url) as client:
            client.execute_command("ACL", "SETUSER", "app", "reset", "on", ">pw", *rules.split())


@contextmanager
def writer(member, kind=redis.Redis):
    """Gives the keys of some entries that it has put in the cache."""
    entries = [run("r"), *(node("r", seq) for seq in range(1, 20))]
    with kind.from_url(member.url) as client:
        for key, entry in entries:
            client.set(key, json.dumps(entry))
        yield [key for key, _ in entries]


def ready_and_commits(api, keys):
    ready = api.request("GET", "/readyz").json["ready"]
    answer = api.request("POST", "/v1/commits", {"keys": keys})
    assert answer.status == 503 or answer.json["committed"] == keys
    return ready, answer.status == 200


@pytest.mark.parametrize(
    ("rules", "works"),
    [
        ("~* +@read", True),
        ("%R~dag:log:* +strlen +getrange", True),
        ("~* +@connection", False),
        ("~other:* +@all", False),
    ],
)
def test_it_is_ready_exactly_when_the_caches_user_can_commit(start, tmp_path, rules, works):
    with servers.cache_server(tmp_path) as server, writer(server) as keys:
        grant([server], rules)
        api = start(cache_url=server.url.replace("//", "//app:pw@"))
        assert ready_and_commits(api, keys) == (works, works)


def test_it_is_not_ready_if_only_small_entries_could_be_read(start, tmp_path):
    with servers.cache_server(tmp_path) as server:
        grant([server], "~* +@read -strlen")
        api = start(cache_url=server.url.replace("//", "//app:pw@"))
        assert api.request("GET", "/readyz").json["checks"]["cache"] == "down"


@pytest.mark.slow
def test_a_cluster_is_ready_once_its_user_may_list_the_slots(start, tmp_path, caplog):
    with servers.cache_cluster(tmp_path) as members, writer(members[0], redis.RedisCluster) as keys:
        grant(members, "~* +@read")
        api = start(cache_url=members[0].url.replace("//", "//app:pw@"))
        assert ready_and_commits(api, keys) == (False, False)
        causes = [r.fields["cause"] for r in caplog.records if r.levelname == "WARNING"]
        assert ["may not run CLUSTER SLOTS" in cause for cause in causes] == [True, True]

        grant(members, "%R~dag:log:* +strlen +getrange +cluster|slots +command")
        assert ready_and_commits(api, keys) == (True, True)

        grant(members[2:], "~* +@connection +cluster|slots")
        assert ready_and_commits(api, keys) == (False, False)


@pytest.mark.parametrize("query", ["decode_responses=True", "db=0&decode_responses=False"])
def test_a_url_that_asks_for_decoded_replies_still_commits(start, cache_server, query):
    api = start(cache_url=f"{cache_server.url}?{query}")
    keys = api.put(run("r"), node("r", 1, result="é"))
    [broken] = api.put((node("r", 2)[0], b"\xff"))

    assert ready_and_commits(api, keys) == (True, True)
    assert api.call("commitLog", keys=[broken])["reasons"][broken]["code"] == "invalid_entry"
