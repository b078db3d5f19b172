"""Making the set agree with a list of entries, from a file or from its own past."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from ulid import ULID

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.trigger_set import Signature, TriggerSet
from domain.triggers import MAX_TRIGGERS, Settings, Trigger, read_settings, settings_of

_ULID = re.compile("[0-7][0-9A-HJKMNP-TV-Z]{25}")
_LIST = msgspec.json.Decoder(list[msgspec.Raw])


class Entry(NamedTuple):
    label: str
    id: str | None
    settings: Settings


def read_entries(document: bytes, prune: bool) -> list[Entry]:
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
    return [_entry(position, item) for position, item in enumerate(items, 1)]


def entries_of(triggers: Iterable[Trigger]) -> list[Entry]:
    """Entries that put triggers back as they stood."""
    return [Entry(quoted(trigger.name), trigger.id, settings_of(trigger)) for trigger in triggers]


def declare(entries: list[Entry], prune: bool, draft: TriggerSet, signature: Signature) -> None:
    wanted = _identify(draft, entries)
    if prune:
        for trigger_id in [known for known in draft.triggers if known not in wanted]:
            draft.delete(trigger_id, signature)
    for trigger_id, entry in wanted.items():
        with _naming(entry.label):
            draft.put(trigger_id, entry.settings, signature)


def _entry(position: int, text: msgspec.Raw) -> Entry:
    label = f"Entry {position}"
    fields = jsontext.fields_of(text, label)
    if bytes(name := fields.get("name", jsontext.NULL)).startswith(b'"'):
        label += f" ({quoted(jsontext.value_of(name, str, 'name'))})"
    with _naming(label):
        given = fields.get("id", jsontext.NULL)
        trigger_id = None if given == jsontext.NULL else jsontext.value_of(given, str, "id")
        if trigger_id is not None and not _ULID.fullmatch(trigger_id):
            raise InvalidError("id must be a ULID; leave it out to match by name", "id")
        if trigger_id is None and "name" not in fields:
            raise InvalidError("name is required where there is no id", "name")
        return Entry(label, trigger_id, read_settings(fields))


def _identify(draft: TriggerSet, entries: list[Entry]) -> dict[str, Entry]:
    claimed = {entry.id for entry in entries}
    by_name = defaultdict(list)
    for trigger in draft.triggers.values():
        if trigger.id not in claimed:
            by_name[trigger.name].append(trigger.id)

    wanted: dict[str, Entry] = {}
    for entry in entries:
        ids = [entry.id] if entry.id else by_name[entry.settings["name"]]
        if not ids:
            ids.append(str(ULID()))
        with _naming(entry.label):
            if len(ids) > 1:
                listed = ", ".join(ids[:5])
                raise InvalidError(f"name is ambiguous; add the id of one of {listed}", "name")
            if earlier := wanted.get(ids[0]):
                field = "id" if entry.id else "name"
                raise InvalidError(f"{field} repeats that of {earlier.label.lower()}", field)
        wanted[ids[0]] = entry
    return wanted


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{label}: {error}", error.field) from None
