"""A trigger event as a row of trigger_events, and what can be wrong with such a row."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from domain.errors import HistoryDamagedError
from domain.text import column_text
from domain.times import from_ms, to_ms
from domain.triggers.chain import Edit, hash_of
from domain.triggers.ports import StoredEdit
from domain.triggers.trigger_set import STREAM_ID, TriggerSet

_KINDS: dict[str, Callable[..., TriggerSet.Edited]] = {
    kind.TOPIC: kind
    for kind in (TriggerSet.TriggerCreated, TriggerSet.TriggerUpdated, TriggerSet.TriggerDeleted)
}


class EventRow(NamedTuple):
    revision: int
    topic: str
    trigger_id: str
    actor: str
    at_ms: int
    request_key: str | None
    state: bytes


COLUMNS = ", ".join(EventRow._fields)


class _Timestamp(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["datetime_iso"] = msgspec.field(name="_type_")
    text: str = msgspec.field(name="_data_")


class _State(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The `state` column. SQL reads the two hashes by position, so they must stay last."""

    timestamp: _Timestamp
    trigger_id: str
    actor: str
    reason: str | None
    before: str | None
    after: str | None
    # The hash does not cover this field, and events from before schema 2 lack it.
    request_key: str | msgspec.UnsetType | None = msgspec.UNSET
    previous_hash: str
    hash: str


_STATE = msgspec.json.Decoder(_State)


def to_row(event: TriggerSet.Edited, request_key: str | None) -> EventRow:
    state = _State(
        timestamp=_Timestamp("datetime_iso", event.timestamp.isoformat()),
        trigger_id=event.trigger_id,
        actor=event.actor,
        reason=event.reason,
        before=event.before,
        after=event.after,
        request_key=request_key,
        previous_hash=event.previous_hash,
        hash=event.hash,
    )
    return EventRow(
        event.originator_version,
        event.TOPIC,
        event.trigger_id,
        column_text(event.actor),
        to_ms(event.timestamp),
        request_key,
        msgspec.json.encode(state),
    )


def to_event(row: EventRow) -> TriggerSet.Edited:
    stored = inspect_row(row)
    if stored.fault or not stored.event:
        raise HistoryDamagedError(row.revision, stored.fault or "it cannot be read")
    return stored.event


def inspect_row(row: EventRow) -> StoredEdit:
    if row.topic not in _KINDS:
        return StoredEdit(row.revision, None, False, "its topic column names no kind of event")
    try:
        state = _STATE.decode(row.state)
        event = _event(row, state)
    except (ValueError, TypeError, OverflowError, RecursionError):
        # The decoder's own message can quote the row, and with it a trigger's params.
        return StoredEdit(row.revision, None, False, "its stored state is not a whole event")
    if hash_of(Edit(*msgspec.structs.astuple(event.as_edit())[:-1])) != event.hash:
        return StoredEdit(row.revision, event, False, "its hash does not match: it was changed")
    hashes = f'"{event.previous_hash}","hash":"{event.hash}"}}'.encode()
    agrees = {
        "state": row.state.endswith(hashes),
        "trigger_id": row.trigger_id == event.trigger_id,
        "actor": row.actor == column_text(event.actor),
        "at_ms": from_ms(to_ms(event.timestamp)) == event.timestamp
        and row.at_ms == to_ms(event.timestamp),
        "request_key": _request_key_agrees(row, state),
    }
    wrong = next((column for column, right in agrees.items() if not right), None)
    fault = wrong and f"its {wrong} column differs from the event"
    return StoredEdit(row.revision, event, True, fault)


def _event(row: EventRow, state: _State) -> TriggerSet.Edited:
    event = _KINDS[row.topic](
        originator_id=STREAM_ID,
        originator_version=row.revision,
        timestamp=datetime.fromisoformat(state.timestamp.text),
        trigger_id=state.trigger_id,
        actor=state.actor,
        reason=state.reason,
        before=state.before,
        after=state.after,
        previous_hash=state.previous_hash,
        hash=state.hash,
    )
    # Each of these raises on what it cannot read: a time with no offset, or half a trigger.
    from_ms(to_ms(event.timestamp))
    event.old_trigger()
    event.new_trigger()
    return event


def _request_key_agrees(row: EventRow, state: _State) -> bool:
    if state.request_key is not msgspec.UNSET:
        return row.request_key == state.request_key
    # With no copy to compare, only its shape can be checked. An empty key was stored as it came.
    return row.request_key is None or (
        row.topic == TriggerSet.TriggerCreated.TOPIC
        and bool(re.fullmatch("([0-9a-f]{64})?", row.request_key))
    )
