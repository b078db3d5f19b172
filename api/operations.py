"""What a platform asks of any service: health, readiness and a description of itself."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files

import falcon
import msgspec
from ruamel.yaml import YAML

from api.responses import send, send_read
from api.service import Resource
from domain.errors import UnavailableError


class Health(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, {"status": "ok"})


class Readiness(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        probes = self.service.probes
        # Side by side, so that two frozen servers cost one timeout.
        with ThreadPoolExecutor(len(probes)) as threads:
            checks = {"bus": "off"} | dict(
                zip(probes, threads.map(_state, probes.values()), strict=True)
            )
        # Edits are announced when the bus returns, so nothing has to wait for it.
        ready = all(state == "up" for name, state in checks.items() if name != "bus")
        if not ready:
            resp.status, resp.retry_after = falcon.HTTP_503, 1
        send(resp, {"ready": ready, "checks": checks})


class OpenApi(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, openapi_document())


@cache
def openapi_document() -> bytes:
    document = YAML(typ="safe").load((files("api") / "openapi.yaml").read_bytes())
    return msgspec.json.encode(document)


def _state(probe: Callable[[], object]) -> str:
    try:
        probe()
    except UnavailableError:
        return "down"
    return "up"
