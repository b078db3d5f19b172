"""`rp-dag history actions`: who erased, pinned, resolved, muted or snoozed what."""

from typing import Any, get_args

import click

from domain.actions import ActionKind
from domain.errors import counted
from rp_dag.cli.options import (
    Session,
    all_option,
    since_option,
    until_option,
    with_session,
    workflow_option,
)
from rp_dag.cli.output import table, when, write_bytes

_IDS = ("executionId", "errorGroup", "problemKind", "problemId")


@click.command()
@click.option("--kind", type=click.Choice(get_args(ActionKind)), multiple=True, help="Repeatable.")
@click.option("--actor", help="Only this subject's actions.")
@workflow_option
@click.option("--about", metavar="ID", help="A pinned run, an error group, a problem or a trigger.")
@since_option
@until_option
@click.option(
    "--order", type=click.Choice(["newest", "oldest"]), default="newest", help="Which come first."
)
@click.option("--limit", "-n", type=click.IntRange(min=1), help="50 by default; all for CSV.")
@all_option
@click.option("--csv", "as_csv", is_flag=True, help="For a spreadsheet.")
@with_session
def actions(
    session: Session, limit: int | None, everything: bool, as_csv: bool, **query: Any
) -> None:
    """List who erased, pinned, resolved, muted or snoozed what, and who took that back.

    \b
    Examples:
      rp-dag history actions --kind erase --since 30d
      rp-dag history actions --actor ada --csv > actions.csv
    """
    session.warn_if_not_a_script(query["workflow"])
    query["kind"] = list(query["kind"]) or None
    if as_csv:
        write_bytes(session.api.actions_csv(limit=limit, **query))
        return
    rows = (
        (
            when(action["at"]),
            action["actor"],
            action["kind"],
            _runs(action),
            ", ".join(action["workflows"]),
            _about(action),
            action["reason"] or "",
        )
        for action in session.items(
            session.api.actions, None if everything else limit or 50, **query
        )
    )
    headers = ("WHEN", "ACTOR", "ACTION", "RUNS", "WORKFLOWS", "ABOUT", "REASON")
    table(headers, rows, "" if session.as_json else "There are no such actions.")


def _runs(action: dict[str, Any]) -> str:
    runs, planned = action["runs"], action["plannedRuns"]
    if runs is None:
        return ""
    return f"{runs} of {planned}" if planned and runs < planned else str(runs)


def _about(action: dict[str, Any]) -> str:
    facts = [
        *(action[name] for name in _IDS),
        action["until"] and f"until {when(action['until'])}",
        action["names"] and counted(action["names"], "name"),
        action["partial"] and "also workflows outside your scope",
    ]
    return ", ".join(filter(None, facts))
