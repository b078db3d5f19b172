"""The OpenAPI document: openapi.yaml, with what the routes and code generators add to it."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from ruamel.yaml import YAML

from api.queries import parameters_of
from api.service import Resource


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
    _spell_out_for_generators(document)
    return msgspec.json.encode(document)


def _spell_out_for_generators(part: Any) -> None:
    """Adds keywords that JSON Schema implies, so it changes nothing about what is valid."""
    if isinstance(part, list):
        for item in part:
            _spell_out_for_generators(item)
    elif isinstance(part, dict):
        _spell_out_for_generators(list(part.values()))
        if isinstance(part.get("const"), bool):
            # Without a type, openapi-python-client writes a syntax error.
            part["type"] = "boolean"
        if part.get("type") in ("object", ["object", "null"]):
            described = part.get("properties", {}).keys()
            if not described or set(part.get("required", ())) - described:
                # openapi-typescript allows only the members that are described.
                part.setdefault("additionalProperties", True)
