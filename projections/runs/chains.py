"""What became of the runs that a run's events fired, and of those that they fired in turn."""

from collections.abc import Iterator
from typing import NamedTuple

from domain import jsontext
from domain.errors import counted
from domain.log.optional_fields import RUN_DETAILS
from projections.runs.query import IS_KEPT
from projections.sql import Session
from projections.tree.entries import fetch_records
from projections.tree.loading import load_heads
from projections.tree.payloads import short_error

MAX_RUNS = 5000
MAX_STEPS = 100  # A step leads to a run that was fired, or to a child run.

# The failure of a run's latest attempt, unless it was handled, retried or a cancellation.
_COLUMNS = """
    id, status, status = 'failed' AND EXISTS (
        SELECT 1 FROM failures
        WHERE failures.run_id = runs.id AND is_latest = 1 AND handled = 0 AND error_group <> ''
    )
"""


class _Link(NamedTuple):
    run_id: str
    status: str
    has_failed: bool
    source_id: str | None  # The run before it in the chain. The first runs have none.
    is_fired: bool  # If not, it is a child of that run.


def follow_chain(
    session: Session, run_id: str, fired_ids: list[str], is_behind: bool
) -> dict[str, object]:
    """Start from the runs that this one fired, and name the nearest failure that still stands."""
    links, is_complete = _walk(session, run_id, fired_ids)
    # A child that made its parent fail is the same failure.
    failed = [
        link
        for link in links.values()
        if link.has_failed and (link.is_fired or not links[link.source_id or ""].has_failed)
    ]
    fired = [link for link in links.values() if link.is_fired]
    running = sum(link.status == "running" for link in fired)
    path = list(_back_from(failed[0], links))[::-1] if failed else []
    steps = _described(session, path)
    sentences = [
        _verdict(path, len(fired), len(failed)),
        running and f"Still running: {counted(running, 'run')}.",
        not is_complete and "The chain goes on, and the rest of it was not checked.",
        is_behind and "The latest commits are not summarised yet, so runs may be missing.",
    ]
    return {
        "runs": len(fired),
        "failed": len(failed),
        "running": running,
        "complete": is_complete and not is_behind,
        "path": steps,
        "message": " ".join(sentence for sentence in sentences if isinstance(sentence, str)),
    }


def _walk(session: Session, run_id: str, fired_ids: list[str]) -> tuple[dict[str, _Link], bool]:
    """The runs in reach, nearest first, and whether those are all. A loop ends at a known run."""
    links: dict[str, _Link] = {}
    found = _first_links(session, fired_ids)
    for _ in range(MAX_STEPS):
        reached = []
        for link in found:
            if link.run_id not in links and link.run_id != run_id:
                if len(links) == MAX_RUNS:
                    return links, False
                links[link.run_id] = link
                reached.append(link.run_id)
        if not (found := _next_links(session, reached) if reached else []):
            return links, True
    return links, all(link.run_id in links or link.run_id == run_id for link in found)


def _first_links(session: Session, run_ids: list[str]) -> list[_Link]:
    sql = f"""
        SELECT {_COLUMNS}, NULL, true FROM runs WHERE id IN :ids AND {IS_KEPT}
        ORDER BY started_at, id LIMIT :limit
    """
    return [_Link(*row) for row in session.rows(sql, ids=run_ids, limit=MAX_RUNS + 2)]


def _next_links(session: Session, run_ids: list[str]) -> list[_Link]:
    fired = f"""
        SELECT {_COLUMNS}, publisher_id, true FROM summaries CROSS JOIN runs
        WHERE publisher_id IN :ids AND id = summaries.run_id
    """
    children = f"SELECT {_COLUMNS}, parent_id, false FROM runs WHERE parent_id IN :ids"
    # The + 0 keeps the planner from reading every run in start order.
    rest = f"AND {IS_KEPT} ORDER BY started_at + 0, id LIMIT :limit"
    return [
        _Link(*row)
        for sql in (fired, children)
        for row in session.rows(f"{sql} {rest}", ids=run_ids, limit=MAX_RUNS + 2)
    ]


def _back_from(link: _Link, links: dict[str, _Link]) -> Iterator[_Link]:
    yield link
    while link.source_id is not None:
        yield (link := links[link.source_id])


def _described(session: Session, path: list[_Link]) -> list[dict[str, object]]:
    heads = {head.id: head for head in load_heads(session, [link.run_id for link in path])}
    records = fetch_records(session, [heads[link.run_id] for link in path])
    steps: list[dict[str, object]] = []
    for link, (head, record) in zip(path, records, strict=True):
        run = jsontext.decode(record, RUN_DETAILS)
        cause = run.cause if link.is_fired else None
        steps.append(
            {
                "id": head.id,
                "workflow": head.workflow,
                "status": head.status,
                "topic": cause.topic if cause else None,
                "error": short_error(run.error),
            }
            | ({"outOfScope": True} if head.out_of_scope else {})
        )
    return steps


def _verdict(path: list[_Link], runs: int, failed: int) -> str:
    if not path:
        return f"Its events led to {counted(runs, 'kept run')}, and no failure stands among them."
    hops = sum(link.is_fired for link in path)
    distance = f", {hops} events on" if hops > 1 else ""
    others = f" It is the nearest of {failed:,} that failed." if failed > 1 else ""
    failure = f"a run that failed{distance}: {path[-1].run_id}"
    return f"This run succeeded, but its event led to {failure}.{others}"
