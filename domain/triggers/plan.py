"""What an apply or a restore did, or would do."""

from collections.abc import Iterator, Mapping

import msgspec

from domain.triggers.apply import whose
from domain.triggers.catalogue import TriggerWarning
from domain.triggers.changes import Change
from domain.triggers.names import plain_name
from domain.triggers.trigger import Trigger


class PlanWarning(TriggerWarning, frozen=True, rename="camel"):
    trigger_id: str
    name: str


class Plan(msgspec.Struct, rename="camel", omit_defaults=True):
    items: list[Change]
    revision: int  # The stream's, after the changes unless this is a dry run.
    etag: str  # That revision's version, for If-Match.
    dry_run: bool
    # These say which runtimes the plan concerns, and which scripts need one.
    scripts: list[str]
    enabled_scripts: list[str]
    warnings: list[PlanWarning] = msgspec.field(default_factory=list)


def duplicate_warnings(
    listed: list[Trigger], before: Mapping[str, Trigger], after: Mapping[str, Trigger]
) -> Iterator[PlanWarning]:
    """A file whose owner was added or changed makes its triggers anew, and both would fire."""

    def likeness(trigger: Trigger) -> tuple[str, str, str]:
        return plain_name(trigger.name), trigger.topic, trigger.script

    ids = {trigger.id for trigger in listed}
    others = {likeness(t): t for t in after.values() if t.id not in ids and t.enabled}
    for new in (trigger for trigger in listed if trigger.id not in before):
        if (other := others.get(likeness(new))) and other.owner != new.owner:
            message = (
                f"Trigger {other.id}, with {whose(other)}, has the same name, topic and script, "
                "so both fire. To have one, apply with --take-over or delete the other"
            )
            yield PlanWarning("duplicate", message, new.id, new.name)
