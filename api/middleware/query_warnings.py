"""Warnings about query parameters that had no effect."""

import json
from collections.abc import Mapping
from difflib import get_close_matches

import falcon
import msgspec

from api.queries import Parameter
from domain import jsontext
from domain.errors import InvalidError

HEADER = "Rp-Dag-Warnings"

# These answer with a runtime's entry, where a `warnings` member would be the runtime's own.
_ENTRY_ROUTES = ("/v1/executions/{id}", "/v1/executions/{id}/nodes/{seq}")
# Proxies refuse an answer whose headers pass a few kilobytes.
_MOST_NAMED = 5
_LONGEST_NAME = 32
_MEMBERS = msgspec.json.Decoder(jsontext.Fields)


class QueryWarnings:
    """Warnings go in a header, and also in the body where that is ours to change."""

    def process_response(
        self, req: falcon.Request, resp: falcon.Response, resource: object, succeeded: bool
    ) -> None:
        if not req.params or resp.status_code >= 300 or req.method == "OPTIONS":
            return
        if not (warnings := _warnings(req)):
            return
        resp.set_header(HEADER, json.dumps(warnings, separators=(",", ":")))
        route = req.uri_template or ""
        is_json = resp.content_type in (None, falcon.MEDIA_JSON)
        if resp.data and is_json and route.startswith("/v1/") and route not in _ENTRY_ROUTES:
            resp.data = _with_warnings(resp.data, warnings)


def refuse_ignored_parameters(req: falcon.Request) -> None:
    """An erasure cannot be undone, so a misspelt filter or dryRun must not widen it."""
    if warnings := _warnings(req):
        raise InvalidError(f"Nothing was done. {warnings[0]['message']}")


def _warnings(req: falcon.Request) -> list[dict[str, str]]:
    known: Mapping[str, Parameter] = getattr(req.context, "parameters", {})
    ignored = [
        name
        for name, value in req.params.items()
        if name not in known
        or (not known[name].declared.repeatable and isinstance(value, list) and len(set(value)) > 1)
    ]
    warnings = [_warning(name, known) for name in ignored[:_MOST_NAMED]]
    if unnamed := len(ignored[_MOST_NAMED:]):
        message = f"Further parameters were ignored, wholly or in part: {unnamed}"
        warnings.append({"code": "unknown_parameter", "message": message})
    return warnings


def _warning(name: str, known: Mapping[str, Parameter]) -> dict[str, str]:
    if name in known:
        message = f"The parameter {name!r} takes one value; only the last was used"
        return {"code": "repeated_parameter", "message": message}
    name = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "..."
    message = f"The parameter {name!r} is unknown here and was ignored"
    if nearest := get_close_matches(name.lower(), known, n=1):
        message += f"; did you mean {nearest[0]!r}?"
    return {"code": "unknown_parameter", "message": message}


def _with_warnings(body: bytes, warnings: list[dict[str, str]]) -> bytes:
    members = jsontext.decode(body, _MEMBERS)
    if members and "warnings" not in members:
        # They are spliced in, since decoding would replace half a surrogate pair in an entry.
        return b'%b,"warnings":%b}' % (body.rstrip()[:-1], msgspec.json.encode(warnings))
    earlier = msgspec.json.decode(members.get("warnings", b"[]"))
    return msgspec.json.encode(members | {"warnings": earlier + warnings})
