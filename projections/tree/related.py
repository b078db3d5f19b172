"""Loading the runs whose failures bear on some others, without the rest of their trees.

What ended a run depends on its failed children. Whether it was handled depends on its parents.
"""

from collections.abc import Collection
from typing import NamedTuple

from domain.log.tree.failures import find_failures
from domain.log.tree.handled import LinkedFailures
from domain.log.tree.links import find_callers, find_children
from domain.log.tree.run import Run, RunHead
from projections.sql import Session
from projections.tree.entries import StoredEntries
from projections.tree.loading import load_heads, load_with_attempts


class Related(NamedTuple):
    heads: dict[str, RunHead]  # Of the runs below, and of their parents and children.
    runs: dict[str, Run]  # Without those whose only attempt is still running.
    failures: LinkedFailures


def load_related(session: Session, given: Collection[RunHead], downwards: bool) -> Related:
    """Follows chains of failed runs up from these, and down if asked. A ring is read once."""
    heads, runs = {head.id: head for head in given}, dict[str, Run]()
    given_ids, read = set(heads), set[str]()
    unread = given_ids
    while unread:
        read |= unread
        ended = [h for h in map(heads.__getitem__, unread) if h.status != "running" or h.reused]
        runs |= (loaded := load_with_attempts(session, ended))
        below = _links_below(session, loaded.values())
        above = _links_above(
            session, [i for i in unread if i in given_ids or heads[i].may_have_failed]
        )
        linked = {run_id for link in below + above for run_id in link if run_id not in heads}
        heads |= {head.id: head for head in load_heads(session, linked)}

        unread = {
            parent_id
            for parent_id, child_id in above
            if heads[parent_id].reused
            or heads[parent_id].may_have_failed
            or heads[child_id].may_have_failed
        } | {
            child_id
            for parent_id, child_id in (below if downwards else ())
            if heads[child_id].may_have_failed
            and (parent_id in given_ids or heads[parent_id].may_have_failed)
        }
        unread -= read

    children = find_children(runs.values(), heads)
    attempts = (attempt for run in runs.values() for attempt in (run, *run.earlier))
    failures = find_failures(attempts, children, StoredEntries(session))
    return Related(heads, runs, LinkedFailures(failures, find_callers(children)))


def _links_below(session: Session, runs: Collection[Run]) -> list[tuple[str, str]]:
    """(parent, child) by either kind of link, in any attempt."""
    calls = (node for run in runs for attempt in (run, *run.earlier) for node in attempt.calls)
    sql = "SELECT parent_id, id FROM runs WHERE parent_id IN :ids"
    claimed = session.rows(sql, ids=[run.head.id for run in runs]) if runs else []
    return [(node.run_id, node.child_id or "") for node in calls] + claimed


def _links_above(session: Session, run_ids: list[str]) -> list[tuple[str, str]]:
    """(parent, child), unless that parent is running and has no earlier attempt that closed."""
    sql = """
        SELECT parent_id, child_id FROM (
            SELECT parent_id, id AS child_id FROM runs WHERE id IN :ids AND parent_id IS NOT NULL
            UNION SELECT run_id, child_id FROM nodes WHERE child_id IN :ids
        ) AS links
        WHERE NOT EXISTS (
            SELECT 1 FROM runs
            WHERE id = links.parent_id AND status || '' = 'running' AND reused = 0
        )
    """
    return session.rows(sql, ids=run_ids) if run_ids else []


def is_caught_above(session: Session, run: RunHead) -> bool:
    """Whether a run above it handled its failure. So it reads the same in its own tree."""
    if run.status != "failed" or not _links_above(session, [run.id]):
        return False
    return run in load_related(session, [run], downwards=False).failures.caught
