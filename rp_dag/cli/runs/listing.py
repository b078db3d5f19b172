"""`rp-dag runs list`: finding runs."""

from dataclasses import replace
from typing import Any

import click
import msgspec

from rp_dag.cli.options import (
    Session,
    all_option,
    run_ids,
    since_option,
    trigger_names,
    until_option,
    with_session,
    workflow_option,
)
from rp_dag.cli.output import Part, brief, line, table, when, write_json
from rp_dag.cli.runs.tree_lines import elapsed, silence_of, state_of, style_of

# The manual promises this order to scripts, so a new column goes last.
_HEADERS = ("ID", "WORKFLOW", "STATUS", "STARTED", "TOOK", "", "ABOUT")


@click.command("list")
@click.argument("words", nargs=-1)
@click.option("--in-nodes", is_flag=True, help="Look for the words in nodes too. It is slower.")
@click.option(
    "--label", metavar="NAME=VALUE", multiple=True, help="Exactly. Repeat it for several."
)
@click.option(
    "--status",
    type=click.Choice(["running", "done", "failed", "silent", "cancelled"]),
    multiple=True,
    help="Repeat it for several.",
)
@workflow_option
@click.option("--trigger", shell_complete=trigger_names, help="The id or name of what fired it.")
@click.option(
    "--caused-by", metavar="ID", shell_complete=run_ids, help="Fired by an event of this run."
)
@since_option
@until_option
@click.option("--min-duration", metavar="DURATION", help="Such as 30s.")
@click.option("--max-duration", metavar="DURATION")
@click.option("--roots", is_flag=True, default=None, help="Leave out child runs.")
@click.option("--error", help="Text in the run's error.")
@click.option("--error-group", metavar="ID", help="A group from `rp-dag errors`.")
@click.option("--pinned", is_flag=True, default=None, help="Only pinned runs.")
@click.option("--count", is_flag=True, help="Print only how many runs match.")
@click.option("--limit", "-n", type=click.IntRange(min=1), default=30, show_default=True)
@all_option
@with_session
def list_runs(
    session: Session,
    words: tuple[str, ...],
    in_nodes: bool,
    trigger: str | None,
    count: bool,
    limit: int,
    everything: bool,
    **query: Any,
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
    text = " ".join(words).strip()
    if in_nodes and not text:
        raise click.UsageError("--in-nodes needs words to look for")
    session.warn_if_not_a_script(query["workflow"])
    query |= {
        "q": text or None,
        "in_": "nodes" if in_nodes else None,
        "trigger": trigger and _trigger_id(session, trigger),
        "payloads": session.as_json and not count,
    }
    if count:
        _print_count(session, query)
        return
    found = session.items(session.api.runs, None if everything else limit, **query)
    table(
        (*_HEADERS, "IN NODE") if in_nodes else _HEADERS,
        ([*_row(run), _matched_node(run)] if in_nodes else _row(run) for run in found),
        "" if session.as_json else "There are no such runs.",
    )


def _row(run: dict[str, Any]) -> list[Part]:
    preview = run["derived"].get("preview", {})
    return [
        run["id"],
        run["workflow"],
        (state_of(run), style_of(run)),
        when(run["startedAt"]),
        elapsed(run),
        silence_of(run) or brief(run.get("error"), 80),
        " ".join(f"{name}={value}" for name, value in preview.items()),
    ]


def _matched_node(run: dict[str, Any]) -> str:
    """Blank where the run itself holds every word."""
    node = run["derived"].get("matchedNode")
    return f"#{node['seq']} {brief(node['node'], 60)}" if node else ""


def _print_count(session: Session, query: dict[str, Any]) -> None:
    if query["in_"]:  # The service cannot count these without searching to the end.
        total = sum(
            1 for _ in replace(session, as_json=False).items(session.api.runs, None, **query)
        )
    else:
        total = session.api.runs(count=True, limit=1, **query)["totalCount"]
    if session.as_json:
        write_json(msgspec.json.encode({"totalCount": total}))
    else:
        line(str(total))


def _trigger_id(session: Session, trigger: str) -> str:
    """Take an id as it is, with no look-up: runs may name a trigger that was never stored here."""
    if len(trigger) == 26 and trigger.isalnum() and trigger.isupper():
        return trigger
    return str(session.trigger(trigger, deleted_too=True)["id"])
