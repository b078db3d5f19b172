"""What a platform asks of any service: health, readiness, metrics and a description of itself."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

import falcon
import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from api import requests
from api.middleware.monitoring import Monitoring
from api.openapi_document import describe
from api.queries import takes
from api.responses import send, send_read
from api.service import Needs, Resource, Service, UnlimitedResource
from domain.errors import InvalidError
from domain.parameters import Param, Since, Until
from domain.scope import UNSCOPED, Scope


class Health(UnlimitedResource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, {"status": "ok", "accessControl": req.context.access_control})


class Readiness(UnlimitedResource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        outages = self.service.outages()
        checks = {"bus": "off"} | {name: "down" if why else "up" for name, why in outages.items()}
        # The service is ready without the bus: edits work, and are announced once it is back.
        if outage := outages["database"] or outages["cache"]:
            # This route is public, so only the log names the cause.
            req.context.outage = outage
            resp.status, resp.retry_after = falcon.HTTP_503, 1
        send(resp, {"ready": outage is None, "checks": checks})


class Metrics(UnlimitedResource):
    def __init__(self, service: Service, monitoring: Monitoring, **needs: Needs) -> None:
        super().__init__(service, **needs)
        self._monitoring = monitoring

    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        resp.content_type, resp.data = CONTENT_TYPE_PLAIN_0_0_4, self._monitoring.exposition()


class TypedTimes(msgspec.Struct):
    since: Since = None
    until: Until = None
    at: Annotated[int | None, Param("Any other time.", format="time")] = None


class Times(UnlimitedResource):
    @takes(TypedTimes)
    def on_get(self, req: falcon.Request, resp: falcon.Response, times: TypedTimes) -> None:
        if times.since is not None and times.until is not None and times.since > times.until:
            raise InvalidError("The period ends before it starts", "until")
        send_read(req, resp, times)


class Me(UnlimitedResource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        token = requests.caller(req).token
        widest = token.scope_of(*token.rights)
        scopes = {right.method: scope for right, scope in sorted(token.scopes.items())}
        me: dict[str, object] = {"subject": token.subject, "methods": list(scopes)}
        if widest != UNSCOPED:
            me["scope"] = _shown(widest)
        if narrower := {method: _shown(own) for method, own in scopes.items() if own != widest}:
            me["narrowerScopes"] = narrower
        send_read(req, resp, me | {"accessControl": req.context.access_control})


def _shown(scope: Scope) -> dict[str, list[str] | None]:
    return {name: None if own is None else sorted(own) for name, own in scope._asdict().items()}


class OpenApi(UnlimitedResource):
    def __init__(self, service: Service, routes: Mapping[str, Resource], **needs: Needs) -> None:
        super().__init__(service, **needs)
        self._routes = routes

    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.document)

    @cached_property
    def document(self) -> bytes:
        return describe(self._routes)
