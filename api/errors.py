"""The one place where failures become HTTP answers."""

from http import HTTPStatus
from typing import Any

import falcon

from api.responses import send
from domain.errors import (
    ConflictError,
    ErasedError,
    ForbiddenError,
    HistoryDamagedError,
    InvalidError,
    NotFoundError,
    StaleError,
    UnauthorizedError,
    UnavailableError,
    UnknownRunError,
    WholeTreeError,
)

METHODS_PREFIX = "/services/"

_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHORIZED_INVALID_TOKEN",
    403: "FORBIDDEN_PERMISSION",
    404: "NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    409: "CONFLICT",
    410: "GONE",
    412: "PRECONDITION_FAILED",
    413: "PAYLOAD_TOO_LARGE",
    503: "UNAVAILABLE",
}


def answer_error(
    req: falcon.Request, resp: falcon.Response, error: Exception, params: dict[str, Any]
) -> None:
    message, members = str(error), dict[str, object]()
    match error:
        case InvalidError():
            status, members = 400, {"field": error.field} if error.field else {}
        case UnknownRunError() if error.candidates:
            status, members = 404, {"candidates": error.candidates}
        case NotFoundError():
            status = 404
        case ErasedError():
            status, members = 410, {"erasure": error.erasure}
        case UnauthorizedError():
            status = 401
            resp.set_header("WWW-Authenticate", "Bearer")
        case ForbiddenError():
            status = 403
        case HistoryDamagedError():
            status, members = 409, {"revision": error.revision}
        case WholeTreeError():
            status, members = 409, {"tree": error.tree}
        case ConflictError():
            status = 409
        case StaleError():
            status, members = 412, {"current": error.current} if error.current else {}
        case UnavailableError():
            # The cause may name hosts and users, so only the operator's log gets it.
            req.context.outage = error
            status, message = 503, f"The {error.dependency} is unavailable; try again shortly"
            resp.retry_after = 1
        case falcon.HTTPError():
            status = error.status_code
            message = error.description or _no_route(req, status)
            resp.set_headers(error.headers or {})
        case _:
            req.context.crash = error
            status, message = 500, "rp-dag failed; its log has the cause"

    resp.status, code = status, _CODES.get(status, "INTERNAL")
    if isinstance(error, UnauthorizedError) and not error.token_given:
        code = "UNAUTHORIZED_MISSING_TOKEN"
    elif isinstance(error, HistoryDamagedError):
        code = "HISTORY_DAMAGED"
    resp.delete_header("ETag")
    resp.content_type = falcon.MEDIA_JSON
    if req.path.startswith(METHODS_PREFIX):
        send(resp, {"error": message, "code": code})
    else:
        resp.content_type = "application/problem+json"
        problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
        send(resp, problem | {"detail": message, "code": code} | members)


def _no_route(req: falcon.Request, status: int) -> str:
    if status == 405:
        return f"This route does not take {req.method}; the Allow header lists what it takes"
    return "There is no such route or method; /openapi.json lists them"
