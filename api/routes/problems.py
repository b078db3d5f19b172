"""REST: what needs attention, and what operators say of an error group."""

import falcon
import msgspec

from api import requests
from api.responses import send, send_read
from api.routes.executions import read_mark
from api.service import Resource
from domain import access


class Problems(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        owner, limit = requests.text(req, "owner"), requests.number(req, "limit", 1, 10_000) or 200
        with_patterns = access.READ_TREES in requests.caller(req).rights
        send_read(req, resp, self.service.problems.page(owner, limit, with_patterns))


class Resolution(Resource):
    def on_put(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.lag.wait()
        self.service.error_marks.resolve(id, mark := read_mark(self.service, req))
        send(resp, mark)

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.error_marks.undo(id, "resolved")
        resp.status = falcon.HTTP_204


class Mute(Resource):
    def on_put(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        mark, milliseconds = read_mark(self.service, req), requests.duration(req, "for")
        until = self.service.error_marks.mute(id, mark, milliseconds)
        send(resp, msgspec.to_builtins(mark) | {"until": until})

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.error_marks.undo(id, "muted")
        resp.status = falcon.HTTP_204
