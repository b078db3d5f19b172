"""A real gunicorn, driven the way the original's runtime drives it."""

import json

import pytest
import urllib3

from tests.support.bus import BusClient
from tests.support.callers import run_path
from tests.support.cli import Cli
from tests.support.entries import node, places, run, sub
from tests.support.servers import PROGRAM, free_port, wait_for

ROOT, CHILD = "exec-19a4f3c2b10-2f", "exec-19a4f3c2b11/30"


def flush(api, entries):
    for first in range(0, len(entries), 64):
        batch = entries[first : first + 64]
        keys = api.put(*((key, b"KVJ0" + json.dumps(entry).encode()) for key, entry in batch))
        verdict = api.call("commitLog", keys=keys)
        assert verdict["failed"] == []
        api.cache.delete(*verdict["committed"])


def test_a_trigger_is_announced_and_a_run_is_followed_to_its_end(serve, bus_server):
    api = serve(bus_url=bus_server.url, program=PROGRAM)
    with BusClient(bus_server.url) as bus:
        heard = bus.listen()
        trigger_id = api.call("createTrigger", name="a", topic="a.>", script="workflows/a.js")["id"]
        assert heard.get(timeout=15) == {"revision": 1, "triggerIds": [trigger_id]}

    steps = [node(ROOT, seq, state) for seq in range(1, 101) for state in ("running", "done")]
    flush(
        api, [run(ROOT, "running"), *steps, node(ROOT, 101, "running", kind="sub", node="unpack:7")]
    )
    assert [row["node"] for row in api.tree(ROOT)["rows"] if row["state"] == "running"] == [
        "unpack:7"
    ]

    parent = {"parentExecutionId": ROOT, "parentNode": "unpack:7"}
    child = [
        run(CHILD, "running", **parent),
        node(CHILD, 1, "running"),
        node(CHILD, 1),
        run(CHILD, **parent),
    ]
    flush(api, [*child, sub(ROOT, 101, CHILD, node="unpack:7"), node(ROOT, 102), run(ROOT)])

    tree = api.tree(ROOT)
    assert places(tree)[-3:] == [(ROOT, 101, 0), (CHILD, 1, 1), (ROOT, 102, 0)]
    assert [row["state"] for row in tree["rows"]] == ["done"] * 103
    assert api.get(run_path(CHILD))["status"] == "done"
    assert api.cache.dbsize() == 0

    api.service.stop()
    api.service.start()
    assert api.tree(ROOT) == tree
    wait_for(lambda: api.get("/readyz")["checks"] == {"database": "up", "cache": "up", "bus": "up"})


def test_bodies_are_json_whatever_their_type_and_chunked_or_not(serve):
    url = f"{serve().url}/v1/triggers"
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    chunks = [b'\xef\xbb\xbf{"name": "a", ', b'"topic": "a", "script": "a"}']

    assert urllib3.request("POST", url, body=iter(chunks), headers=form).status == 201
    assert urllib3.request("POST", url, body=iter([b" " * 2**20] * 5)).status == 413
    assert urllib3.request("POST", url, body=b" " * 5 * 2**20).status == 413


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RP_DAG_DATABASE_URL", "postgresql://rp:hunter2@127.0.0.1:{port}/db"),
        ("RP_DAG_DATABASE_URL", "postgresql://rp:hunter2%@127.0.0.1:{port}/db"),
        ("RP_DAG_DATABASE_URL", "mysql://rp:hunter2@127.0.0.1/db"),
        ("RP_DAG_DATA_DIR", "/dev/null/folder"),
        ("RP_DAG_CACHE_URL", ""),
        ("RP_DAG_CACHE_URL", "redis://:hunter2@127.0.0.1:port"),
        ("RP_DAG_CACHE_URL", "redis://:hunter2@127.0.0.1?colour=red"),
        ("RP_DAG_BUS_URL", "http://rp:hunter2@127.0.0.1"),
        ("RP_DAG_BIND", "8470"),
        ("RP_DAG_BIND", "0.0.0.0:{port}"),
        ("RP_DAG_BIND", "127.0.0.1:{taken}"),
        ("RP_DAG_MAX_RUNS", "many"),
        ("RP_DAG_WORKERS", "0"),
        ("WORKFLOWS", "[oops"),
    ],
)
def test_a_wrong_setting_gives_one_line_that_names_it(tmp_path, cache_server, name, value):
    variables = {
        "RP_DAG_DATA_DIR": str(tmp_path),
        "RP_DAG_CACHE_URL": cache_server.url,
        "RP_DAG_BIND": f"127.0.0.1:{free_port()}",
        name: value.format(port=free_port(), taken=cache_server.port),
    }
    [line] = Cli("", **variables).fails("serve").splitlines()

    assert name in line
    assert "hunter2" not in line
