"""Which triggers a scoped token may edit, and what it sees of the others."""

import msgspec

from domain.errors import ForbiddenError, quoted
from domain.scope import Scope
from domain.triggers.trigger import NO_PARAMS, Trigger, changed_fields


def reaches(scope: Scope, trigger: Trigger) -> bool:
    """Owners decide. A token that names only workflows reaches the triggers that run those."""
    if scope.owners is None:
        return scope.has_workflow(trigger.script)
    return scope.has_owner(trigger.owner)


def as_seen(scope: Scope, trigger: Trigger) -> Trigger:
    if reaches(scope, trigger):
        return trigger
    return msgspec.structs.replace(trigger, params=NO_PARAMS, params_hidden=True)


def require_reach(scope: Scope, trigger: Trigger) -> None:
    if not reaches(scope, trigger):
        if scope.owners is None:
            why = f"runs {quoted(trigger.script)}, and {_only_workflows(scope)}"
        else:
            why = f"has {whose(trigger.owner)}, and {_only_owners(scope)}"
        raise ForbiddenError(f"The trigger {quoted(trigger.name)} {why}")


def require_owner(scope: Scope, owner: str | None, subject: str) -> None:
    if not scope.has_owner(owner):
        raise ForbiddenError(f"{subject} {whose(owner)}, and {_only_owners(scope)}")


def require_edit(scope: Scope, before: Trigger | None, after: Trigger | None) -> None:
    if before:
        require_reach(scope, before)
    if after is None:
        return
    name = f"The trigger {quoted(after.name)}"
    require_owner(scope, after.owner, f"{name} would have")
    # Its owner can always stop a trigger, wherever someone else has pointed it.
    only_stops = before and not after.enabled and changed_fields(before, after) == ["enabled"]
    if not (scope.has_workflow(after.script) or only_stops):
        script = quoted(after.script)
        raise ForbiddenError(f"{name} would run {script}, and {_only_workflows(scope)}")


def whose(owner: str | None) -> str:
    return f"the owner {quoted(owner)}" if owner else "no owner"


def _only_owners(scope: Scope) -> str:
    return f"this token's owners are: {_listed(scope.owners)}"


def _only_workflows(scope: Scope) -> str:
    return f"this token's workflows are: {_listed(scope.workflows)}"


def _listed(names: frozenset[str] | None) -> str:
    return ", ".join(map(quoted, sorted(names or ()))) or "none"
