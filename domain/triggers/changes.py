"""How one set of triggers differs from another, field by field."""

from collections.abc import Mapping

import msgspec

from domain import jsontext
from domain.scope import UNSCOPED, Scope
from domain.triggers.chain import EditType
from domain.triggers.reach import reaches
from domain.triggers.trigger import EDITABLE_FIELDS, NO_PARAMS, Trigger, changed_fields

# It stands for params in a change. Real params are an object, so it cannot be taken for them.
HIDDEN = "(hidden)"


class MemberChange(msgspec.Struct, frozen=True):
    """Each side is JSON text, or None where the member is absent."""

    path: str
    before: str | None
    after: str | None


class FieldChange(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    field: str
    before: object
    after: object
    # Where both sides are objects, these say what differs inside them.
    members: list[MemberChange] = []
    unchanged_keys: int = 0


class Change(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    type: EditType
    trigger_id: str
    name: str
    changes: list[FieldChange]
    owner: str | None = None


def field_change(field: str, before: object, after: object) -> FieldChange:
    old, new = (msgspec.Raw(msgspec.json.encode(value)) for value in (before, after))
    if not all(bytes(value).startswith(b"{") for value in (old, new)):
        return FieldChange(field, before, after)
    members = [
        MemberChange(path, *(jsontext.for_people(value) if value else None for value in pair))
        for path, *pair in jsontext.differing(field, old, new, into_resized_lists=False)
        if not jsontext.same_value(*pair)
    ]
    had, has = (jsontext.fields_of(value, field) for value in (old, new))
    unchanged = sum(jsontext.same_value(had[key], has[key]) for key in had.keys() & has)
    return FieldChange(field, before, after, members, unchanged)


def field_changes(
    before: Trigger | None, after: Trigger | None, scope: Scope = UNSCOPED
) -> list[FieldChange]:
    def value(trigger: Trigger | None, field: str) -> object:
        if trigger and field == "params" and not reaches(scope, trigger):
            return HIDDEN
        found = getattr(trigger, field, None)
        return None if found == NO_PARAMS else found

    fields = list(EDITABLE_FIELDS)
    if before and after:
        changed = changed_fields(before, after)
        if reaches(scope, before) != reaches(scope, after):
            changed.append("params")  # To call them unchanged would reveal the hidden side.
        fields = [field for field in fields if field in changed]
    changes = (field_change(field, value(before, field), value(after, field)) for field in fields)
    return [change for change in changes if (change.before, change.after) != (None, None)]


def differences(
    old: Mapping[str, Trigger], new: Mapping[str, Trigger], scope: Scope = UNSCOPED
) -> list[Change]:
    changes = []
    for trigger_id, trigger in {**old, **new}.items():
        before, after = old.get(trigger_id), new.get(trigger_id)
        if before is not after and (fields := field_changes(before, after, scope)):
            kind: EditType = "updated" if before and after else "created" if after else "deleted"
            changes.append(Change(kind, trigger_id, trigger.name, fields, trigger.owner))
    return changes
