"""Making the set agree with a list of wanted triggers, from a file or from a past revision."""

from ulid import ULID

from domain.errors import InvalidError, quoted
from domain.triggers.names import NameIndex, plain_name
from domain.triggers.trigger import Trigger, TriggerFields
from domain.triggers.trigger_set import EditMetadata, TriggerSet
from domain.triggers.wanted import TriggerSpec, Wanted, prefixing_errors


def apply_wanted(wanted: Wanted, draft: TriggerSet, metadata: EditMetadata) -> list[Trigger]:
    """Edit the draft. Gives the wanted triggers as they then stand."""
    specs = _match_to_ids(draft, wanted)
    if wanted.prune:
        for trigger in list(draft.triggers.values()):
            if wanted.covers(trigger) and trigger.id not in specs:
                draft.delete(trigger.id, metadata)
    for trigger_id, spec in specs.items():
        with prefixing_errors(spec.place):
            draft.put(trigger_id, _fields(spec, draft.triggers.get(trigger_id)), metadata)
    return [draft.get(trigger_id) for trigger_id in specs]


def whose(trigger: Trigger) -> str:
    return f"the owner {quoted(trigger.owner)}" if trigger.owner else "no owner"


def _fields(spec: TriggerSpec, known: Trigger | None) -> TriggerFields:
    """A name that only looks like the stored one renames nothing. With an id, it is exact."""
    if spec.id:
        return spec.fields
    name = known.name if known else plain_name(spec.fields["name"])
    return spec.fields | TriggerFields(name=name or spec.fields["name"])


def _match_to_ids(draft: TriggerSet, wanted: Wanted) -> dict[str, TriggerSpec]:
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
            known = draft.triggers.get(trigger_id)
            if known and not (wanted.covers(known) or wanted.take_over):
                raise InvalidError(
                    f"that trigger has {whose(known)}. To take it over, change its owner, "
                    "or apply with --take-over (takeOver=true)",
                    "id",
                )
        specs[trigger_id] = spec
    return specs
