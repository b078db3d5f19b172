"""REST: the execution log."""

import falcon
import msgspec

from api import requests
from api.responses import send, send_read
from api.service import Resource, Service
from domain.commit import Verdict
from domain.entries import STATES
from domain.filters import Condition, Group


class _Keys(msgspec.Struct):
    keys: list[str]


_KEYS = msgspec.json.Decoder(_Keys)


def commit(service: Service, req: falcon.Request) -> Verdict:
    return service.committer.commit(requests.body_as(req, _KEYS).keys)


class Commits(Resource):
    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, commit(self.service, req))


class Executions(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        wanted = [
            Condition("status", "eq", requests.choice(req, "status", STATES)),
            Condition("workflow", "eq", requests.text(req, "workflow")),
        ]
        selection = Group("AND", tuple(c for c in wanted if c.value is not None))
        limit = requests.number(req, "limit", 1, 1000) or 50
        send_read(req, resp, self.service.runs.page(selection, requests.text(req, "cursor"), limit))


class Execution(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        send_read(req, resp, self.service.runs.record(id))


class Tree(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        send_read(req, resp, self.service.trees.whole(id))


class Node(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str, seq: str) -> None:
        send_read(req, resp, self.service.runs.node(id, requests.whole_number(seq, "seq")))


class Stats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.stats.overview())
