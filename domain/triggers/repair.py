"""Planning the way back from a damaged history."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from domain.triggers.ports import StoredEdit
from domain.triggers.trigger import MAX_TEXT_LENGTH, editable_fields
from domain.triggers.trigger_set import EditMetadata, TriggerSet
from domain.triggers.verification import Fault


@dataclass
class Repair:
    fault: Fault
    triggers: TriggerSet  # The repaired set, whose new events are not stored yet.
    # Revisions that are set aside: those whose edit is made again, and those that cannot be.
    redone: list[int] = field(default_factory=list)
    not_redone: list[int] = field(default_factory=list)


def plan_repair(
    fault: Fault, last_good: TriggerSet, rest: Iterable[StoredEdit], metadata: EditMetadata
) -> Repair:
    """Redo each later edit that still matches its hash, on top of the last good revision."""
    repair = Repair(fault, draft := last_good.copy())
    for stored in rest:
        if not (event := stored.event) or not stored.matches_hash:
            repair.not_redone.append(stored.revision)
            continue
        reason = f"Repair: was revision {stored.revision} ({event.hash}), by {event.actor}"
        reason += f": {event.reason}" if event.reason else ""
        again = replace(metadata, reason=reason[:MAX_TEXT_LENGTH])
        if trigger := event.new_trigger():
            draft.put(event.trigger_id, editable_fields(trigger), again)
        elif event.trigger_id in draft.triggers:
            draft.delete(event.trigger_id, again)
        repair.redone.append(stored.revision)
    return repair
