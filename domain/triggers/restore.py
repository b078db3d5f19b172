"""Finding what a restore puts back."""

from domain.errors import InvalidError, NotFoundError, quoted
from domain.triggers.ports import TriggerStream
from domain.triggers.trigger import editable_fields
from domain.triggers.trigger_set import TriggerSet, deleted_triggers
from domain.triggers.wanted import TriggerSpec, Wanted


def wanted_by_restore(
    stream: TriggerStream, revision: int | None, trigger_id: str | None, owner: str | None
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
    triggers = [past[trigger_id]] if trigger_id else past.values()
    specs = [
        TriggerSpec(quoted(trigger.name), trigger.id, editable_fields(trigger))
        for trigger in triggers
        if owner in (None, trigger.owner)
    ]
    return revision, Wanted(specs, prune=not trigger_id, owner=owner, every_owner=owner is None)
