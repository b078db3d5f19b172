"""Clocks that are clearly wrong, as runtimes report them and as their entries show them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.errors import counted, quoted
from domain.log.clocks import MENDED_AFTER_MS, TOLERANCE_MS, SuspectClock, is_in_seconds
from domain.masking import masked_name
from domain.times import DAY_MS, duration_text
from domain.triggers.runtime_report import ShownRuntime, can_run
from domain.triggers.trigger import Trigger
from projections.problems.problem import Problem, command, owners_of
from projections.projector.clocks import SUSPECT_COLUMNS, suspect_of
from projections.scope import request_scope
from projections.sql import Session

_LISTED_FOR_MS = 2 * DAY_MS  # Over a day, so that it stands from one nightly run to the next.


class _Workflow(NamedTuple):
    name: str
    names_trigger: bool
    clock: SuspectClock


class _WrongClock(NamedTuple):
    """Runtimes and workflows that are off by about the same are taken to share one clock."""

    offset: float | None  # None if it gives seconds.
    runtimes: list[ShownRuntime]
    workflows: list[_Workflow]


def clock_problems(
    session: Session, triggers: Sequence[Trigger], runtimes: Sequence[ShownRuntime], now: float
) -> Iterator[Problem]:
    reporting = [r for r in runtimes if r.state != "unheard" and r.clock_offset_ms is not None]
    right = [runtime for runtime in reporting if abs(runtime.clock_offset_ms or 0) <= TOLERANCE_MS]
    clocks: list[_WrongClock] = []
    for runtime in reporting:
        if abs(offset := runtime.clock_offset_ms or 0) > TOLERANCE_MS:
            in_seconds = is_in_seconds(runtime.last_heard_at + offset, now)
            _clock_at(clocks, None if in_seconds else offset).runtimes.append(runtime)
    for workflow in _wrong_workflows(session, now - _LISTED_FOR_MS):
        own = workflow.clock
        _clock_at(clocks, None if own.in_seconds else own.offset).workflows.append(workflow)
    for clock in clocks:
        if clock.runtimes or not _is_mended(clock.workflows, right, now):
            yield _problem(clock, triggers)


def _wrong_workflows(session: Session, since: float) -> list[_Workflow]:
    """The earliest first, so that a problem keeps its name as more workflows show the clock."""
    sql = f"""
        SELECT workflow, names_trigger, {SUSPECT_COLUMNS} FROM suspect_clocks
        WHERE last_at >= :since ORDER BY first_at, workflow
    """
    rows = session.rows(sql, since=float(since))
    suspects = (_Workflow(row[0], bool(row[1]), suspect_of(row[2:])) for row in rows)
    scope = request_scope.get()
    return [own for own in suspects if own.clock.is_wrong and scope.has_workflow(own.name)]


def _clock_at(clocks: list[_WrongClock], offset: float | None) -> _WrongClock:
    """The clock with about this offset, which is added if there is none."""
    for clock in clocks:
        if clock.offset is None or offset is None:
            if clock.offset == offset:
                return clock
        elif abs(clock.offset - offset) <= TOLERANCE_MS:
            return clock
    clocks.append(_WrongClock(offset, [], []))
    return clocks[-1]


def _is_mended(workflows: list[_Workflow], right: list[ShownRuntime], now: float) -> bool:
    """One workflow can show it for all, so a nightly one need not be waited for."""
    if now - max(workflow.clock.last_at for workflow in workflows) < MENDED_AFTER_MS:
        return False
    # A run that names no trigger may be the original's, of whose clock no report says anything.
    return any(
        w.clock.seen_right or (w.names_trigger and any(can_run(r, w.name) for r in right))
        for w in workflows
    )


def _problem(clock: _WrongClock, triggers: Sequence[Trigger]) -> Problem:
    names = [workflow.name for workflow in clock.workflows]
    owners = owners_of(
        t
        for t in triggers
        if t.enabled and (t.script in names or any(can_run(r, t.script) for r in clock.runtimes))
    )
    if clock.offset is None:
        fault = "gives seconds where milliseconds belong"
    else:
        side = "ahead of" if clock.offset > 0 else "behind"
        fault = f"is {duration_text(abs(round(clock.offset, -3)))} {side} rp-dag's"
    since = clock.workflows[0].clock.first_at if names else None
    if clock.runtimes:
        name = clock.runtimes[0].name
        whose = f"the runtime {quoted(name)}{_and_others(len(clock.runtimes), 'runtime')}"
        message, look = f"The clock of {whose} {fault}", command("runtimes list")
        return Problem("clock_wrong", since, message, look, None, owners, {"runtime": name})
    workflows = masked_name(names[0]) + _and_others(len(names), "workflow")
    message = f"The clock of the runtime that runs {workflows}"
    doubt = ", unless its entries always take that long to arrive" * ((clock.offset or 0) < 0)
    look = command("runs list --workflow", names[0])
    message += f" {fault}{doubt}"
    return Problem("clock_wrong", since, message, look, names[0], owners, other_workflows=names[1:])


def _and_others(count: int, noun: str) -> str:
    return f" and {counted(count - 1, f'other {noun}')}" if count > 1 else ""
