"""Making the set agree with a list of wanted triggers, from a file or from a past revision."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from ulid import ULID

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.triggers.trigger import MAX_TRIGGERS, Trigger, TriggerFields, read_fields
from domain.triggers.trigger_set import EditMetadata, TriggerSet

_ULID = re.compile("[0-7][0-9A-HJKMNP-TV-Z]{25}")
_LIST = msgspec.json.Decoder(list[msgspec.Raw])


class TriggerSpec(NamedTuple):
    """One wanted trigger. `place` says which entry it is, in errors."""

    place: str
    id: str | None
    fields: TriggerFields


def read_specs(document: bytes, prune: bool) -> list[TriggerSpec]:
    """A list of triggers: bare, or under `triggers` or `items`."""
    total = 0
    if not document.startswith(b"["):
        fields = jsontext.fields_of(document, "What is not a list of triggers")
        lists = [fields[key] for key in ("triggers", "items") if key in fields]
        if len(lists) != 1:
            raise InvalidError("Give a list of triggers: bare, or under one of triggers or items")
        document = bytes(lists[0])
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
    return [_read_spec(position, item) for position, item in enumerate(items, 1)]


def apply_specs(
    specs: list[TriggerSpec], prune: bool, draft: TriggerSet, metadata: EditMetadata
) -> list[Trigger]:
    """Edit the draft. Gives the wanted triggers as they then stand."""
    wanted = _match_to_ids(draft, specs)
    if prune:
        for trigger_id in [known for known in draft.triggers if known not in wanted]:
            draft.delete(trigger_id, metadata)
    for trigger_id, spec in wanted.items():
        with _prefixing_errors(spec.place):
            draft.put(trigger_id, spec.fields, metadata)
    return [draft.get(trigger_id) for trigger_id in wanted]


def _read_spec(position: int, text: msgspec.Raw) -> TriggerSpec:
    place = f"Entry {position}"
    fields = jsontext.fields_of(text, place)
    if bytes(name := fields.get("name", jsontext.NULL)).startswith(b'"'):
        place += f" ({quoted(jsontext.value_of(name, str, 'name'))})"
    with _prefixing_errors(place):
        given = fields.get("id", jsontext.NULL)
        trigger_id = None if given == jsontext.NULL else jsontext.value_of(given, str, "id")
        if trigger_id is not None and not _ULID.fullmatch(trigger_id):
            raise InvalidError("id must be a ULID; leave it out to match by name", "id")
        if trigger_id is None and "name" not in fields:
            raise InvalidError("name is required where there is no id", "name")
        return TriggerSpec(place, trigger_id, read_fields(fields))


def _match_to_ids(draft: TriggerSet, specs: list[TriggerSpec]) -> dict[str, TriggerSpec]:
    claimed = {spec.id for spec in specs}
    by_name = defaultdict(list)
    for trigger in draft.triggers.values():
        if trigger.id not in claimed:
            by_name[trigger.name].append(trigger.id)

    wanted: dict[str, TriggerSpec] = {}
    for spec in specs:
        ids = [spec.id] if spec.id else by_name[spec.fields["name"]]
        if not ids:
            ids.append(str(ULID()))
        with _prefixing_errors(spec.place):
            if len(ids) > 1:
                listed = ", ".join(ids[:5])
                raise InvalidError(f"name is ambiguous; add the id of one of {listed}", "name")
            if earlier := wanted.get(ids[0]):
                field = "id" if spec.id else "name"
                raise InvalidError(f"{field} repeats that of {earlier.place.lower()}", field)
        wanted[ids[0]] = spec
    return wanted


@contextmanager
def _prefixing_errors(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{place}: {error}", error.field) from None
