"""Checks tokens where a key is configured. Without one, refuses calls from other sites' pages."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import falcon

from api.requests import RequestCaller
from api.service import READ_VERBS, Resource
from domain.access import ANYONE, Caller
from domain.errors import ForbiddenError, UnauthorizedError
from domain.scope import UNSCOPED
from projections.scope import request_scope

# People paste a header, or its value, where a client asks for the token alone.
_PASTED_HEADER = re.compile(r"\A(authorization:\s*)?bearer\s+", re.IGNORECASE)


@dataclass(frozen=True)
class AccessControl:
    """Middleware. A route's verb that names no rights is closed to everyone."""

    authenticate: Callable[[str], Caller] | None
    origins: frozenset[str]
    loopback_only: bool

    def process_request(self, req: falcon.Request, resp: falcon.Response) -> None:
        request_scope.set(UNSCOPED)  # A thread answers one request after another.
        req.context.access_control = bool(self.authenticate)
        if self.authenticate:
            return  # No origin check is needed: a browser never adds a bearer token by itself.
        host, origin = (req.get_header("Host") or "").lower(), req.get_header("Origin")
        if self.loopback_only and not _names_loopback(host):
            raise ForbiddenError("Without access control, rp-dag answers only as localhost")
        if origin:
            foreign = origin not in self.origins and origin.partition("://")[2] != host
        else:
            is_link = req.get_header("Sec-Fetch-Mode") == "navigate" and req.method in READ_VERBS
            foreign = (
                req.get_header("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link
            )
        if foreign:
            raise ForbiddenError(
                "Another site's page may call only if RP_DAG_CORS_ORIGINS lists it"
            )

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: Resource, params: dict[str, Any]
    ) -> None:
        if not hasattr(resource, f"on_{req.method.lower()}"):
            return  # No handler for this verb: Falcon answers with a 405, or a CORS preflight.
        if (rights := resource.needs.get(req.method, ())) is not None:
            req.context.caller = RequestCaller(self._caller(req))
            req.context.caller.require(*rights)  # This also sets the request's scope.

    def _caller(self, req: falcon.Request) -> Caller:
        if self.authenticate is None:
            return ANYONE
        scheme, _, token = (req.auth or "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise UnauthorizedError("Send a token as Authorization: Bearer ...", token_given=False)
        return self.authenticate(_PASTED_HEADER.sub("", token.strip()))


def _names_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name in ("localhost", "") or name.endswith(".localhost")
