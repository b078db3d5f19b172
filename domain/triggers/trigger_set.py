"""The aggregate: all triggers as one, so that its version is the stream's gapless revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self
from uuid import UUID

import msgspec
from eventsourcing.domain import Aggregate

from domain.errors import InvalidError, NotFoundError, quoted
from domain.scope import UNSCOPED, Scope
from domain.times import from_ms, iso
from domain.triggers.chain import FIRST_PREVIOUS_HASH, Edit, EditType, HashedEdit, hash_of
from domain.triggers.reach import require_edit, require_reach
from domain.triggers.trigger import (
    MAX_TRIGGERS,
    REQUIRED_FIELDS,
    TRIGGER,
    Trigger,
    TriggerFields,
    changed_fields,
)

STREAM_ID = UUID("6f1c1d0e-7b0a-4c55-9d53-0d6a9a7e5b01")


@dataclass(frozen=True)
class EditMetadata:
    """Who makes an edit, why and when, and which triggers their token reaches."""

    actor: str
    reason: str | None
    at: datetime
    scope: Scope = UNSCOPED


class TriggerSet(Aggregate):
    # Topics are stored with each event. They are pinned so that a rename cannot orphan history.
    TOPIC = "TriggerSet"

    def __init__(self) -> None:
        self.triggers: dict[str, Trigger] = {}
        self.head_hash = FIRST_PREVIOUS_HASH

    @staticmethod
    def create_id(*_: object, **__: object) -> UUID:
        return STREAM_ID

    class Created(Aggregate.Created):
        """Never stored: the set has always existed, so that the first edit is revision 1."""

        TOPIC = "TriggerSetCreated"

    class Edited(Aggregate.Event):
        TOPIC = "TriggerEdited"
        TYPE: ClassVar[EditType]

        trigger_id: str
        actor: str
        reason: str | None
        # JSON text: the transcoder would respell numbers and act on users' "_type_" keys.
        before: str | None
        after: str | None
        previous_hash: str
        hash: str

        def apply(self, aggregate: "TriggerSet") -> None:
            if trigger := self.new_trigger():
                aggregate.triggers[self.trigger_id] = trigger
            else:
                aggregate.triggers.pop(self.trigger_id, None)
            aggregate.head_hash = self.hash

        def old_trigger(self) -> Trigger | None:
            return TRIGGER.decode(self.before) if self.before else None

        def new_trigger(self) -> Trigger | None:
            return TRIGGER.decode(self.after) if self.after else None

        def as_edit(self) -> HashedEdit:
            return HashedEdit(
                self.originator_version,
                self.TYPE,
                self.trigger_id,
                iso(self.timestamp),
                self.actor,
                self.reason,
                msgspec.Raw(self.before or "null"),
                msgspec.Raw(self.after or "null"),
                self.previous_hash,
                self.hash,
            )

    class TriggerCreated(Edited):
        TOPIC = "TriggerCreated"
        TYPE = "created"

    class TriggerUpdated(Edited):
        TOPIC = "TriggerUpdated"
        TYPE = "updated"

    class TriggerDeleted(Edited):
        TOPIC = "TriggerDeleted"
        TYPE = "deleted"

    @classmethod
    def from_latest(cls, events: Sequence["TriggerSet.Edited"]) -> Self:
        """The set, given the last event of each trigger in stream order.

        Every event carries its whole trigger, so the earlier ones add nothing.
        """
        version, at = (events[-1].originator_version, events[-1].timestamp) if events else (0, None)
        restored = cls._at(version, at or from_ms(0))
        for event in events:
            event.apply(restored)
        return restored

    @classmethod
    def _at(cls, version: int, modified_on: datetime) -> Self:
        empty = cls()
        empty.collect_events()  # Discards Created, which is never stored.
        empty.version, empty.modified_on = version, modified_on
        return empty

    def copy(self) -> Self:
        copy = self._at(self.version, self.modified_on)
        copy.triggers, copy.head_hash = dict(self.triggers), self.head_hash
        return copy

    def get(self, trigger_id: str) -> Trigger:
        if trigger_id not in self.triggers:
            raise NotFoundError(f"No trigger has the id {quoted(trigger_id)}")
        return self.triggers[trigger_id]

    def create(self, trigger_id: str, fields: TriggerFields, metadata: EditMetadata) -> Trigger:
        for field in REQUIRED_FIELDS:
            if field not in fields:
                raise InvalidError(f"{field} is required", field)
        if len(self.triggers) >= MAX_TRIGGERS:
            raise InvalidError(f"There are already {MAX_TRIGGERS:,} triggers, which is the limit")
        at, complete = iso(self._time(metadata)), TriggerFields(enabled=True) | fields
        trigger = Trigger(
            id=trigger_id, created_at=at, updated_at=at, revision=self.version + 1, **complete
        )
        self._append(self.TriggerCreated, trigger_id, trigger, metadata)
        return trigger

    def update(self, trigger_id: str, fields: TriggerFields, metadata: EditMetadata) -> Trigger:
        # An update that changes nothing is refused too, or it would confirm a guess at the params.
        require_reach(metadata.scope, before := self.get(trigger_id))
        after = msgspec.structs.replace(
            before, updated_at=iso(self._time(metadata)), revision=self.version + 1, **fields
        )
        if changed_fields(before, after):
            self._append(self.TriggerUpdated, trigger_id, after, metadata)
        return self.triggers[trigger_id]

    def put(self, trigger_id: str, fields: TriggerFields, metadata: EditMetadata) -> None:
        edit = self.update if trigger_id in self.triggers else self.create
        edit(trigger_id, fields, metadata)

    def delete(self, trigger_id: str, metadata: EditMetadata) -> None:
        self._append(self.TriggerDeleted, self.get(trigger_id).id, None, metadata)

    def _time(self, metadata: EditMetadata) -> datetime:
        # Replicas' clocks differ, and replay by time needs times that never run backwards.
        return max(metadata.at, self.modified_on)

    def _append(
        self, kind: type[Edited], trigger_id: str, after: Trigger | None, metadata: EditMetadata
    ) -> None:
        at, before = self._time(metadata), self.triggers.get(trigger_id)
        require_edit(metadata.scope, before, after)
        old, new = msgspec.json.encode(before), msgspec.json.encode(after)
        edit = Edit(
            self.version + 1,
            kind.TYPE,
            trigger_id,
            iso(at),
            metadata.actor,
            metadata.reason,
            msgspec.Raw(old),
            msgspec.Raw(new),
            self.head_hash,
        )
        self.trigger_event(
            kind,
            timestamp=at,
            trigger_id=trigger_id,
            actor=edit.actor,
            reason=edit.reason,
            before=old.decode() if before else None,
            after=new.decode() if after else None,
            previous_hash=edit.previous_hash,
            hash=hash_of(edit),
        )


def deleted_triggers(last_events: Sequence[TriggerSet.Edited]) -> list[Trigger]:
    """The deleted triggers as they last stood, given the last event of every trigger."""
    return [old for event in last_events if not event.after and (old := event.old_trigger())]
