"""The OpenAPI document: openapi.yaml, with what the routes and code generators add to it."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from ruamel.yaml import YAML

from api.queries import parameters_of
from api.service import Resource

Schema = dict[str, Any]


def describe(routes: Mapping[str, Resource]) -> bytes:
    """openapi.yaml as JSON, with the query parameters that each route takes."""
    document = msgspec.json.decode(handwritten_openapi())
    for path, resource in routes.items():
        for verb in resource.needs.keys() - {"HEAD"}:
            operation = document["paths"][path][verb.lower()]
            for parameter in parameters_of(resource.handler_of(verb)).values():
                operation.setdefault("parameters", []).append(parameter.openapi())
    return msgspec.json.encode(document)


@cache
def handwritten_openapi() -> bytes:
    """It is kept as JSON, so that no two operations share a list through a YAML anchor."""
    document = YAML(typ="safe").load((files("api") / "openapi.yaml").read_bytes())
    _spell_out_for_generators(document, document["components"]["schemas"])
    return msgspec.json.encode(document)


def _spell_out_for_generators(part: object, named: Mapping[str, Schema]) -> None:
    """Writes out what JSON Schema implies and code generators miss."""
    if isinstance(part, list):
        for item in part:
            _spell_out_for_generators(item, named)
    if not isinstance(part, dict):
        return
    if "$ref" in part and part.keys() - {"$ref", "description"}:
        # Generators ignore the members that a schema adds beside its reference.
        part |= _resolved(part, named)
        del part["$ref"]
    if isinstance(part.get("const"), bool):
        # Without a type, openapi-python-client writes a syntax error.
        part["type"] = "boolean"
    if part.get("type") in ("object", ["object", "null"]):
        described = part.get("properties", {}).keys()
        if not described or set(part.get("required", ())) - described:
            # openapi-typescript allows only the members that are described.
            part.setdefault("additionalProperties", True)
    _spell_out_for_generators(list(part.values()), named)


def _resolved(schema: Schema, named: Mapping[str, Schema]) -> Schema:
    if "$ref" not in schema:
        return schema
    added = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
    return _merged(named[schema["$ref"].rpartition("/")[2]], added, named)


def _merged(base: Schema, added: Schema, named: Mapping[str, Schema]) -> Schema:
    """One schema with the members of both."""
    base, added = _resolved(base, named), _resolved(added, named)
    merged, shared = base | added, base.keys() & added.keys()
    if "required" in shared:
        merged["required"] = list(dict.fromkeys(base["required"] + added["required"]))
    if "items" in shared:
        merged["items"] = _merged(base["items"], added["items"], named)
    if "properties" in shared:
        old, new = base["properties"], added["properties"]
        both = {name: _merged(old[name], new[name], named) for name in old.keys() & new.keys()}
        merged["properties"] = old | new | both
    return merged
