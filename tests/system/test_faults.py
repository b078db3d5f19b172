"""Real processes are killed, frozen and starved. Nothing that was acknowledged may be lost."""

import os
import random
import resource
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from statistics import median

import pytest

from tests.support.databases import on_sqlite, open_sqlite
from tests.support.deployment import FAULTS_ON, Deployment, statuses
from tests.support.disk import own_disk
from tests.support.entries import node, node_key, run
from tests.support.servers import PROGRAM, workers

pytestmark = pytest.mark.slow


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize(
    ("database", "fault"), [(name, fault) for name in FAULTS_ON for fault in FAULTS_ON[name]]
)
def test_nothing_is_lost_through_one_fault(stack, tmp_path, database, fault):
    disk = None
    if fault == "disk_full" and not (disk := stack.enter_context(own_disk())):
        pytest.skip("only root on Linux can mount a disk to fill")
    Deployment(stack, tmp_path, database, disk).loses_nothing_through([fault])


@pytest.mark.soak
@pytest.mark.parametrize("database", FAULTS_ON)
def test_nothing_is_lost_through_a_shuffled_mix_of_faults(stack, tmp_path, database, request):
    disk = stack.enter_context(own_disk())
    kinds = [fault for fault in FAULTS_ON[database] if disk or fault != "disk_full"]
    faults = kinds * request.config.getoption("rounds")
    random.Random(7).shuffle(faults)
    deployment = Deployment(stack, tmp_path, database, disk)

    deployment.loses_nothing_through(faults)

    load, seconds = deployment.load, deployment.recoveries
    print(f"{database}: survived {len(faults)} faults of {len(kinds)} kinds: {', '.join(kinds)}")
    print(f"Acknowledged: {len(load.committed)} commits and {len(load.created)} edits")
    print(f"Failovers: {len(seconds)}, median {median(seconds):.1f} s, worst {max(seconds):.1f} s")
    if not disk:
        print("No disk was filled: only root on Linux can mount one")
    assert max(seconds) < 10


def test_a_full_disk_is_a_503_until_there_is_room(serve, sql, database_url):
    api = serve(workers=1)
    if database_url.startswith("postgres"):
        # Only root can fill a real disk, so here the server raises what it would raise then.
        sql(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE disk_full; END $$"
        )
        sql("CREATE TRIGGER no_room BEFORE INSERT ON nodes EXECUTE FUNCTION no_room()")
    else:
        api.service.stop()
        limit = ["sh", "-c", 'ulimit -S -f 4096; exec "$@"', "sh", *PROGRAM]
        api = serve(workers=1, program=limit)

    keys = api.put(run("r"), node("r", 1, result="x" * 6_000_000))

    assert api.request("POST", "/v1/commits", {"keys": keys}).status == 503
    assert api.request("GET", "/v1/stats").status == 200
    assert api.request("GET", "/readyz").json["checks"]["database"] == "down"

    if database_url.startswith("postgres"):
        sql("DROP TRIGGER no_room ON nodes")
    elif hasattr(resource, "prlimit"):
        resource.prlimit(
            workers(api.service)[0],
            resource.RLIMIT_FSIZE,
            resource.getrlimit(resource.RLIMIT_FSIZE),
        )
    else:
        api = serve(workers=1)
    assert api.call("commitLog", keys=keys)["committed"] == keys
    assert api.get("/readyz")["ready"]


@on_sqlite
class TestOnOneDatabase:
    def test_a_lock_held_by_another_process_stops_only_writes(self, serve, database_url):
        api = serve()
        api.put(run("probe"))
        with closing(open_sqlite(database_url)) as other:
            other.execute("BEGIN IMMEDIATE")
            with ThreadPoolExecutor(30) as threads:
                crowd = [threads.submit(statuses, api) for _ in range(15)]
                outcomes = {(r.result()[0]["commit"], r.result()[0]["read"]) for r in crowd}
        assert outcomes == {(503, 200)}
        assert statuses(api)[0]["commit"] == 200

    def test_slow_and_idle_clients_do_not_starve_commits(self, serve):
        api = serve(workers=1)
        api.store(run("big"), node("big", 1, result="x" * 15_000_000))
        openings = [
            b"",
            b"POST /v1/comm",
            b"POST /v1/commits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
            b"GET /healthz HTTP/1.0\r\n\r\n",
        ] * 40 + [b"GET /v1/executions/big/tree HTTP/1.1\r\nHost: localhost\r\n\r\n"] * 6
        with ExitStack() as stack:
            for opening in openings:
                stack.enter_context(
                    socket.create_connection(("127.0.0.1", api.service.port))
                ).sendall(opening)
            api.put(run("probe"))
            assert set(statuses(api)[0].values()) == {200}

    def test_huge_batches_and_entries_fit_in_a_gibibyte(self, serve, cache):
        api = serve(workers=1, program=PROGRAM)
        keys = [
            key for seq in range(1, 65) for key in api.put(node("r", seq, result="x" * 4 * 2**20))
        ]
        cache.setrange(node_key("r", 65), 400 * 2**20, "x")

        verdict = api.call("commitLog", keys=[*keys, node_key("r", 65)])

        assert (verdict["committed"], verdict["reasons"][node_key("r", 65)]["code"]) == (
            keys,
            "too_large",
        )
        api.service.process.terminate()
        peak = os.wait4(api.service.process.pid, 0)[2].ru_maxrss
        assert peak * (1 if sys.platform == "darwin" else 1024) < 2**30
