"""Reading requests: bodies, query parameters and path segments."""

import re
from codecs import BOM_UTF8
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

import falcon
import msgspec

from domain import jsontext
from domain.editing import Author
from domain.errors import InvalidError, quoted

T = TypeVar("T")

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_NUMBER = 2**53


class RawPaths:
    """Routes on the path as it was sent, so that an id may hold an encoded slash."""

    def process_request(self, req: falcon.Request, resp: falcon.Response) -> None:
        target = req.env.get("RAW_URI", "")
        if target.startswith("/"):
            req.path = target.partition("?")[0]

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: object, params: dict[str, Any]
    ) -> None:
        for name, segment in params.items():
            # Browsers and HTTP libraries resolve "." and ".." however they are escaped.
            segment = segment[1:] if segment in (";.", ";..") else segment
            params[name] = unquote_to_bytes(segment.encode("latin-1", "replace")).decode(
                errors="replace"
            )


def body_bytes(req: falcon.Request) -> bytes:
    if (req.content_length or 0) <= MAX_BODY_BYTES:
        try:
            # Not bounded_stream, which sees a chunked body as empty.
            body = req.stream.read(MAX_BODY_BYTES + 1)
        except Exception:  # The server has exceptions of its own for broken chunks.
            raise InvalidError("The request body is cut short or wrongly chunked") from None
        if len(body) <= MAX_BODY_BYTES:
            return body.removeprefix(BOM_UTF8).strip() or b"{}"
    limit = MAX_BODY_BYTES // 2**20
    raise falcon.HTTPContentTooLarge(description=f"A request body is at most {limit} MiB")


def body_as(req: falcon.Request, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return jsontext.parse(body_bytes(req), decoder)
    except InvalidError as error:
        raise InvalidError(f"Invalid request body: {error}") from None


def edit_body(req: falcon.Request) -> jsontext.Fields:
    body = body_bytes(req)
    if jsontext.has_lone_surrogate(body):
        raise InvalidError(
            "The body holds half a surrogate pair (such as \\ud83d), which is not text"
        )
    return jsontext.fields_of(body, "The request body")


def author(req: falcon.Request, reason: str | None = None) -> Author:
    return Author("anonymous", reason or text(req, "reason"))


def text(req: falcon.Request, name: str) -> str | None:
    return req.get_param(name) or None


def number(req: falcon.Request, name: str, least: int = 0, most: int = MAX_NUMBER) -> int | None:
    value = req.get_param(name)
    return None if value is None else whole_number(value, name, least, most)


def whole_number(value: str, name: str, least: int = 0, most: int = MAX_NUMBER) -> int:
    if not re.fullmatch("[0-9]{1,16}", value) or not least <= int(value) <= most:
        bounds = f"from {least}" + (f" to {most:,}" if most < MAX_NUMBER else "")
        raise InvalidError(f"{name} must be a whole number {bounds}, not {quoted(value)}", name)
    return int(value)


def choice(req: falcon.Request, name: str, options: tuple[str, ...]) -> str | None:
    value = req.get_param(name)
    if value is not None and value not in options:
        raise InvalidError(f"{name} must be one of {', '.join(options)}, not {quoted(value)}", name)
    return value


def flag(req: falcon.Request, name: str) -> bool | None:
    value = choice(req, name, ("true", "false"))
    return None if value is None else value == "true"
