"""The one list of problems."""

from collections.abc import Set
from dataclasses import dataclass

from domain.errors import ForbiddenError, NotFoundError, quoted
from domain.log.retention import Limits
from domain.scope import UNSCOPED
from domain.snoozes import Snooze
from domain.text import column_text
from domain.times import Clock
from domain.triggers.runtime_report import can_run
from projections.counts.errors import groups_with_ids, runs_set_aside
from projections.firings import triggers_in_scope
from projections.owners import Owners
from projections.problems.clocks import clock_problems
from projections.problems.delivery import missed_events, recent_gaps, stream_problems
from projections.problems.errors import add_patterns, error_problems
from projections.problems.owners import add_owners, add_triggers, owners_of_group
from projections.problems.problem import Problem, worst_first
from projections.problems.runs import running_problems
from projections.problems.runtimes import runtime_problems
from projections.problems.service import service_problems
from projections.problems.slow_steps import slow_step_problems
from projections.problems.triggers import trigger_problems
from projections.projector.lag import Lag
from projections.runs.stats import has_had_runs, read_kept
from projections.scope import is_scoped, request_scope, unscoped
from projections.sql import Database, Session
from projections.tree.silence import Silence
from projections.triggers.events import TriggerEvents
from projections.triggers.runtimes import Runtimes, stored_spans
from projections.triggers.table import TriggerTable


@dataclass(frozen=True)
class Problems:
    table: TriggerTable
    events: TriggerEvents
    runtimes: Runtimes
    database: Database
    lag: Lag
    silence: Silence
    limits: Limits
    clock: Clock
    started_at: float  # When this worker began.

    def all(self, with_errors: bool = False) -> list[Problem]:
        """The worst first. Those that are snoozed are included, each with its `snooze`.

        A scope's list is worked out from what the scope sees, so no sentence names anything else.
        """
        behind, now = self.lag.behind(), self.clock()
        triggers, runtimes = triggers_in_scope(self.table), self.runtimes.listed().items
        serving = [
            runtime
            for runtime in runtimes
            if not is_scoped() or any(t.enabled and can_run(runtime, t.script) for t in triggers)
        ]
        counted_until = now - behind["ms"]
        with self.database.session() as session:
            found = list(running_problems(session, triggers, self.silence, self.limits, now))
            kept = read_kept(session)
            found += error_problems(session, self.events, triggers, now)
            found += clock_problems(session, triggers, serving, now)
            found += slow_step_problems(session, now)
            found += trigger_problems(
                session,
                self.events,
                triggers,
                runtimes,
                now,
                counted_until,
                self.started_at,
                with_errors,
            )
            found += service_problems(behind, kept, runs_set_aside(session), self.limits, now)
            spans = stored_spans(session)
            gaps = recent_gaps(
                session, self.events, triggers, runtimes, spans, now, self.started_at
            )
            snoozes = _snoozes(session, now)
        found += runtime_problems(serving, self.events, triggers, gaps, now)
        found += stream_problems(triggers, runtimes, spans, now)
        found += missed_events(triggers, runtimes, gaps, found)
        add_owners(found, self.database, Owners(self.table), triggers)
        add_triggers(found, triggers)
        for problem in found:
            problem.snooze = snoozes.get(problem.id)
        return worst_first(found)

    def require_own(self, problem_id: str) -> None:
        """A snooze holds for everyone, so a scoped token may snooze only what is wholly its own."""
        if request_scope.get() == UNSCOPED:
            return
        self.lag.wait()
        if not (seen := [problem for problem in self.all() if problem.id == problem_id]):
            raise NotFoundError(f"No problem has the id {quoted(problem_id)}. It may have cleared")
        with unscoped():
            whole = [problem for problem in self.all() if problem.id == problem_id]
        for problem in (*seen, *whole):
            if not problem.workflows:
                raise ForbiddenError("This problem is no one team's, and needs an unscoped token")
            _require_own(problem.workflows, problem.owners, "problem")

    def require_own_error(self, group_id: str) -> None:
        """The same holds for resolving and muting."""
        if request_scope.get() == UNSCOPED:
            return
        with self.database.session() as session:
            groups = groups_with_ids(session, [column_text(group_id)])
        if not groups:
            raise NotFoundError(f"No error group has the id {quoted(group_id)}")
        owners = owners_of_group(group_id, self.database, Owners(self.table))
        _require_own({groups[0].workflow}, owners, "error")

    def page(
        self, owner: str | None, snoozed: bool, limit: int, with_patterns: bool
    ) -> dict[str, object]:
        behind = self.lag.wait()
        names = None if owner is None else Owners(self.table).spellings(owner)
        owned = [p for p in self.all(with_patterns) if names is None or names & p.owners]
        found = [problem for problem in owned if (problem.snooze is not None) == snoozed]
        with self.database.session() as session:
            if with_patterns:
                add_patterns(session, found[:limit])
            is_new = not has_had_runs(session)
        return {
            "items": list(map(_shown, found[:limit])),
            "totalCount": len(found),
            "snoozedCount": sum(problem.snooze is not None for problem in owned),
            **({"noRunsYet": True} if is_new else {}),
        } | behind


def _snoozes(session: Session, now: float) -> dict[str, Snooze]:
    sql = "SELECT problem_id, actor, at_ms, reason, until_ms FROM snoozes WHERE until_ms > :now"
    return {problem_id: Snooze(*rest) for problem_id, *rest in session.rows(sql, now=int(now))}


def _require_own(workflows: set[str], owners: Set[str], what: str) -> None:
    """What has no owner is a token's own only by its `workflows`."""
    scope = request_scope.get()
    is_own = all(map(scope.has_workflow, workflows)) and all(map(scope.has_owner, owners))
    if not is_own or not (owners or is_scoped()):
        raise ForbiddenError(f"This {what} concerns work that is outside the token's scope")


def _shown(problem: Problem) -> dict[str, object]:
    return {
        "id": problem.id,
        "kind": problem.kind,
        "severity": problem.severity,
        "workflow": problem.workflow,
        "owners": sorted(problem.owners),
        "since": None if problem.since is None else int(problem.since),
        **({"sinceIsRough": True} if problem.since_is_rough else {}),
        **({} if problem.until is None else {"until": int(problem.until)}),
        "message": problem.message,
        "next": problem.next,
        **problem.about,
        **({"triggerIds": sorted(problem.trigger_ids)} if problem.trigger_ids else {}),
        **({"snoozed": problem.snooze} if problem.snooze else {}),
    }
