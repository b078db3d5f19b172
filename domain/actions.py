"""What an operator did to runs, error groups or problems, as it is recorded for auditors."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from domain.times import DAY_MS

# After this an erasure takes no more requests, so that a new one cannot hide in an old action.
CONTINUES_FOR_MS = DAY_MS

ActionKind = Literal[
    "erase", "pin", "unpin", "resolve", "unresolve", "mute", "unmute", "snooze", "unsnooze"
]
DetailKind = Literal[
    "reason", "workflow", "run", "error_group", "problem", "problem_kind", "trigger", "owner"
]


class Detail(NamedTuple):
    """One text of an action. Texts are stored apart, since a later erasure may have to take one."""

    kind: DetailKind
    text: str
    runs: int | None = None  # How many of the action's runs a workflow has.


class Action(NamedTuple):
    kind: ActionKind
    details: Sequence[Detail]
    runs: int | None = None
    until: int | None = None  # The end of a mute or a snooze.
    names: int | None = None  # How many names an erasure took.
    planned_runs: int | None = None  # How many runs an erasure set out to take.
    continues: str | None = None  # The id that an earlier request of the same erasure was given.


def workflow_details(runs_by_workflow: Mapping[str, int]) -> list[Detail]:
    return [Detail("workflow", workflow, runs) for workflow, runs in runs_by_workflow.items()]
