"""Workflows that are failing now. domain/log/failing.py has the rule."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf

from domain.errors import HistoryDamagedError, counted, quoted
from domain.log.failing import RETRY_WAIT_MS, Failing, Health, Stretch, find_health
from domain.log.results import KEPT_APART, OTHER_ERRORS, History
from domain.masking import masked_name
from domain.text import column_text
from domain.times import duration_text, to_ms
from domain.triggers.trigger import Trigger
from projections.counts.errors import ErrorMark, groups_with_ids
from projections.counts.model import QUARTER_MS
from projections.counts.releases import first_runs_of_releases
from projections.counts.results import read_histories, workflows_that_may_be_failing
from projections.problems.problem import Problem, command, owners_of
from projections.sql import Session
from projections.triggers.events import HistoryFilter, TriggerEvents

_RECENT_CHANGE_MS = 3_600_000
_CALLERS_NAMED = 3
_EDITS_SEARCHED = 20


def read_health(
    session: Session,
    also: Collection[str],
    marks: Collection[ErrorMark],
    triggers: Sequence[Trigger],
    now: float,
) -> dict[str, Health]:
    """The health of every workflow that may be failing, and of those named in `also`."""
    excused, by_script = _excused(marks, now), _by_script(triggers)
    histories = read_histories(session, {*also, *workflows_that_may_be_failing(session)})

    def health_of(workflow: str, at: float) -> Health:
        history = histories[workflow]
        return find_health(history, excused, _next_due_in(by_script[workflow], history), at)

    health = {workflow: health_of(workflow, now) for workflow in histories}
    # An error that already fails a caller is past its retries, so the child is listed at once.
    errors = {_main_error(own.failing.now) for own in health.values() if own.failing}
    for workflow, own in health.items():
        fresh = (r for r in own.history[-KEPT_APART:] if r.last_at > now - RETRY_WAIT_MS)
        if not own.failing and any(errors & results.failed.keys() for results in fresh):
            health[workflow] = health_of(workflow, now + RETRY_WAIT_MS)
    return health


def failing_problems(
    session: Session,
    events: TriggerEvents,
    health: Mapping[str, Health],
    triggers: Sequence[Trigger],
) -> Iterator[Problem]:
    """A workflow that fails because its child does is named in the child's problem.

    A scope hides another team's child, so a parent that it fails has a problem of its own there.
    """
    failing = {workflow: own.failing for workflow, own in sorted(health.items()) if own.failing}
    main_errors = {workflow: _main_error(own.now) for workflow, own in failing.items()}
    groups = {group.id: group for group in groups_with_ids(session, set(main_errors.values()))}
    callers = defaultdict[str, list[str]](list)
    for workflow, group_id in main_errors.items():
        origin = groups[group_id].workflow if group_id in groups else workflow
        if origin != workflow and main_errors.get(origin) == group_id:
            callers[origin].append(workflow)
            del failing[workflow]

    by_script = _by_script(triggers)
    for workflow, own in failing.items():
        group = groups.get(main_errors[workflow])
        concerned = [t for each in (workflow, *callers[workflow]) for t in by_script[each]]
        concerned = concerned or [t for t in triggers if group and t.id == group.first_trigger_id]
        sentences = [_rates(workflow, own), *_callers(callers[workflow])]
        if own.usual.parts:
            # A change is suspect if it came shortly before, or since the last run that went well.
            since = min(own.now.since - _RECENT_CHANGE_MS, own.usual.parts[-1].last_at)
            # The stretch may open with an unrelated failure, from before the change.
            with_main_error = (p for p in own.now.parts if main_errors[workflow] in p.groups)
            began = next(with_main_error, own.now.parts[0]).first_at
            sentences += _new_release(session, workflow, since, began)
            sentences += _trigger_edit(events, concerned, since, began)
        yield Problem(
            "failing",
            own.now.since,
            ". ".join(sentences),
            command("runs list --status failed --workflow", workflow),
            workflow,
            owners_of(concerned),
            {"errorGroup": group.id} if group else {},
            weight=own.now.rate * own.now.failed,
            other_workflows=callers[workflow],
            group_ids=list(own.now.groups),
        )


def _excused(marks: Collection[ErrorMark], now: float) -> dict[str, float]:
    """A muted error does not count, nor a resolved one unless it has come back."""
    excused = {m.group_id: m.at if m.returned_at else inf for m in marks if m.kind == "resolved"}
    return excused | {m.group_id: inf for m in marks if m.kind == "muted" and m.until > now}


def _by_script(triggers: Sequence[Trigger]) -> defaultdict[str, list[Trigger]]:
    by_script = defaultdict(list)
    for trigger in triggers:
        by_script[column_text(trigger.script)].append(trigger)
    return by_script


def _next_due_in(triggers: Sequence[Trigger], history: History) -> float | None:
    """The time from the last run to the next, if every enabled trigger has an expectation.

    `every` only limits the gap between runs, so it is used until a gap has been observed.
    """
    last_at = history[-1].last_at
    due = [
        own.next_due_after(last_at) if own and (own.schedule or len(history) == 1) else None
        for own in (trigger.expect for trigger in triggers if trigger.enabled)
    ]
    return min(filter(None, due)) - last_at if due and all(due) else None


def _main_error(stretch: Stretch) -> str:
    named = (group_id for group_id, _ in stretch.groups.most_common() if group_id != OTHER_ERRORS)
    return next(named, OTHER_ERRORS)


def _rates(workflow: str, failing: Failing) -> str:
    now, usual = failing
    if now.total == 1:
        failed = f"The last run of {workflow} failed"
    elif not now.done:
        failed = f"The last {now.total:,} runs of {workflow} failed"
    else:
        failed = f"{now.failed:,} of the last {now.total:,} runs of {workflow} failed"
        failed += f" ({_percent(now.rate)})"
    if not usual.total:
        return f"{failed}, and no earlier run is known"
    if not usual.failed:
        return f"{failed}, against none in {counted(usual.total, 'run')} before"
    return f"{failed}, against a usual {_percent(usual.rate)}"


def _percent(rate: float) -> str:
    if 0.01 <= rate <= 0.99:
        return f"{rate:.0%}"
    return f"{rate:.2%}"


def _callers(workflows: list[str]) -> Iterator[str]:
    if workflows:
        more = len(workflows) - _CALLERS_NAMED
        rest = f" and {counted(more, 'more workflow')}" if more > 0 else ""
        yield f"It also fails {', '.join(map(masked_name, workflows[:_CALLERS_NAMED]))}{rest}"


def _new_release(session: Session, workflow: str, since: int, began: int) -> Iterator[str]:
    first_runs = first_runs_of_releases(session, workflow)
    oldest = min(first_runs.values(), default=0)  # The first known release replaced nothing.
    earliest = max(since - QUARTER_MS, oldest)
    if new := [(at, name) for name, at in first_runs.items() if earliest < at <= began]:
        yield f"The release {quoted(max(new)[1])} was new at that time"


def _trigger_edit(
    events: TriggerEvents, triggers: Sequence[Trigger], since: int, began: int
) -> Iterator[str]:
    edits = []
    for trigger in triggers:
        with suppress(HistoryDamagedError):
            query = HistoryFilter(trigger_id=trigger.id, newest_first=True)
            edits += [
                (at, edit.actor, trigger.name)
                for edit in events.search(query, trigger.revision, _EDITS_SEARCHED)[0]
                if since <= (at := to_ms(edit.timestamp)) <= began
            ]
    if edits:
        at, actor, name = max(edits)
        gap = duration_text(began - at)
        yield f"{quoted(actor)} edited the trigger {quoted(name)} {gap} before the failures began"
