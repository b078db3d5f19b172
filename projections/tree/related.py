"""Loading the runs whose failures bear on some others, without the rest of their trees.

What ended a run depends on its failed children. Whether it was handled depends on its parents,
and on its later attempts.
"""

from collections.abc import Collection
from typing import NamedTuple

from domain.log.tree.failures import find_failures
from domain.log.tree.handled import LinkedFailures
from domain.log.tree.links import find_callers, find_children
from domain.log.tree.run import Run, RunHead
from projections.scope import unscoped
from projections.sql import Session
from projections.tree.entries import StoredEntries
from projections.tree.loading import load_heads, load_with_attempts
from projections.tree.running_parents import load_tries, running_calls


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

    return Related(heads, runs, _linked_failures(session, heads, runs))


def _linked_failures(
    session: Session, heads: dict[str, RunHead], runs: dict[str, Run]
) -> LinkedFailures:
    failed = {run.head.id: run.head for run in runs.values() if run.head.may_have_failed}
    running = load_tries(session, running_calls(session, failed))
    parents = load_heads(session, {head.parent_id for head in failed.values() if head.parent_id})

    children = dict(find_children(runs.values(), heads))
    for run in running:
        children[run.head] = {n: failed[n.child_id] for n in run.calls if n.child_id in failed}
    attempts = [attempt for run in runs.values() for attempt in (run, *run.earlier)]
    return LinkedFailures(
        find_failures(attempts + running, children, StoredEntries(session)),
        find_callers(children),
        reused=[run for run in runs.values() if run.earlier],
        open_ids={head.id for head in parents if not head.has_closed},
    )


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
            UNION SELECT run_id, child_id FROM earlier_entries WHERE child_id IN :ids
        ) AS links
        WHERE NOT EXISTS (
            SELECT 1 FROM runs
            WHERE id = links.parent_id AND status || '' = 'running' AND reused = 0
        )
    """
    return session.rows(sql, ids=run_ids) if run_ids else []


@unscoped()
def is_caught_above(session: Session, run: RunHead) -> bool:
    """Whether a run above it handled or retried it. So it reads the same in its own tree."""
    ids = [run.id] if run.status == "failed" else []
    if not _links_above(session, ids) and not running_calls(session, ids):
        return False
    return run in load_related(session, [run], downwards=False).failures.caught
