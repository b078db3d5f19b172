"""One thing that needs attention."""

import hashlib
import json
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from domain.masking import masked_name
from domain.snoozes import Snooze
from domain.times import DAY_MS
from domain.triggers.trigger import Trigger

Severity = Literal["critical", "warning"]

# The kinds stand in the order in which they are listed. In the critical ones, work fails or is not
# being done. The first of them says that the rest of the list cannot be trusted.
CriticalKind = Literal[
    "projector_behind",
    "failing",
    "overdue",
    "event_given_up",
    "backlog_growing",
    "failed_firings",
    "trigger_unserved",
    "error_returned",
    "new_error",
]
Kind = Literal[
    CriticalKind,
    "overrunning",
    "run_silent",
    "missed_events",
    "dropped_events",
    "stream_unusable",
    "runtime_unheard",
    "runtime_behind",
    "clock_wrong",
    "dropped_entries",
    "retention_behind",
    "live_work_large",
    "step_slower",
    "runs_set_aside",
]

# A problem's id is made from its kind and from whichever of these subjects it names.
_SUBJECTS = ("workflow", "triggerId", "errorGroup", "runtime", "node")
# These kinds name others only as examples, which may change while the problem stands.
_FEWER_SUBJECTS: dict[Kind, tuple[str, ...]] = {
    "failing": ("workflow",),
    "run_silent": ("workflow",),
    "new_error": ("errorGroup",),
    "error_returned": ("errorGroup",),
    "live_work_large": (),
    "missed_events": ("triggerId",),
}

# How long something that happened once, and that nothing undoes, stays on the list.
LISTED_FOR_MS = DAY_MS


@dataclass
class Problem:
    kind: Kind
    since: float | None  # None where rp-dag does not know.
    message: str
    next: str  # A command that shows more.
    workflow: str | None = None
    owners: frozenset[str] = frozenset()
    about: dict[str, str] = field(default_factory=dict)  # The ids that it concerns, for links.
    weight: float = 0  # Within a kind, the heavier is listed first.
    since_is_rough: bool = False  # It is known only to the hour or so.
    until: float | None = None  # When it ended, for a time in which events may have been missed.
    snooze: Snooze | None = None
    other_workflows: Collection[str] = ()  # It stands for their problems too.
    # The runs or the error groups behind it, which show whose it is.
    run_ids: Collection[str] = ()
    group_ids: Collection[str] = ()
    trigger_ids: set[str] = field(default_factory=set)  # The triggers that it is shown on.

    def __post_init__(self) -> None:
        # The sentence is passed on to chat and alerts. `workflow` and `next` must still find it.
        if self.workflow:
            self.message = self.message.replace(self.workflow, masked_name(self.workflow))

    @property
    def id(self) -> str:
        """Snoozes are stored under it, so it must stay the same from release to release."""
        named = {"workflow": self.workflow, **self.about}
        subjects = _FEWER_SUBJECTS.get(self.kind, _SUBJECTS)
        identity = [self.kind, {name: named[name] for name in subjects if named.get(name)}]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def workflows(self) -> set[str]:
        """The workflows that it stands for. The service's and the runtimes' problems have none."""
        if self.kind == "live_work_large" or "runtime" in self.about:
            return set()
        return {self.workflow, *self.other_workflows} if self.workflow else {*self.other_workflows}

    @property
    def severity(self) -> Severity:
        return "critical" if self.kind in get_args(CriticalKind) else "warning"


def worst_first(problems: Iterable[Problem]) -> list[Problem]:
    """By kind, then the heaviest first, and then the latest."""
    order = {kind: number for number, kind in enumerate(get_args(Kind))}
    return sorted(problems, key=lambda p: (order[p.kind], -p.weight, -(p.since or 0), p.message))


def command(words: str, argument: str | None = None) -> str:
    """`argument` is a user's text, so it is quoted, and kept from reading as an option."""
    if argument is None:
        return f"rp-dag {words}"
    return f"rp-dag {words} {'-- ' * argument.startswith('-')}{shlex.quote(argument)}"


def owners_of(triggers: Iterable[Trigger]) -> frozenset[str]:
    return frozenset(trigger.owner for trigger in triggers if trigger.owner)
