"""Clients that ask for large answers and then stop reading."""

import http.client
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import urllib3

from tests.support.callers import run_path
from tests.support.entries import node, run
from tests.support.servers import PROGRAM, workers

pytestmark = pytest.mark.slow

MIB = 2**20
NODES = 3000
WHOLE = ("POST", "/services/dag/executionTree", b'{"id": "big"}')
REQUESTS = {
    "whole": WHOLE,
    "page": ("GET", run_path("big", "/tree?limit=10000")),
    "json": ("GET", run_path("big", "/export")),
    "otlp-lines": ("GET", run_path("big", "/export?format=otlp-lines")),
}


@pytest.fixture(scope="module")
def database_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('slow') / 'test.db'}"


@pytest.fixture
def api(serve, start):
    """A new service of one worker, with a tree of 30 MB that another process stored."""
    if "big" not in (loader := start()).run_ids():
        nodes = (node("big", seq, result="x" * 10_000) for seq in range(1, NODES + 1))
        loader.store(run("big"), run("small"), *nodes)
    return serve(workers=1, program=PROGRAM)


def memory(api, field):
    [worker] = workers(api.service)
    status = Path(f"/proc/{worker}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) * 1024


def stalled(api, stack, request, count):
    """Answers whose headers have come, and whose bodies nobody reads."""
    connections = []
    for _ in range(count):
        connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=60)
        stack.enter_context(closing(connection)).connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        connection.request(*request)
        connections.append(connection)
    answers = [stack.enter_context(connection.getresponse()) for connection in connections]
    assert {answer.status for answer in answers} == {200}
    return answers


def is_whole(answer):
    try:
        return len(json.loads(answer.read())["rows"]) == NODES
    except (http.client.IncompleteRead, ConnectionResetError):
        return False


@pytest.mark.parametrize("kind", REQUESTS)
def test_memory_is_bounded_and_others_are_served(api, kind):
    before, clients = memory(api, "VmRSS"), 24 if kind == "page" else 12
    with ExitStack() as stack:
        stalled(api, stack, REQUESTS[kind], clients)
        grown = memory(api, "VmHWM") - before
        # The bound that api/middleware/unsent_answers.py states.
        answer = 9 * MIB if kind == "page" else 30 * MIB
        assert grown < 160 * MIB + 3 * answer + clients * MIB

        api.store(run("new"))
        assert api.tree("small")["rows"] == []
        assert len(api.tree("big")["rows"]) == NODES


def test_a_client_is_cut_off_only_to_make_room_and_can_tell(api):
    with ExitStack() as stack:
        [alone] = stalled(api, stack, WHOLE, 1)
        time.sleep(1.5)
        api.tree("big")
        assert is_whole(alone)

        [export] = stalled(api, stack, REQUESTS["json"], 1)
        time.sleep(1)
        trees = stalled(api, stack, WHOLE, 6)
        assert not is_whole(export)
        assert {is_whole(answer) for answer in trees} == {True, False}
    assert "Traceback" not in api.service.log.read_text()


def test_twelve_clients_that_read_all_get_the_whole_answer(api):
    def size(_):
        # Not through `api`, whose check of one answer would keep the other threads from reading.
        url = api.url + WHOLE[1]
        answer = urllib3.request("POST", url, body=WHOLE[2], retries=False, timeout=60)
        assert answer.status == 200
        return len(answer.data)

    with ThreadPoolExecutor(12) as threads:
        assert set(threads.map(size, range(12))) == {size(None)}
