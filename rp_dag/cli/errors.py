"""`rp-dag errors`: what is failing, in groups."""

from typing import Any

import click
from click.core import ParameterSource

from domain.errors import counted
from rp_dag.cli.changes import edit_summary
from rp_dag.cli.error_marks import marks_of
from rp_dag.cli.options import (
    Session,
    all_option,
    owner_option,
    since_option,
    until_option,
    with_session,
    workflow_option,
)
from rp_dag.cli.output import brief, indented, line, note, note_if_partial, on_terminal, table, when

Group = dict[str, Any]

_NO_TEXT = "(no run of this group is kept, so its text is gone)"
_MARK_STYLES = {"resolved": "green", "returned": "bold yellow", "muted": "cyan"}


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")
@since_option
@until_option
@workflow_option
@owner_option
@click.option("--limit", "-n", type=click.IntRange(1, 10_000), default=30, show_default=True)
@all_option
@with_session
def errors(session: Session, limit: int, everything: bool, **query: Any) -> None:
    """Show groups of like failures, the most frequent first. Pruned runs count too.

    With --since, a group that was first seen in the period is marked as new.

    \b
    Examples:
      rp-dag errors --since 12h
      rp-dag runs list --error-group ID
      rp-dag errors resolve ID --reason 'Fixed in v2.4'
    """
    context = click.get_current_context()
    if command := context.invoked_subcommand:
        # Options here would be ignored, and without its --url a command marks another service.
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Put the options after `errors {command}`")
        return
    session.warn_if_not_a_script(query["workflow"])
    answer = session.api.errors(limit=None if everything else limit, **query)
    if not session.printed_json(answer):
        # In a period with no start every group is new, which tells nothing.
        groups = [g | {"new": g["new"] and bool(query["since"])} for g in answer["items"]]
        if on_terminal():
            _print_blocks(groups)
        else:
            table((), map(_row, groups))
        note_if_partial(answer)
    if (total := answer["totalCount"]) > len(answer["items"]):
        note(f"These are {limit} of {total:,} groups; use --limit or --all.")


def _row(group: Group) -> list[str]:
    return [
        group["id"],
        str(group["count"]),
        "new" if group["new"] else "",
        group["workflow"],
        group["node"] or "",
        _NO_TEXT if group["pattern"] is None else group["pattern"],
        when(group["firstSeenAt"]),
        when(group["lastSeenAt"]),
        next(iter(group["runs"]), ""),
        _edit(group),
        str(group["kept"]),
        str(group["handled"]),
        _releases(group),
        ", ".join(marks_of(group)),
    ]


def _print_blocks(groups: list[Group]) -> None:
    """Patterns are too long to share a line with the other fields."""
    if not groups:
        note("No failures were counted.")
    for number, group in enumerate(groups):
        if number:
            line()
        mark = ("  new" if group["new"] else "", "bold yellow")
        line(
            (counted(group["count"], "failure"), "bold"),
            f", {group['handled']:,} handled or retried" if group["handled"] else "",
            f", {group['kept']:,} still kept" if group["kept"] < group["count"] else "",
            mark,
            (f"  group {group['id']}", "dim"),
        )
        indented(group["workflow"] + (f" > {group['node']}" if group["node"] else ""))
        if group["pattern"] is None:
            indented(_NO_TEXT, "dim")
        else:
            indented(brief(group["pattern"], 300) or "(no error was logged)", "red")
        indented(f"first {when(group['firstSeenAt'])}, last {when(group['lastSeenAt'])}", "dim")
        for state, said in marks_of(group).items():
            indented(said, _MARK_STYLES[state])
        if releases := _releases(group):
            indented(f"by release: {releases}")
        if group["runs"]:
            indented(f"latest kept run: {group['runs'][0]}")
        if edit := _edit(group):
            indented(f"first ran under {edit}", "" if group["new"] else "dim")


def _edit(group: Group) -> str:
    """The trigger edit that the group's first run was fired under. It need not be the cause."""
    return edit_summary(edit) if (edit := group.get("triggerEdit")) else ""


def _releases(group: Group) -> str:
    releases = ", ".join(f"{r['release']} ({r['count']:,})" for r in group.get("releases", ()))
    return releases + (", for all owners together" if releases and group.get("otherRuns") else "")
