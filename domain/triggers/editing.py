"""Every change to triggers goes through here: decide on the latest set, append, announce."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TypeVar, cast

import msgspec
from eventsourcing.persistence import IntegrityError
from ulid import ULID

from domain.errors import ConflictError, InvalidError, StaleError, UnavailableError, quoted
from domain.reasons import check_reason
from domain.scope import UNSCOPED, Scope
from domain.times import Clock, from_ms
from domain.triggers.apply import (
    Plan,
    PlanWarning,
    apply_wanted,
    duplicate_warnings,
    remade_warnings,
    wanted_by_restore,
)
from domain.triggers.catalogue import TriggerWarning
from domain.triggers.chain import EditType
from domain.triggers.changes import differences
from domain.triggers.names import refuse_lookalike_owners
from domain.triggers.ports import TriggerStream
from domain.triggers.reach import require_reach
from domain.triggers.secrets import refuse_new_secrets
from domain.triggers.trigger import (
    MAX_TEXT_LENGTH,
    NO_PARAMS,
    Trigger,
    TriggerFields,
    changed_fields,
)
from domain.triggers.trigger_set import EditMetadata, TriggerSet, deleted_triggers
from domain.triggers.versions import Expected, mismatch, stream_version, trigger_version
from domain.triggers.wanted import Wanted

T = TypeVar("T")

_MAX_WARNINGS_IN_REFUSAL = 10


@dataclass(frozen=True)
class Author:
    actor: str
    reason: str | None = None
    # Raises unless the actor may make edits of this type.
    authorise: Callable[[EditType], None] = lambda kind: None
    scope: Scope = UNSCOPED

    def __post_init__(self) -> None:
        check_reason(self.reason, MAX_TEXT_LENGTH)


class TriggerEditor:
    """Makes edits. With `strict`, it refuses one that would leave its triggers with warnings."""

    def __init__(
        self,
        stream: TriggerStream,
        latest: Callable[[], TriggerSet],
        announce: Callable[[int, list[str]], None],
        clock: Clock,
        warnings_for: Callable[[Trigger], list[TriggerWarning]] = lambda trigger: [],
    ) -> None:
        self._stream = stream
        self._latest = latest
        self._announce = announce
        self._clock = clock
        self._warnings_for = warnings_for

    def create(
        self,
        fields: TriggerFields,
        author: Author,
        idempotency_key: str | None = None,
        strict: bool = False,
    ) -> Trigger:
        request = msgspec.json.encode([author.actor, idempotency_key])
        key = sha256(request).hexdigest() if idempotency_key else None
        # The original's callers cannot name an owner, so a token with only one stands for it.
        if not fields.get("owner") and len(owners := list(author.scope.owners or ())) == 1:
            fields = fields | TriggerFields(owner=owners[0])

        def change(draft: TriggerSet, metadata: EditMetadata) -> Trigger:
            earlier = self._stream.created_by_request(key) if key else None
            if earlier is None:
                known = _owners(draft)
                created = draft.create(str(ULID()), fields, metadata)
                refuse_lookalike_owners(known, _owners(draft))
                refuse_new_secrets([created], {})
                self._check([created], strict)
                return created
            require_reach(author.scope, earlier)
            asked = TriggerFields(enabled=True, params=NO_PARAMS, owner=None, expect=None) | fields
            if changed_fields(earlier, msgspec.structs.replace(earlier, **asked)):
                raise ConflictError("This Idempotency-Key was used for a different trigger")
            return earlier

        return self._edit(change, author, key)

    def update(
        self,
        trigger_id: str,
        fields: TriggerFields,
        author: Author,
        expected: Expected = None,
        strict: bool = False,
    ) -> Trigger:
        def change(draft: TriggerSet, metadata: EditMetadata) -> Trigger:
            before, known = _editable(draft, trigger_id, author, expected), _owners(draft)
            updated = draft.update(trigger_id, fields, metadata)
            refuse_lookalike_owners(known, _owners(draft))
            refuse_new_secrets([updated], {trigger_id: before})
            self._check([updated], strict)
            return updated

        return self._edit(change, author)

    def delete(self, trigger_id: str, author: Author, expected: Expected = None) -> None:
        def change(draft: TriggerSet, metadata: EditMetadata) -> None:
            _editable(draft, trigger_id, author, expected)
            draft.delete(trigger_id, metadata)

        self._edit(change, author)

    def apply(
        self,
        wanted: Wanted,
        author: Author,
        dry_run: bool,
        expected: Expected = None,
        strict: bool = False,
        from_history: bool = False,
    ) -> Plan:
        """Make all of the edits or none. `expected` holds versions of the whole stream."""

        def change(draft: TriggerSet, metadata: EditMetadata) -> Plan:
            if actual := mismatch(expected, draft.version, stream_version(draft)):
                raise StaleError(f"The triggers have changed; they are at {actual}")
            base = draft.copy()
            listed = apply_wanted(wanted, draft, metadata)
            self._require_reach_of_deleted(wanted, base, author.scope)
            if not from_history:
                refuse_lookalike_owners(_owners(base), _owners(draft))
                refuse_new_secrets(listed, base.triggers)
            find_duplicates = remade_warnings if from_history else duplicate_warnings
            duplicates = find_duplicates(listed, base.triggers, draft.triggers)
            warnings = self._check(listed, strict, duplicates)
            if dry_run:
                draft.collect_events()
            changes = differences(base.triggers, draft.triggers)
            stored = base if dry_run else draft
            former = [base.get(each.trigger_id) for each in changes if each.type != "created"]
            return Plan(
                changes,
                stored.version,
                stream_version(stored),
                dry_run,
                scripts=sorted({trigger.script for trigger in listed + former}),
                enabled_scripts=sorted({trigger.script for trigger in listed if trigger.enabled}),
                warnings=warnings,
            )

        return self._edit(change, author)

    def restore(
        self,
        revision: int | None,
        trigger_id: str | None,
        owner: str | None,
        author: Author,
        dry_run: bool,
        expected: Expected = None,
        strict: bool = False,
    ) -> tuple[Plan, int]:
        """Restore one trigger, one owner's or all. Return the plan and the revision restored."""
        revision, wanted = wanted_by_restore(
            self._stream, revision, trigger_id, owner, author.scope
        )
        author = replace(author, reason=author.reason or f"Restored to revision {revision}")
        plan = self.apply(wanted, author, dry_run, expected, strict, from_history=True)
        return plan, revision

    def _require_reach_of_deleted(self, wanted: Wanted, base: TriggerSet, scope: Scope) -> None:
        """To reuse a deleted trigger's id is to take over its history and its runs."""
        absent = {spec.id for spec in wanted.specs if spec.id} - base.triggers.keys()
        if absent and scope != UNSCOPED:
            for trigger in deleted_triggers(self._stream.last_of_each_trigger(base.version)):
                if trigger.id in absent:
                    require_reach(scope, trigger)

    def _check(
        self, triggers: list[Trigger], strict: bool, more: Iterable[PlanWarning] = ()
    ) -> list[PlanWarning]:
        warnings = [
            PlanWarning(warning.code, warning.message, trigger.id, trigger.name)
            for trigger in triggers
            for warning in self._warnings_for(trigger)
        ]
        warnings += more
        if strict and warnings:
            listed = [f"{quoted(w.name)}: {w.message}" for w in warnings[:_MAX_WARNINGS_IN_REFUSAL]]
            if unlisted := len(warnings) - len(listed):
                listed.append(f"And {unlisted:,} more")
            raise InvalidError(
                f"Nothing was saved, as strict refuses warnings. {'. '.join(listed)}"
            )
        return warnings

    def _edit(
        self,
        change: Callable[[TriggerSet, EditMetadata], T],
        author: Author,
        key: str | None = None,
    ) -> T:
        """Run `change` on a copy of the set and store its events, all or none.

        A writer that loses the race for the next revision decides again on the new set.
        """
        for _ in self._stream.attempts():
            draft = self._latest().copy()
            metadata = EditMetadata(
                author.actor, author.reason, from_ms(self._clock()), author.scope
            )
            result = change(draft, metadata)
            with suppress(IntegrityError):
                self._store(draft, author, key)
                return result
        raise UnavailableError("trigger stream", "too many edits are arriving at once")

    def _store(self, draft: TriggerSet, author: Author, key: str | None) -> None:
        if events := cast(list[TriggerSet.Edited], draft.collect_events()):
            for kind in {event.TYPE for event in events}:
                author.authorise(kind)
            self._stream.append(events, key)
            self._announce(draft.version, list(dict.fromkeys(e.trigger_id for e in events)))


def _editable(draft: TriggerSet, trigger_id: str, author: Author, expected: Expected) -> Trigger:
    # The scope comes first, since the answer to a stale edit holds the whole trigger.
    require_reach(author.scope, trigger := draft.get(trigger_id))
    if actual := mismatch(expected, trigger.revision, trigger_version(trigger)):
        raise StaleError(f"The trigger has changed; it is at {actual}", trigger)
    return trigger


def _owners(state: TriggerSet) -> set[str | None]:
    return {trigger.owner for trigger in state.triggers.values()}
