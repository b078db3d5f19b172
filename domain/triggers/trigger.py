"""A trigger, and what a caller may say about one."""

import json
from collections import Counter
from typing import TypedDict

import msgspec

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.topic_patterns import check_pattern
from domain.triggers.names import check_owner
from domain.triggers.schedule import Expect, read_expect

MAX_TRIGGERS = 10_000
MAX_PARAMS_BYTES = 64 * 1024
MAX_TEXT_LENGTH = 1000
NO_PARAMS = msgspec.Raw()

REQUIRED_FIELDS = ("name", "topic", "script")
EDITABLE_FIELDS = (*REQUIRED_FIELDS, "params", "enabled", "owner", "expect")
READ_ONLY_FIELDS = ("id", "createdAt", "updatedAt", "revision", "warnings")


class Trigger(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Absent fields are not encoded, so adding a field changes no stored event and no ETag."""

    id: str
    name: str
    topic: str
    script: str
    params: msgspec.Raw = NO_PARAMS
    params_hidden: bool = False  # True only in what a scoped token is shown, and never stored.
    enabled: bool
    owner: str | None = None
    expect: Expect | None = None
    created_at: str
    updated_at: str
    revision: int


TRIGGER = msgspec.json.Decoder(Trigger)


class TriggerFields(TypedDict, total=False):
    """Checked values for some of a trigger's editable fields."""

    name: str
    topic: str
    script: str
    params: msgspec.Raw
    enabled: bool
    owner: str | None
    expect: Expect | None


def read_fields(given: jsontext.Fields) -> TriggerFields:
    fields = TriggerFields()
    for field, text in given.items():
        match field:
            case "name":
                fields["name"] = _text(text, field)
            case "script":
                fields["script"] = _text(text, field)
            case "topic":
                fields["topic"] = check_pattern(_text(text, field))
            case "params":
                fields["params"] = _params(text)
            case "enabled":
                fields["enabled"] = jsontext.value_of(text, bool, field)
            case "owner":
                is_null = text == jsontext.NULL
                fields["owner"] = None if is_null else check_owner(_text(text, field))
            case "expect":
                fields["expect"] = read_expect(text)
            case "paramsHidden":
                raise InvalidError(
                    "This trigger was read with a token that does not see its params, so it is "
                    "not whole; read it again with one that does",
                    field,
                )
            case _ if field not in READ_ONLY_FIELDS:
                known = ", ".join(EDITABLE_FIELDS)
                raise InvalidError(f"Unknown field {quoted(field)}; a trigger has {known}", field)
    return fields


def editable_fields(trigger: Trigger) -> TriggerFields:
    return TriggerFields(
        name=trigger.name,
        topic=trigger.topic,
        script=trigger.script,
        params=trigger.params,
        enabled=trigger.enabled,
        owner=trigger.owner,
        expect=trigger.expect,
    )


def changed_fields(before: Trigger, after: Trigger) -> list[str]:
    def same(field: str) -> bool:
        old, new = getattr(before, field), getattr(after, field)
        return jsontext.same_value(old, new) if field == "params" else bool(old == new)

    return [field for field in EDITABLE_FIELDS if not same(field)]


def refuse_repeated_keys(text: bytes | str, field: str | None = None) -> None:
    """Parsers disagree on which of the values counts, and YAML allows no repeat at all."""

    def check(members: list[tuple[str, object]]) -> None:
        if len(dict(members)) < len(members):
            [(key, _)] = Counter(key for key, _ in members).most_common(1)
            raise InvalidError(f"{field or 'an object'} repeats the key {quoted(key)}", field)

    json.loads(text, object_pairs_hook=check, parse_int=str, parse_float=str)


def _text(text: msgspec.Raw, field: str) -> str:
    value = jsontext.value_of(text, str, field)
    if not value.strip():
        raise InvalidError(f"{field} must not be blank", field)
    if len(value) > MAX_TEXT_LENGTH:
        raise InvalidError(f"{field} is longer than {MAX_TEXT_LENGTH} characters", field)
    return value


def _params(text: msgspec.Raw) -> msgspec.Raw:
    if text == jsontext.NULL:
        return NO_PARAMS
    params = jsontext.compact(text)
    if not bytes(params).startswith(b"{"):
        raise InvalidError("params must be a JSON object", "params")
    if len(params) > MAX_PARAMS_BYTES:
        raise InvalidError(f"params is larger than {MAX_PARAMS_BYTES // 1024} KiB", "params")
    refuse_repeated_keys(bytes(params), "params")
    return params
