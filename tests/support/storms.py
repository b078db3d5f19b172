"""Heavy loads on the log, and a bystander that commits a small run every 100 ms meanwhile."""

import json
import multiprocessing
import os
import threading
import time
from contextlib import contextmanager
from functools import partial
from string import ascii_lowercase

import redis
import urllib3

from domain.batching import batches
from tests.support.entries import node, run, sub
from tests.support.servers import wait_for

MIB = 2**20


class Runtime:
    """It calls the service with no check of the answers' shape, and never retries."""

    def __init__(self, url, cache_url):
        self._url, self._cache = url, redis.Redis.from_url(cache_url)
        self._pool = urllib3.PoolManager(maxsize=4, retries=False, timeout=60)

    def call(self, method, path, body=None):
        answer = self._pool.request(method, self._url + path, json=body)
        assert answer.status < 300, answer.data
        return answer.json() if answer.data else None

    def commit(self, entries, keys_at_once=64):
        """Gives the seconds that the last commit took."""
        encoded = ((key, json.dumps(entry)) for key, entry in entries)
        for batch in batches(encoded, lambda _: 1, keys_at_once):
            self._cache.mset(values := dict(batch))
            began = time.perf_counter()
            verdict = self.call("POST", "/v1/commits", {"keys": list(values)})
            seconds = time.perf_counter() - began
            assert verdict["failed"] == [], verdict
            self._cache.delete(*values)
        return seconds

    def errors_of(self, workflow):
        """Once the projector has caught up."""
        read = partial(self.call, "GET", f"/v1/errors?workflow={workflow}")
        answer = wait_for(lambda: "behind" not in (found := read()) and found, 150)
        assert "setAside" not in answer
        return sorted(group["count"] for group in answer["items"])


def _stand_by(url, cache_url, stopping, results):
    runtime, waits = Runtime(url, cache_url), []
    while not stopping.wait(0.1):
        name = f"bystander-{os.urandom(6).hex()}"
        try:
            waits.append(runtime.commit([run(name, workflow="bystander"), node(name, 1)]))
        except (AssertionError, urllib3.exceptions.HTTPError):
            waits.append(None)
    results.put(waits)


@contextmanager
def bystander(url, cache_url):
    """Gives a list that then holds the seconds of each commit, or None for one that was refused.

    It has a process of its own, so that the load's work in this one does not delay it.
    """
    context = multiprocessing.get_context("fork")
    stopping, results, waits = context.Event(), context.Queue(), []
    process = context.Process(target=_stand_by, args=(url, cache_url, stopping, results))
    process.start()
    try:
        time.sleep(0.3)
        yield waits
    finally:
        stopping.set()
        waits += results.get(timeout=70)
        process.join()


def _word(number):
    """Letters only, so that no pattern masks it."""
    return "z" + "".join(ascii_lowercase[number // 26**place % 26] for place in range(3))


def _failed(run_id, workflow, error, **fields):
    return run(run_id, "failed", workflow=workflow, error=error, **fields)


def ring(runtime, name):
    ids = [f"{name}-{n}" for n in range(50)]
    runtime.commit(_failed(run_id, name, "boom") for run_id in ids)
    assert runtime.errors_of(name) == [50]
    runtime.commit(sub(ids[n - 1], 1, ids[n], "failed", error="boom") for n in range(50))
    assert runtime.errors_of(name) == [1]


def sql_error(number):
    """About 4 KB, with a pattern of its own."""
    columns = ", ".join(f"orders.{_word(number + column)} AS c{column}" for column in range(190))
    return f"ProgrammingError: no such {_word(number)} in SELECT {columns} FROM orders"


def distinct_sql_errors(runtime, name):
    def entries():
        for n in range(2000):
            error = sql_error(n)
            yield _failed(f"{name}-{n}", name, error)
            yield node(f"{name}-{n}", 1, "failed", error=error)

    def read():
        while not done.wait(0.2):
            runtime.call("GET", "/v1/errors?limit=30")

    done, reader = threading.Event(), threading.Thread(target=read)
    reader.start()
    try:
        runtime.commit(entries())
        assert runtime.errors_of(name) == [1] * 2000
    finally:
        done.set()
        reader.join()


def huge_and_nested_errors(runtime, name):
    nested = {"message": "deep"}
    for _ in range(250):
        nested = {"error": nested, "code": list(range(100))}
    for n, error in enumerate(["no 'such' row, " * MIB, nested]):
        entries = _failed(f"{name}-{n}", name, error), node(f"{name}-{n}", 1, "failed", error=error)
        runtime.commit(entries, keys_at_once=1)
    assert runtime.errors_of(name) == [1, 1]


def chain_of_failures(runtime, name):
    def entries():
        for n in range(2000):
            parent_id = f"{name}-{n - 1}" if n else None
            yield _failed(f"{name}-{n}", name, f"the {_word(n)} broke", parentExecutionId=parent_id)
            if n < 1999:
                yield sub(f"{name}-{n}", 1, f"{name}-{n + 1}")
            yield node(f"{name}-{n}", 1 + (n < 1999), "failed", error=f"the {_word(n)} broke")

    runtime.commit(entries())
    assert runtime.errors_of(name) == [1] * 2000


def many_failed_nodes(runtime, name):
    nodes = (node(name, seq, "failed", error=f"row {seq} is bad") for seq in range(1, 50_001))
    runtime.commit([run(name, "running", workflow=name)])
    runtime.commit(nodes, keys_at_once=256)
    runtime.commit([_failed(name, name, "row 50000 is bad")])
    assert runtime.errors_of(name) == [1]


def store_huge_tree(runtime, name, megabytes=600):
    runtime.commit([run(name, workflow=name)])
    nodes = (node(name, seq + 1, result=os.urandom(100_000).hex()) for seq in range(megabytes * 5))
    runtime.commit(nodes, keys_at_once=30)


def erase(runtime, name, is_deleted):
    runtime.call("DELETE", f"/v1/executions/{name}")
    wait_for(is_deleted, 120)


STORMS = {
    "a ring of failed runs": ring,
    "2,000 distinct 4 KB errors and a reader": distinct_sql_errors,
    "a 16 MB and a nested error": huge_and_nested_errors,
    "a chain of 2,000 failures": chain_of_failures,
    "50,000 failed nodes": many_failed_nodes,
}
