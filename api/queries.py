"""Reading and describing the query parameters that `domain.parameters.Param` declares."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import wraps
from typing import Any, cast, get_args, get_type_hints

import falcon

from domain.errors import InvalidError, quoted
from domain.parameters import MAX_NUMBER, TIMEZONE, Param, whole_number
from domain.times import duration_ms, read_instant

Handler = Callable[..., Any]

_FLAG = {"true": True, "false": False}


@dataclass(frozen=True)
class Parameter:
    """A field of a query class, with its declaration."""

    field: str
    name: str
    declared: Param
    # bool, int or str. It is str for whatever is parsed from text.
    kind: type
    default: object

    @property
    def choices(self) -> Mapping[str, object]:
        choices = _FLAG if self.kind is bool else self.declared.choices
        return choices if isinstance(choices, Mapping) else {word: word for word in choices}

    def read(self, req: falcon.Request, now: float, zone: tzinfo) -> object:
        declared = self.declared
        if declared.repeatable and (texts := req.get_param_as_list(self.name)):
            if declared.parse:
                return declared.parse(texts)
            return frozenset(self._value(text, now, zone) for text in sorted(texts))
        text = req.get_param(self.name)
        is_free_text = self.kind is str and not declared.choices and not declared.keeps_blank
        if text or (text is not None and not is_free_text):
            return self._value(text, now, zone)
        if self.default is inspect.Parameter.empty:
            raise InvalidError(f"{self.name} is required", self.name)
        return self.default

    def _value(self, text: str, now: float, zone: tzinfo) -> object:
        name, declared = self.name, self.declared
        if choices := self.choices:
            if text not in choices:
                words = ", ".join(choices)
                raise InvalidError(f"{name} must be one of {words}, not {quoted(text)}", name)
            return choices[text]
        if self.kind is int:
            return whole_number(text, name, declared.least, declared.most)
        if declared.format == "time":
            return read_instant(text, now, name, zone)
        if declared.format == "duration":
            return _duration(text, name)
        return declared.parse(text) if declared.parse else text

    def openapi(self) -> dict[str, object]:
        declared = self.declared
        schema: dict[str, object] = {"type": "boolean" if self.kind is bool else "string"}
        default = self.default
        if declared.choices:
            schema = {"enum": list(self.choices)}
            default = next((word for word, v in self.choices.items() if v == default), None)
        elif self.kind is int:
            schema = {"type": "integer", "minimum": declared.least}
            if declared.most < MAX_NUMBER:
                schema["maximum"] = declared.most
        if declared.repeatable:
            schema = {"type": "array", "items": schema}
        if default and isinstance(default, int | str):
            schema["default"] = default
        members = {
            "name": self.name,
            "in": "query",
            "required": declared.required or self.default is inspect.Parameter.empty,
            "schema": {**schema, **declared.schema},
            "description": declared.description,
        }
        return {key: value for key, value in members.items() if value}


_TIMEZONE = Parameter("timezone", "timezone", TIMEZONE, str, UTC)


def takes(*queries: type) -> Callable[[Handler], Handler]:
    """Give a handler an instance of each query class, read from the request.

    They follow its positional arguments. The first of those is a resource or the service.
    A handler that takes a time also takes the zone in which it is read.
    """
    declared = [(query, _parameters(query)) for query in queries]
    by_name = {p.name: p for _, parameters in declared for p in parameters}
    if has_times := any(p.declared.format == "time" for p in by_name.values()):
        by_name["timezone"] = _TIMEZONE

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def reading(owner: Any, req: falcon.Request, *arguments: object, **path: str) -> object:
            req.context.parameters, now = by_name, owner.clock()
            zone = cast(tzinfo, _TIMEZONE.read(req, now, UTC)) if has_times else UTC
            values = (
                query(**{p.field: p.read(req, now, zone) for p in ps}) for query, ps in declared
            )
            return handler(owner, req, *arguments, *values, **path)

        vars(reading)["parameters"] = by_name
        return reading

    return decorate


def parameters_of(handler: Handler) -> Mapping[str, Parameter]:
    return getattr(handler, "parameters", {})


def _parameters(query: type) -> list[Parameter]:
    parameters, signature = [], inspect.signature(query).parameters
    for field, hint in get_type_hints(query, include_extras=True).items():
        for declared in getattr(hint, "__metadata__", ()):
            name = declared.name or re.sub("_(.)", lambda found: found[1].upper(), field)
            is_text = declared.choices or declared.format or declared.parse or declared.repeatable
            kind = str if is_text else (get_args(hint.__origin__) or [hint.__origin__])[0]
            parameters.append(Parameter(field, name, declared, kind, signature[field].default))
    return parameters


def _duration(text: str, name: str) -> int:
    if (milliseconds := duration_ms(f"{text}ms" if text.isdigit() else text)) is None:
        message = f"{name} must be a duration such as 250ms or 5m, not {quoted(text)}"
        raise InvalidError(message, name)
    return milliseconds
