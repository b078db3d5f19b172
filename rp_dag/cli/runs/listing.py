"""`rp-dag runs list`: finding runs."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import click
import msgspec

from rp_dag.cli.options import Session, all_option, with_session
from rp_dag.cli.output import Part, brief, line, note, note_caveats, table, when, write_json
from rp_dag.cli.runs.filters import filter_options, query_of
from rp_dag.cli.runs.tree_lines import elapsed, silence_of, state_of, style_of
from rp_dag_client import ApiError

# The manual promises this order to scripts, so a new column goes last.
_HEADERS = ("ID", "WORKFLOW", "STATUS", "STARTED", "TOOK", "", "ABOUT")
_EARLIER = "(an earlier attempt failed this way)"


@click.command("list")
@click.argument("words", nargs=-1)
@filter_options
@click.option("--count", is_flag=True, help="Print only how many runs match.")
@click.option("--limit", "-n", type=click.IntRange(min=1), default=30, show_default=True)
@all_option
@with_session
def list_runs(
    session: Session,
    words: tuple[str, ...],
    count: bool,
    limit: int,
    everything: bool,
    **options: Any,
) -> None:
    """List runs, latest first.

    Each of WORDS must be part of a run's id, workflow, error, labels or a value in its params.

    \b
    Examples:
      rp-dag runs list 48213
      rp-dag runs list scan-004.pdf --in-nodes
      rp-dag runs list --label region=emea --count
      rp-dag runs list --status failed --since 2h
      rp-dag runs list --trigger 'Unpack uploads' --min-duration 30s
    """
    query = query_of(session, words, options) | {"payloads": session.as_json and not count}
    if count:
        _print_count(session, query)
        return
    found = session.items(partial(_page, session), None if everything else limit, **query)
    first = next(found, None)
    in_nodes, group = "in_" in query, options["error_group"]
    table(
        (*_HEADERS, "IN NODE") if in_nodes else _HEADERS,
        (
            _row(run, group) + ([_matched_node(run)] if in_nodes else [])
            for run in chain([first] if first else [], found)
        ),
        "" if session.as_json else "There are no such runs.",
    )
    if not (first or session.as_json):
        _note_what_is_pruned(session)


def _page(session: Session, **query: Any) -> Any:
    """In a table or a count, runs of which only nodes have arrived stand among the others."""
    page = session.api.runs(**query)
    if not session.as_json:
        page["items"][:0] = ({"id": r["id"], "derived": r} for r in page.get("withoutRecord", ()))
    return page


def _row(run: dict[str, Any], error_group: str | None) -> list[Part]:
    if "status" not in run:
        return [run["id"], "", "", "", "", "(only its nodes have arrived)", ""]
    is_for_earlier_attempt = error_group and run["derived"].get("errorGroup") != error_group
    preview = run["derived"].get("preview", {})
    return [
        run["id"],
        run["workflow"],
        (state_of(run), style_of(run)),
        when(run["startedAt"]),
        elapsed(run),
        _EARLIER if is_for_earlier_attempt else silence_of(run) or brief(run.get("error"), 80),
        " ".join(f"{name}={value}" for name, value in preview.items()),
    ]


def _matched_node(run: dict[str, Any]) -> str:
    """The node that holds the words. It is blank if the run itself holds them all."""
    node = run["derived"].get("matchedNode")
    return f"#{node['seq']} {brief(node['node'], 60)}" if node else ""


def _print_count(session: Session, query: dict[str, Any]) -> None:
    if "in_" in query:  # The service cannot count these without searching to the end.
        plain = replace(session, as_json=False)
        total = sum(1 for _ in plain.items(partial(_page, plain), None, **query))
    else:
        note_caveats(answer := session.api.runs(count=True, limit=1, **query))
        total = answer["totalCount"]
    if session.as_json:
        write_json(msgspec.json.encode({"totalCount": total}))
    else:
        line(str(total))
    if not total:
        _note_what_is_pruned(session)


def _note_what_is_pruned(session: Session) -> None:
    with suppress(ApiError):  # A token may read runs and not stats.
        if since := session.api.stats()["retention"]["completeSince"]:
            note(f"The log is complete since {when(since)}; earlier runs may have been pruned.")
