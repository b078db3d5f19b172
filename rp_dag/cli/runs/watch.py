"""`rp-dag runs tree --watch`: following a tree until it is no longer in flight."""

import sys
import time
from collections.abc import Iterator
from typing import Any

from rp_dag.cli.options import Session
from rp_dag.cli.output import console, line, on_terminal, styled
from rp_dag.cli.runs.tree_lines import (
    heading,
    page_lines,
    row_lines,
    state_of,
    verdict_lines,
    work_of,
)
from rp_dag_client import ApiError, Document

_POLL_SECONDS = 0.5


def watch(session: Session, run_id: str, query: dict[str, Any]) -> None:
    if on_terminal() and not session.as_json:
        _redraw(session, run_id, query)
    else:
        _print_changed_rows(session, run_id, query)


def _polls(session: Session, run_id: str, query: dict[str, Any]) -> Iterator[tuple[Document, bool]]:
    """Poll a one-row page of the tree. Yields it, and whether the tree has changed."""
    held = None
    while True:
        try:
            latest = session.api.tree(run_id, held, **query | {"limit": 1})
        except ApiError as error:
            if held is None or error.status not in (None, 503):  # Keep polling through a restart.
                raise
        else:
            yield latest, latest is not held
            if (held := latest)["derived"]["verdict"] != "in_flight":
                return
        time.sleep(_POLL_SECONDS)


def _redraw(session: Session, run_id: str, query: dict[str, Any]) -> None:
    """Show the end of the tree, where the work is, in as many rows as fit."""
    from rich.console import Group
    from rich.live import Live

    with Live(console=console(), auto_refresh=False) as live:
        for first, changed in _polls(session, run_id, query):
            if changed:
                room = max(console().height - 6, 1)
                tail = {"limit": room, "offset": max(first["totalRows"] - room, 0)}
                page = session.api.tree(run_id, None, **query | tail)
            lines = [heading(page["execution"])]
            lines += [[(f"… {page['offset']:,} rows above", "dim")]] if page["offset"] else []
            lines += page_lines(page, query["level"])
            texts = [styled(*parts) for parts in (*lines, *verdict_lines(page["derived"]))]
            for text in texts:
                text.no_wrap, text.overflow = True, "ellipsis"
            live.update(Group(*texts), refresh=True)


def _print_changed_rows(session: Session, run_id: str, query: dict[str, Any]) -> None:
    """In a pipe, print each row when it appears and when its state changes."""
    printed: dict[tuple[str, int], str] = {}
    for first, changed in _polls(session, run_id, query):
        for page in session.api.tree_pages(run_id, **query) if changed else ():
            for row in () if session.printed_json(page) else page["rows"]:
                place, state = (row["executionId"], row["seq"]), state_of(work_of(row))
                if printed.get(place) != state:
                    printed[place] = state
                    # The line above may be any other, so the indent alone would mislead.
                    is_nested = "level" in row["derived"] and row.get("parentSeq")
                    for parts in row_lines(row, f"in #{row['parentSeq']}" if is_nested else ""):
                        line(*parts)
        if first["derived"]["verdict"] != "in_flight" and not session.as_json:
            for parts in (heading(first["execution"]), *verdict_lines(first["derived"])):
                line(*parts)
        sys.stdout.flush()
