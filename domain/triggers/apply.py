"""Making the set agree with a list of wanted triggers, from a file or from a past revision."""

from collections.abc import Iterator, Mapping

import msgspec
from ulid import ULID

from domain.errors import InvalidError, NotFoundError, quoted
from domain.scope import Scope
from domain.triggers.catalogue import TriggerWarning
from domain.triggers.changes import Change
from domain.triggers.names import NameIndex, plain_name
from domain.triggers.ports import TriggerStream
from domain.triggers.reach import reaches, require_owner, require_reach, whose
from domain.triggers.trigger import Trigger, TriggerFields, editable_fields
from domain.triggers.trigger_set import EditMetadata, TriggerSet, deleted_triggers
from domain.triggers.wanted import TriggerSpec, Wanted, prefixing_errors


def apply_wanted(wanted: Wanted, draft: TriggerSet, metadata: EditMetadata) -> list[Trigger]:
    """Edit the draft, and return the wanted triggers as they then stand."""
    if not wanted.every_owner:
        require_owner(metadata.scope, wanted.owner, "These triggers have")
    specs = _match_to_ids(draft, wanted, metadata.scope)
    if wanted.prune:
        for trigger in list(draft.triggers.values()):
            is_own = wanted.covers(trigger) and reaches(metadata.scope, trigger)
            if is_own and trigger.id not in specs:
                draft.delete(trigger.id, metadata)
    for trigger_id, spec in specs.items():
        with prefixing_errors(spec.place):
            draft.put(trigger_id, _fields(spec, draft.triggers.get(trigger_id)), metadata)
    return [draft.get(trigger_id) for trigger_id in specs]


class PlanWarning(TriggerWarning, frozen=True, rename="camel"):
    trigger_id: str
    name: str


class Plan(msgspec.Struct, rename="camel", omit_defaults=True):
    """What an apply or a restore did, or would do."""

    items: list[Change]
    revision: int  # The stream's revision after the changes, or before them in a dry run.
    etag: str  # That revision's version, for If-Match.
    dry_run: bool
    # These say which runtimes the plan concerns, and which scripts need one.
    scripts: list[str]
    enabled_scripts: list[str]
    warnings: list[PlanWarning] = msgspec.field(default_factory=list)


def duplicate_warnings(
    listed: list[Trigger], before: Mapping[str, Trigger], after: Mapping[str, Trigger]
) -> Iterator[PlanWarning]:
    """If a file's owner changes, applying it copies its triggers, and both copies would fire."""

    def likeness(trigger: Trigger) -> tuple[str, str, str]:
        return plain_name(trigger.name), trigger.topic, trigger.script

    ids = {trigger.id for trigger in listed}
    others = {likeness(t): t for t in after.values() if t.id not in ids and t.enabled}
    for new in (trigger for trigger in listed if trigger.id not in before):
        if (other := others.get(likeness(new))) and other.owner != new.owner:
            message = (
                f"Trigger {other.id}, with {whose(other.owner)}, has the same name, topic and "
                "script, so both fire. To have one, apply with --take-over or delete the other"
            )
            yield PlanWarning("duplicate", message, new.id, new.name)


def remade_warnings(
    listed: list[Trigger], before: Mapping[str, Trigger], after: Mapping[str, Trigger]
) -> Iterator[PlanWarning]:
    """A deleted trigger may have been made again, and a restore would bring it back beside that."""

    def likenesses(trigger: Trigger) -> list[tuple[str | None, ...]]:
        return [
            ("name", trigger.owner, plain_name(trigger.name)),
            ("work", trigger.topic, trigger.script),
        ]

    ids = {trigger.id for trigger in listed}
    others = {key: t for t in after.values() if t.id not in ids for key in likenesses(t)}
    for back in (trigger for trigger in listed if trigger.id not in before):
        for other in filter(None, map(others.get, likenesses(back))):
            is_same_work = (other.topic, other.script) == (back.topic, back.script)
            both_fire = ", so both fire" if is_same_work and other.enabled and back.enabled else ""
            message = (
                f"{quoted(other.name)} ({other.id}), with {whose(other.owner)}, has the same "
                f"{'topic and script' if is_same_work else 'name'}{both_fire}. "
                "If it replaced this one, keep only one of them"
            )
            yield PlanWarning("duplicate", message, back.id, back.name)
            break


def _fields(spec: TriggerSpec, known: Trigger | None) -> TriggerFields:
    """A name that only looks like the stored one renames nothing. With an id, it is exact."""
    if spec.id:
        return spec.fields
    name = known.name if known else plain_name(spec.fields["name"])
    return spec.fields | TriggerFields(name=name or spec.fields["name"])


def _match_to_ids(draft: TriggerSet, wanted: Wanted, scope: Scope) -> dict[str, TriggerSpec]:
    claimed = {spec.id for spec in wanted.specs}
    free = [trigger for trigger in draft.triggers.values() if trigger.id not in claimed]
    groups = [[trigger for trigger in free if wanted.covers(trigger)]]
    if wanted.take_over:
        groups += [[trigger for trigger in free if trigger.owner is None], free]
    indexes = [NameIndex((trigger.name, trigger.id) for trigger in group) for group in groups]
    new_ids: dict[str, str] = {}

    def id_named(name: str) -> str:
        ids = next(filter(None, (index.find(name) for index in indexes)), None)
        if ids and len(ids) > 1:
            listed = ", ".join(ids[:5])
            raise InvalidError(f"name is ambiguous; add the id of one of {listed}", "name")
        return ids[0] if ids else new_ids.setdefault(plain_name(name), str(ULID()))

    specs: dict[str, TriggerSpec] = {}
    for spec in wanted.specs:
        with prefixing_errors(spec.place):
            trigger_id = spec.id or id_named(spec.fields["name"])
            if earlier := specs.get(trigger_id):
                field = "id" if spec.id else "name"
                raise InvalidError(f"{field} repeats that of {earlier.place.lower()}", field)
            if known := draft.triggers.get(trigger_id):
                require_reach(scope, known)
            if known and not (wanted.covers(known) or wanted.take_over):
                raise InvalidError(
                    f"that trigger has {whose(known.owner)}. To take it over, change its owner, "
                    "or apply with --take-over (takeOver=true)",
                    "id",
                )
        specs[trigger_id] = spec
    return specs


def wanted_by_restore(
    stream: TriggerStream,
    revision: int | None,
    trigger_id: str | None,
    owner: str | None,
    scope: Scope,
) -> tuple[int, Wanted]:
    """The revision, and the triggers as they stood at it. A deleted trigger needs no revision."""
    if trigger_id and owner:
        raise InvalidError("Give trigger or owner, not both", "owner")
    if revision is None:
        deleted = deleted_triggers(stream.last_of_each_trigger(stream.head()))
        revision = next((t.revision for t in deleted if t.id == trigger_id), None)
    if revision is None:
        raise InvalidError("to is required, unless trigger names one that is deleted", "to")
    past = TriggerSet.from_latest(stream.last_of_each_trigger(revision)).triggers
    if trigger_id and trigger_id not in past:
        raise NotFoundError(f"No trigger had the id {quoted(trigger_id)} at revision {revision}")
    if trigger_id:
        require_reach(scope, past[trigger_id])
    triggers = [past[trigger_id]] if trigger_id else past.values()
    specs = [
        TriggerSpec(quoted(trigger.name), trigger.id, editable_fields(trigger))
        for trigger in triggers
        if owner in (None, trigger.owner) and reaches(scope, trigger)
    ]
    return revision, Wanted(specs, prune=not trigger_id, owner=owner, every_owner=owner is None)
