"""Each workflow's history of results, from which the list of problems tells if it is failing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

from domain.log.failing import may_be_failing
from domain.log.results import RESULTS_LAST_MS, History, Result, updated
from projections.scope import request_scope
from projections.sql import Row, Session

_MOST_WORKFLOWS = 10_000

_HISTORY = msgspec.json.Decoder(History)

WorkflowResult = tuple[str, Result]


def read_histories(session: Session, workflows: Collection[str]) -> dict[str, History]:
    sql = "SELECT workflow, history FROM results WHERE workflow IN :workflows"
    shown = list(filter(request_scope.get().has_workflow, workflows))
    rows = session.rows(sql, workflows=shown) if shown else []
    return {workflow: _HISTORY.decode(text) for workflow, text in rows}


def workflows_that_may_be_failing(session: Session) -> list[str]:
    return [w for (w,) in session.rows("SELECT workflow FROM results WHERE may_be_failing = 1")]


class HistoryChanges(NamedTuple):
    """They are worked out first, to keep the transaction short."""

    stored: list[Row]
    emptied: list[str]

    def write(self, session: Session) -> None:
        sql = """
            INSERT INTO results (workflow, may_be_failing, last_at, history)
            ROWS(text, integer, float8, text)
            ON CONFLICT (workflow) DO UPDATE SET may_be_failing = excluded.may_be_failing,
                last_at = excluded.last_at, history = excluded.history
        """
        session.start(sql, self.stored)
        if self.emptied:
            session.rows("DELETE FROM results WHERE workflow IN :names", names=self.emptied)


def history_changes(
    session: Session, after: Iterable[WorkflowResult], before: Iterable[WorkflowResult]
) -> HistoryChanges:
    """Replace some results with others. Those of `after` come in the order in which they ended."""
    unmatched = Counter(before)
    added, taken = defaultdict(list), defaultdict(list)
    for workflow, result in after:
        if unmatched[workflow, result]:
            unmatched[workflow, result] -= 1
        else:
            added[workflow].append(result)
    for workflow, result in unmatched.elements():
        taken[workflow].append(result)

    workflows = sorted(added.keys() | taken.keys())
    stored, changes = read_histories(session, workflows), HistoryChanges([], [])
    for workflow in workflows:
        if history := updated(stored.get(workflow, []), added[workflow], taken[workflow]):
            flag, text = int(may_be_failing(history)), msgspec.json.encode(history).decode()
            changes.stored.append((workflow, flag, float(history[-1].last_at), text))
        else:
            changes.emptied.append(workflow)
    return changes


def expire_histories(session: Session, now: float) -> None:
    session.rows("DELETE FROM results WHERE last_at < :before", before=float(now - RESULTS_LAST_MS))
    sql = """
        DELETE FROM results WHERE (last_at, workflow) <= (
            SELECT last_at, workflow FROM results ORDER BY 1 DESC, 2 DESC LIMIT 1 OFFSET :kept
        )
    """
    session.rows(sql, kept=_MOST_WORKFLOWS)
