"""One thing that needs attention."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from domain.times import DAY_MS
from domain.triggers.trigger import Trigger

# In the order in which they are listed.
Kind = Literal[
    "projector_behind",
    "retention_behind",
    "live_work_large",
    "failing",
    "overdue",
    "overrunning",
    "error_returned",
    "new_error",
    "failed_firings",
    "trigger_unserved",
    "clock_wrong",
    "runtime_behind",
    "runtime_unheard",
    "run_silent",
    "dropped_entries",
    "dropped_events",
    "step_slower",
    "runs_set_aside",
]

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


def command(words: str, argument: str | None = None) -> str:
    """`argument` is a user's text, so it is quoted, and kept from reading as an option."""
    if argument is None:
        return f"rp-dag {words}"
    return f"rp-dag {words} {'-- ' * argument.startswith('-')}{shlex.quote(argument)}"


def owners_of(triggers: Iterable[Trigger]) -> frozenset[str]:
    return frozenset(trigger.owner for trigger in triggers if trigger.owner)
