"""Calling the service as its users do, in this process or over HTTP."""

import json
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import falcon.testing
import urllib3

from tests.support.openapi import check_answer

SCRIPT = "workflows/a.js"


@dataclass
class Answer:
    status: int
    headers: object
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Caller:
    """Every answer that passes through here is checked against the OpenAPI document."""

    def __init__(self, cache):
        self.cache = cache
        self.headers = {}

    def request(self, method, path, body=None, headers=None, **query):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        target = f"{path}?{urlencode(query, doseq=True)}" if query else path
        answer = self._send(method, target, body, self.headers | (headers or {}))
        check_answer(method, path, answer)
        return answer

    def ok(self, method, path, body=None, **query):
        answer = self.request(method, path, body, **query)
        assert answer.status < 300, answer.content
        return answer.json if answer.content else None

    def get(self, path, **query):
        return self.ok("GET", path, **query)

    def call(self, method, **body):
        return self.ok("POST", f"/services/dag/{method}", body)

    def create(self, name="Unpack", topic="file.uploaded", script=SCRIPT, reason="", **fields):
        trigger = {"name": name, "topic": topic, "script": script, **fields}
        return self.ok("POST", "/v1/triggers", trigger, reason=reason)

    def update(self, trigger, reason="", **fields):
        return self.ok("PATCH", f"/v1/triggers/{trigger['id']}", fields, reason=reason)

    def delete(self, trigger):
        self.ok("DELETE", f"/v1/triggers/{trigger['id']}")

    def put(self, *entries):
        self.cache.mset({k: v if isinstance(v, bytes) else json.dumps(v) for k, v in entries})
        return [key for key, _ in entries]

    def commit(self, *entries):
        return self.call("commitLog", keys=self.put(*entries))

    def store(self, *entries):
        for start in range(0, len(entries), 5000):
            assert self.commit(*entries[start : start + 5000])["reasons"] == {}

    def tree(self, run_id):
        return self.call("executionTree", id=run_id)

    def run_ids(self):
        return {run["id"] for run in self.call("listExecutions", limit=100_000)["items"]}


class InProcess(Caller):
    def __init__(self, app, cache):
        super().__init__(cache)
        self.app = app

    def _send(self, method, target, body, headers):
        path, _, query = target.partition("?")
        result = falcon.testing.simulate_request(
            self.app, method, path, query_string=query, body=body, headers=headers, host="localhost"
        )
        return Answer(result.status_code, result.headers, result.content)


class OverHttp(Caller):
    def __init__(self, url, cache=None):
        super().__init__(cache)
        self.url = url
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=60)

    def _send(self, method, target, body, headers):
        response = self._pool.request(method, self.url + target, body=body, headers=headers)
        return Answer(response.status, response.headers, response.data)


def run_path(run_id, rest=""):
    return f"/v1/executions/{quote(run_id, safe='')}{rest}"
