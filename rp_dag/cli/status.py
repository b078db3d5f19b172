"""`rp-dag status`: what needs attention."""

from contextlib import suppress
from typing import Any

import click

from domain.errors import quoted
from rp_dag.cli.options import Session, all_option, with_session
from rp_dag.cli.output import indented, line, note, on_terminal, table, when
from rp_dag_client import ApiError

_MOST = 10_000  # The route's own limit.


@click.command()
@click.option("--owner", help="Only the problems of this owner's triggers and workflows.")
@click.option("--limit", "-n", type=click.IntRange(1, _MOST), default=50, show_default=True)
@all_option
@with_session
def status(session: Session, owner: str | None, limit: int, everything: bool) -> None:
    """Show what needs attention, and exit with 3 if anything does.

    \b
    Examples:
      rp-dag status
      rp-dag status --owner billing
    """
    answer = session.api.problems(owner=owner, limit=_MOST if everything else limit)
    problems, total = answer["items"], answer["totalCount"]
    if not session.printed_json(answer):
        if not problems:
            note(_nothing_found(session, owner, "behind" in answer))
        elif on_terminal():
            _print_blocks(problems)
        else:
            table((), map(_row, problems))
    if total > len(problems):
        advice = "" if len(problems) == _MOST else "; use --limit or --all"
        note(f"These are {len(problems):,} of {total:,} problems{advice}.")
    if problems:
        click.get_current_context().exit(3)


def _nothing_found(session: Session, owner: str | None, is_behind: bool) -> str:
    """A mistyped owner, or counts that are behind, must not read as good news."""
    with suppress(ApiError):  # A token may read problems and not triggers.
        if owner and all(t.get("owner") != owner for t in session.api.triggers()["items"]):
            return f"Warning: no trigger has the owner {quoted(owner)}, so no problem does."
    if is_behind:
        return "No problem is known so far."
    return f"All is well for {owner}." if owner else "All is well."


def _row(problem: dict[str, Any]) -> list[str]:
    return [
        problem["kind"],
        "" if problem["since"] is None else when(problem["since"]),
        problem["workflow"] or "",
        ", ".join(problem["owners"]),
        problem["message"],
        problem["next"],
    ]


def _print_blocks(problems: list[dict[str, Any]]) -> None:
    for number, problem in enumerate(problems):
        kind, since, _, owners, message, command = _row(problem)
        if number:
            line()
        line(
            (kind.replace("_", " "), "bold yellow"),
            (since and f"  since {since}", "dim"),
            (owners and f"  owned by {owners}", "dim"),
        )
        indented(message)
        line("  ", (command, "cyan"))  # A command is never wrapped, so that it can be copied.
