"""`rp-dag status`: what needs attention. Also `snooze` and `unsnooze`."""

from typing import Any

import click
import msgspec

from domain.errors import counted
from rp_dag.cli.options import Session, all_option, completing, reason_option, with_session
from rp_dag.cli.output import indented, line, note, on_terminal, roughly, table, when, write_json
from rp_dag_client import Client

_MOST = 10_000  # The route's own limit.
_SEVERITY_STYLES = {"critical": "bold red", "warning": "bold yellow"}
_FIRST_RUN = """\
No runs yet, so there is nothing to judge. Install a client from a clone of rp-dag:

  pip install ./client      # Python
  make client-ts-package    # TypeScript; then npm install the .tgz in client-ts/

Set RP_DAG_URL and RP_DAG_CACHE_URL, which `rp-dag dev` prints, and log a run:

  from rp_dag_client import LogWriter

  log = LogWriter()
  with log.run("workflows/unpack.js", params={"file": "a.zip"}) as run:
      with run.node("fetch") as node:
          node.result = {"bytes": 1024}

To look around first, start `rp-dag dev --demo`."""

_problem_ids = completing(Client.problems, "id")
_snoozed_ids = completing(lambda api: api.problems(snoozed=True), "id")


@click.command()
@click.option("--owner", help="Only the problems of this owner's triggers and workflows.")
@click.option("--snoozed", is_flag=True, help="List the snoozed problems instead, and exit with 0.")
@click.option("--limit", "-n", type=click.IntRange(1, _MOST), default=50, show_default=True)
@all_option
@with_session
def status(
    session: Session, owner: str | None, snoozed: bool, limit: int, everything: bool
) -> None:
    """Show what needs attention, the worst first, and exit with 3 if anything does.

    \b
    Examples:
      rp-dag status
      rp-dag status --owner billing
    """
    answer = session.api.problems(
        owner=owner, snoozed=snoozed, limit=_MOST if everything else limit
    )
    problems, total = answer["items"], answer["totalCount"]
    if not session.printed_json(answer):
        if not problems:
            for text in _nothing_found(owner, snoozed, answer).splitlines():
                note(text)
        elif on_terminal():
            _print_blocks(problems)
        else:
            table((), map(_row, problems))
    if total > len(problems):
        advice = "" if len(problems) == _MOST else "; use --limit or --all"
        note(f"These are {len(problems):,} of {total:,} problems{advice}.")
    if snoozed:
        return
    if count := answer["snoozedCount"]:
        note(f"{counted(count, 'problem')} {'is' if count == 1 else 'are'} snoozed; use --snoozed.")
    if problems:
        click.get_current_context().exit(3)


@click.command()
@click.argument("problem_id", metavar="ID", shell_complete=_problem_ids)
@click.option("--for", "duration", required=True, metavar="DURATION", help="Such as 2h or 7d.")
@click.option("--reason", "-m", help="Why; shown with the problem.")
@with_session
def snooze(session: Session, problem_id: str, duration: str, reason: str | None) -> None:
    """Keep a problem off the list and out of the alerts for a time. `status` shows its id.

    \b
    Example:
      rp-dag snooze ID --for 2h --reason 'The supplier is down'
    """
    answer = session.api.snooze_problem(problem_id, duration, reason=reason)
    if not session.printed_json(answer):
        line("Problem ", (problem_id, "bold"), f" is {_snoozed(answer)}")


@click.command()
@click.argument("problem_id", metavar="ID", shell_complete=_snoozed_ids)
@reason_option
@with_session
def unsnooze(session: Session, problem_id: str, reason: str | None) -> None:
    """End a problem's snooze now."""
    session.api.unsnooze_problem(problem_id, reason=reason)
    if session.as_json:
        write_json(msgspec.json.encode({"id": problem_id, "snoozed": None}))
    else:
        line("Problem ", (problem_id, "bold"), " is not snoozed now")


def _nothing_found(owner: str | None, snoozed: bool, answer: dict[str, Any]) -> str:
    """A snooze, or counts that are behind, must not read as good news."""
    if snoozed:
        return "No problem is snoozed."
    if "behind" in answer:
        return "No problem is known so far."
    if answer["snoozedCount"]:
        return "Only snoozed problems remain."
    if answer.get("noRunsYet"):
        return _FIRST_RUN
    return f"All is well for {owner}." if owner else "All is well."


def _row(problem: dict[str, Any]) -> list[str]:
    show_time = roughly if problem.get("sinceIsRough") else when
    return [
        problem["kind"],
        "" if problem["since"] is None else show_time(problem["since"]),
        problem["workflow"] or "",
        ", ".join(problem["owners"]),
        problem["message"],
        problem["next"],
        problem["id"],
        problem["severity"],
        _snoozed(problem["snoozed"]) if "snoozed" in problem else "",
    ]


def _snoozed(snooze: dict[str, Any]) -> str:
    reason = f": {snooze['reason']}" if snooze["reason"] else ""
    return f"snoozed until {when(snooze['until'])} by {snooze['by']}{reason}"


def _print_blocks(problems: list[dict[str, Any]]) -> None:
    for number, problem in enumerate(problems):
        kind, since, _, owners, message, command, problem_id, severity, snoozed = _row(problem)
        if number:
            line()
        line(
            (f"{severity}: {kind.replace('_', ' ')}", _SEVERITY_STYLES[severity]),
            (f"  id {problem_id}", "dim"),
            (since and f"  since {since}", "dim"),
            (owners and f"  owned by {owners}", "dim"),
        )
        indented(message)
        if snoozed:
            indented(snoozed, "dim")
        line("  ", (command, "cyan"))  # A command is never wrapped, so that it can be copied.
