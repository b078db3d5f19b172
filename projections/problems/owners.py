"""Whom a workflow's problem concerns: the owners of the triggers that started its runs."""

from collections.abc import Callable, Sequence

from domain.times import DAY_MS
from domain.triggers.trigger import Trigger
from projections.counts.model import (
    ALL_WORKFLOWS,
    QUARTER_MS,
    Counts,
    fewest_rows,
    origin_name,
    quarters_of,
    workflow_key,
)
from projections.counts.table import read_counts, read_run_totals
from projections.owners import Owners
from projections.problems.problem import Problem, owners_of
from projections.sql import Database, Session
from projections.tree.origins import origins_of_runs


def add_owners(
    problems: Sequence[Problem], database: Database, owners: Owners, triggers: Sequence[Trigger]
) -> None:
    """Where the counts do not say what started the runs, all who run the workflow are concerned."""
    of_runs = [p for p in problems if p.run_ids or p.group_ids or p.kind == "step_slower"]
    if not of_runs:
        return
    by_origin = owners.by_origin()
    with database.session() as session:
        began = [_since(problem) for problem in of_runs if problem.group_ids]
        failures = _failures(session, min(began)) if began else {}
        for problem in of_runs:
            if origins := _origins_behind(session, problem, failures):
                problem.owners = frozenset(owner for name in origins for owner in by_origin[name])
            elif not problem.owners:
                own = [trigger for trigger in triggers if trigger.script == problem.workflow]
                named = [t for t in triggers if t.id == problem.about.get("triggerId")]
                problem.owners = owners_of(own or named)


def add_triggers(problems: Sequence[Problem], triggers: Sequence[Trigger]) -> None:
    """A problem is shown on the trigger that it names, and a workflow's on those that run it.

    Call it after `add_owners`, so that one owner's failures are not shown on another's trigger.
    """
    for problem in problems:
        if named := problem.about.get("triggerId"):
            problem.trigger_ids.add(named)
        if problem.group_ids or problem.kind == "step_slower":
            workflows, owners = problem.workflows, {None, *problem.owners}
            problem.trigger_ids |= {
                t.id for t in triggers if t.enabled and t.script in workflows and t.owner in owners
            }


def owners_of_group(group_id: str, database: Database, owners: Owners) -> set[str]:
    by_origin = owners.by_origin()
    with database.session() as session:
        rows = _failures(session, 0).get(group_id, [])
    return {owner for _, origin in rows for owner in by_origin[origin]}


def _failures(session: Session, since: int) -> dict[str, list[tuple[int, str]]]:
    """For each error group, the quarters of an hour in which each origin had it."""
    found: dict[str, list[tuple[int, str]]] = {}
    times = [quarters_of((since, None))]
    for row_key, own in read_counts(session, "errors_by_origin", [ALL_WORKFLOWS], times):
        if own.failed:
            group_id, _, origin = row_key.name.partition(" ")
            found.setdefault(group_id, []).append((row_key.quarter, origin))
    return found


def _origins_behind(
    session: Session, problem: Problem, failures: dict[str, list[tuple[int, str]]]
) -> set[str]:
    if problem.run_ids:
        return set(map(origin_name, origins_of_runs(session, problem.run_ids).values()))
    if not problem.group_ids:
        return _origins(session, problem, lambda runs: runs.runs)
    first = _since(problem) // QUARTER_MS
    rows = (row for group_id in problem.group_ids for row in failures.get(group_id, ()))
    origins = {origin for quarter, origin in rows if quarter >= first}
    if problem.kind != "failing":
        return origins
    # An error that began in a child may also fail other parents.
    return origins & _origins(session, problem, lambda runs: runs.failed - runs.handled)


def _origins(session: Session, problem: Problem, counted: Callable[[Counts], int]) -> set[str]:
    """Runs are counted by their start, so the day before the problem is read too."""
    key, times = workflow_key(problem.workflow or ""), fewest_rows((_since(problem) - DAY_MS, None))
    rows = read_run_totals(session, "runs_by_origin", key, times)
    return {row_key.name.strip() for row_key, own in rows if counted(own) > 0}


def _since(problem: Problem) -> int:
    return int(problem.since or 0)
