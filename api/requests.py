"""Reading requests: the path, the body, If-Match, and who sent it."""

import re
from codecs import BOM_UTF8
from typing import Any, TypeVar, cast
from urllib.parse import unquote_to_bytes

import falcon
import msgspec

from api.service import READ_VERBS
from domain import jsontext
from domain.access import EDITS, Caller, Right
from domain.errors import InvalidError
from domain.scope import Scope
from domain.triggers.editing import Author
from domain.triggers.versions import Expected
from projections.scope import request_scope

T = TypeVar("T")

MAX_BODY_BYTES = 4 * 1024 * 1024

# The part of an ETag after the version stands for warnings, on which no edit depends.
_TAG = re.compile("(?P<version>(?P<revision>[0-9]{1,16})(?P<hash>-[0-9a-f]+)?)(-[0-9a-f]+)?")


def read_body(req: falcon.Request) -> bytes:
    if req.method in READ_VERBS:
        return b"{}"
    if (req.content_length or 0) <= MAX_BODY_BYTES:
        try:
            # Falcon's bounded_stream would see a chunked body as empty.
            body = req.stream.read(MAX_BODY_BYTES + 1)
        except Exception:  # gunicorn raises its own exception types for broken chunks.
            raise InvalidError("The request body is cut short or wrongly chunked") from None
        if len(body) <= MAX_BODY_BYTES:
            return body.removeprefix(BOM_UTF8).strip() or b"{}"
    limit = MAX_BODY_BYTES // 2**20
    raise falcon.HTTPContentTooLarge(description=f"A request body is at most {limit} MiB")


def body_as(req: falcon.Request, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return jsontext.parse(req.context.body, decoder)
    except InvalidError as error:
        raise InvalidError(f"Invalid request body: {error}") from None


def edit_bytes(req: falcon.Request) -> bytes:
    body: bytes = req.context.body
    if jsontext.has_lone_surrogate(body):
        raise InvalidError(
            "The body holds half a surrogate pair (such as \\ud83d), which is not text"
        )
    return body


def edit_body(req: falcon.Request) -> jsontext.Fields:
    return jsontext.fields_of(edit_bytes(req), "The request body")


class RequestCaller:
    """A token's bearer within one request, which reaches only what every required right does."""

    def __init__(self, token: Caller) -> None:
        self.token = token
        self.subject = token.subject

    @property
    def scope(self) -> Scope:
        return request_scope.get()

    @property
    def rights(self) -> frozenset[Right]:
        """Those that hold for everything that this request reaches."""
        scopes = self.token.scopes
        return frozenset(right for right in scopes if scopes[right].covers(self.scope))

    def require(self, *any_of: Right) -> None:
        self.token.require(*any_of)
        request_scope.set(self.scope.intersection(self.token.scope_of(*any_of)))


def caller(req: falcon.Request) -> RequestCaller:
    return cast(RequestCaller, req.context.caller)


def author(req: falcon.Request, reason: str | None) -> Author:
    who = caller(req)
    if not who.token.rights.isdisjoint(EDITS.values()):
        who.require(*EDITS.values())  # So a dry run has the scope that the edit would have.
    return Author(who.subject, reason, lambda kind: who.require(EDITS[kind]), who.scope)


def expected(req: falcon.Request) -> Expected:
    """What If-Match names. Weak tags count, since proxies weaken what they gzip."""
    if req.get_header("If-Match") is None:
        return None
    if not req.if_match:  # The usual cause is a variable that was not set.
        raise InvalidError("If-Match is blank; give an ETag, or leave the header out", "If-Match")
    if "*" in req.if_match:
        return None
    tags = filter(None, map(_TAG.fullmatch, req.if_match))
    return [tag["version"] if tag["hash"] else int(tag["revision"]) for tag in tags]


class RawPaths:
    """Middleware that routes on the path as it was sent, so an id may hold an encoded slash."""

    def process_request(self, req: falcon.Request, resp: falcon.Response) -> None:
        target = req.env.get("RAW_URI", "")
        if target.startswith("/"):
            req.path = target.partition("?")[0]

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: object, params: dict[str, Any]
    ) -> None:
        for name, segment in params.items():
            # Clients drop the segments "." and ".." even if escaped, so such ids come after a ";".
            segment = segment[1:] if segment in (";.", ";..") else segment
            params[name] = unquote_to_bytes(segment.encode("latin-1", "replace")).decode(
                errors="replace"
            )
