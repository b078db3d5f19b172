"""The one list of problems."""

from collections import defaultdict
from dataclasses import dataclass

from domain.log.retention import Limits
from domain.snoozes import Snooze
from domain.times import Clock
from domain.triggers.trigger import Trigger
from projections.counts.errors import runs_set_aside
from projections.problems.clocks import clock_problems
from projections.problems.delivery import missed_events, recent_gaps, stream_problems
from projections.problems.errors import add_patterns, error_problems
from projections.problems.problem import Problem, owners_of, worst_first
from projections.problems.runs import running_problems
from projections.problems.runtimes import runtime_problems
from projections.problems.service import service_problems
from projections.problems.slow_steps import slow_step_problems
from projections.problems.triggers import trigger_problems
from projections.projector.lag import Lag
from projections.runs.stats import read_kept
from projections.sql import Database, Session
from projections.tree.silence import Silence
from projections.triggers.events import TriggerEvents
from projections.triggers.runtimes import Runtimes, stored_spans
from projections.triggers.table import TriggerTable

_OF_A_WORKFLOW = ("new_error", "error_returned", "run_silent", "step_slower", "live_work_large")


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

    def all(self) -> list[Problem]:
        """The worst first. Those that are snoozed are included, each with its `snooze`."""
        behind, now = self.lag.behind(), self.clock()
        triggers, runtimes = (
            list(self.table.latest().triggers.values()),
            self.runtimes.listed().items,
        )
        with self.database.session() as session:
            found = list(running_problems(session, triggers, self.silence, self.limits, now))
            kept = read_kept(session)
            found += error_problems(session, self.events, triggers, now)
            found += clock_problems(session, triggers, runtimes, now)
            found += slow_step_problems(session, now)
            found += trigger_problems(
                session, self.events, triggers, runtimes, now, now - behind["ms"], self.started_at
            )
            found += service_problems(behind, kept, runs_set_aside(session), self.limits, now)
            spans = stored_spans(session)
            gaps = recent_gaps(
                session, self.events, triggers, runtimes, spans, now, self.started_at
            )
            snoozes = _snoozes(session, now)
        found += runtime_problems(runtimes, self.events, triggers, gaps, now)
        found += stream_problems(triggers, runtimes, spans, now)
        found += missed_events(triggers, runtimes, gaps, found)
        _add_owners(found, triggers)
        for problem in found:
            problem.snooze = snoozes.get(problem.id)
        return worst_first(found)

    def exists(self, problem_id: str) -> bool:
        self.lag.wait()
        return any(problem.id == problem_id for problem in self.all())

    def page(
        self, owner: str | None, snoozed: bool, limit: int, with_patterns: bool
    ) -> dict[str, object]:
        behind = self.lag.wait()
        owned = [problem for problem in self.all() if owner is None or owner in problem.owners]
        found = [problem for problem in owned if (problem.snooze is not None) == snoozed]
        if with_patterns:
            with self.database.session() as session:
                add_patterns(session, found[:limit])
        return {
            "items": list(map(_shown, found[:limit])),
            "totalCount": len(found),
            "snoozedCount": sum(problem.snooze is not None for problem in owned),
        } | behind


def _snoozes(session: Session, now: float) -> dict[str, Snooze]:
    sql = "SELECT problem_id, actor, at_ms, reason, until_ms FROM snoozes WHERE until_ms > :now"
    return {problem_id: Snooze(*rest) for problem_id, *rest in session.rows(sql, now=int(now))}


def _add_owners(problems: list[Problem], triggers: list[Trigger]) -> None:
    """A workflow's problem belongs to those whose triggers run it, or else run its parent."""
    by_script, by_id = defaultdict(list), {trigger.id: [trigger] for trigger in triggers}
    for trigger in triggers:
        by_script[trigger.script].append(trigger)
    for problem in problems:
        if problem.kind in _OF_A_WORKFLOW:
            named = by_id.get(problem.about.get("triggerId", ""), [])
            own = by_script[problem.workflow or ""]
            problem.owners = owners_of(
                named if problem.kind == "run_silent" and named else own or named
            )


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
        **({"snoozed": problem.snooze} if problem.snooze else {}),
    }
