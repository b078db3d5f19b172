"""REST: which triggers each runtime holds."""

import falcon
import msgspec

from api import requests
from api.responses import send_read
from api.service import Resource
from domain.triggers.runtime_report import RuntimeReport

_REPORT = msgspec.json.Decoder(RuntimeReport)


class Runtimes(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.runtimes.listed())


class Runtime(Resource):
    # Every runtime reports after an edit, and the next edit must not queue behind them.
    kind = "commits"

    def on_put(self, req: falcon.Request, resp: falcon.Response, name: str) -> None:
        self.service.runtime_registry.report(name, requests.body_as(req, _REPORT))
        resp.status = falcon.HTTP_204

    def on_delete(self, req: falcon.Request, resp: falcon.Response, name: str) -> None:
        self.service.runtime_registry.forget(name)
        resp.status = falcon.HTTP_204
