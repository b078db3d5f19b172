"""REST: which triggers each runtime holds."""

import falcon
import msgspec

from api import requests
from api.responses import send, send_read
from api.service import RequestKind, Resource
from domain.triggers.rollout import SavedEdit
from domain.triggers.runtime_report import RuntimeReport

_REPORT = msgspec.json.Decoder(RuntimeReport)
_EDIT = msgspec.json.Decoder(SavedEdit)


class Runtimes(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.runtimes.listed())


class Rollout(Resource):
    """This read is a POST, since an edit may name more scripts than a URL can hold."""

    def kind_of(self, verb: str) -> RequestKind:
        return "reads"

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, self.service.runtimes.rollout(requests.body_as(req, _EDIT)))


class Runtime(Resource):
    # Every runtime reports after an edit, and the next edit must not queue behind them.
    kind = "commits"

    def on_put(self, req: falcon.Request, resp: falcon.Response, name: str) -> None:
        self.service.runtime_registry.report(name, requests.body_as(req, _REPORT))
        resp.status = falcon.HTTP_204

    def on_delete(self, req: falcon.Request, resp: falcon.Response, name: str) -> None:
        self.service.runtime_registry.forget(name)
        resp.status = falcon.HTTP_204
