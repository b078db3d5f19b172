"""A list of wanted triggers, and reading one from a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.triggers.names import plain_name
from domain.triggers.trigger import MAX_TRIGGERS, Trigger, TriggerFields, read_fields

_ULID = re.compile("[0-7][0-9A-HJKMNP-TV-Z]{25}")
_LIST = msgspec.json.Decoder(list[msgspec.Raw])


class TriggerSpec(NamedTuple):
    """One wanted trigger. `place` says which entry it is, in errors."""

    place: str
    id: str | None
    fields: TriggerFields


@dataclass(frozen=True)
class Wanted:
    """The triggers that should exist, within a scope.

    The scope is the triggers of `owner`, or those with no owner if that is None. With
    `every_owner`, it is all triggers.
    """

    specs: list[TriggerSpec]
    prune: bool
    owner: str | None = None
    every_owner: bool = False
    take_over: bool = False  # If true, a spec may name a trigger outside the scope.

    def covers(self, trigger: Trigger) -> bool:
        return self.every_owner or trigger.owner == self.owner


def read_wanted(document: bytes, prune: bool, take_over: bool) -> Wanted:
    """A list of triggers: bare, or under `triggers` or `items` and beside its `owner`."""
    total, owner = 0, None
    if not document.startswith(b"["):
        fields = jsontext.fields_of(document, "What is not a list of triggers")
        lists = [fields[key] for key in ("triggers", "items") if key in fields]
        if len(lists) != 1:
            raise InvalidError("Give a list of triggers: bare, or under one of triggers or items")
        document, owner = bytes(lists[0]), _read_owner(fields)
        if prune and "totalCount" in fields:
            total = jsontext.value_of(fields["totalCount"], int, "totalCount")
    try:
        items = jsontext.parse(document, _LIST)
    except InvalidError as error:
        raise InvalidError(f"The triggers must be a list: {error}") from None
    if len(items) > MAX_TRIGGERS:
        raise InvalidError(f"The list has {len(items):,} triggers; the limit is {MAX_TRIGGERS:,}")
    if total > len(items):
        raise InvalidError(f"This is a page of {len(items)} out of {total}; pruning needs them all")
    specs = [_read_spec(position, item, owner) for position, item in enumerate(items, 1)]
    return Wanted(specs, prune, owner, take_over=take_over)


@contextmanager
def prefixing_errors(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{place}: {error}", error.field) from None


def _read_owner(fields: jsontext.Fields) -> str | None:
    """A misspelt or empty owner is refused: read as none, it would prune others' triggers."""
    if "owner" not in fields:
        # Other keys are allowed, since YAML files keep their anchors under them.
        keys = {plain_name(key).lower(): key for key in fields if len(key) < 16}
        for key in get_close_matches("owner", keys, cutoff=0.8):
            raise InvalidError(f"The key {quoted(keys[key])} is unknown; is it owner?", "owner")
        return None
    if fields["owner"] == jsontext.NULL:
        raise InvalidError("owner is null; give it a value, or leave it out for none", "owner")
    return read_fields({"owner": fields["owner"]})["owner"]


def _read_spec(position: int, text: msgspec.Raw, owner: str | None) -> TriggerSpec:
    place = f"Entry {position}"
    given = jsontext.fields_of(text, place)
    if bytes(name := given.get("name", jsontext.NULL)).startswith(b'"'):
        place += f" ({quoted(jsontext.value_of(name, str, 'name'))})"
    with prefixing_errors(place):
        id_text = given.get("id", jsontext.NULL)
        trigger_id = None if id_text == jsontext.NULL else jsontext.value_of(id_text, str, "id")
        if trigger_id is not None and not _ULID.fullmatch(trigger_id):
            raise InvalidError("id must be a ULID; leave it out to match by name", "id")
        if trigger_id is None and "name" not in given:
            raise InvalidError("name is required where there is no id", "name")
        fields = read_fields(given)
        if fields.setdefault("owner", owner) != owner:
            raise InvalidError("owner is given once, at the top, for the whole file", "owner")
        return TriggerSpec(place, trigger_id, fields)
