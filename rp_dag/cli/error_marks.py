"""`rp-dag errors resolve` and `mute`, and taking each back."""

from typing import Any

import click
import msgspec

from rp_dag.cli.options import Session, completing, reason_option, with_session
from rp_dag.cli.output import line, when, write_json
from rp_dag_client import Client

_group_argument = click.argument(
    "group_id", metavar="ID", shell_complete=completing(Client.errors, "id")
)
_reason_option = click.option("--reason", "-m", help="Why; shown with the group.")


@click.command()
@_group_argument
@_reason_option
@with_session
def resolve(session: Session, group_id: str, reason: str | None) -> None:
    """Say that an error is fixed. It is a problem again only if it happens again.

    \b
    Example:
      rp-dag errors resolve ID --reason 'Fixed in v2.4'
    """
    if not session.printed_json(mark := session.api.resolve_error(group_id, reason=reason)):
        line("Group ", (group_id, "bold"), f" is resolved {_by(mark)}")


@click.command()
@_group_argument
@reason_option
@with_session
def unresolve(session: Session, group_id: str, reason: str | None) -> None:
    """Take back that an error is resolved."""
    session.api.unresolve_error(group_id, reason=reason)
    _say_undone(session, group_id, "resolved")


@click.command()
@_group_argument
@click.option("--for", "duration", required=True, metavar="DURATION", help="Such as 2h or 7d.")
@_reason_option
@with_session
def mute(session: Session, group_id: str, duration: str, reason: str | None) -> None:
    """Keep an error off the list of problems for a time. Its failures still count.

    \b
    Example:
      rp-dag errors mute ID --for 2h --reason 'The supplier is down'
    """
    if not session.printed_json(mark := session.api.mute_error(group_id, duration, reason=reason)):
        line("Group ", (group_id, "bold"), f" is {_muted(mark)}")


@click.command()
@_group_argument
@reason_option
@with_session
def unmute(session: Session, group_id: str, reason: str | None) -> None:
    """End an error's mute now."""
    session.api.unmute_error(group_id, reason=reason)
    _say_undone(session, group_id, "muted")


def marks_of(group: dict[str, Any]) -> dict[str, str]:
    """Which of resolved, returned and muted a group is, each with who said so, when and why."""
    marks = {}
    if resolved := group.get("resolved"):
        said = f"resolved on {when(resolved['at'])} {_by(resolved)}"
        if resolved["returnedAt"]:
            marks["returned"] = f"returned on {when(resolved['returnedAt'])}, after it was {said}"
        else:
            marks["resolved"] = said
    if muted := group.get("muted"):
        marks["muted"] = _muted(muted)
    return marks


def _muted(mark: dict[str, Any]) -> str:
    return f"muted until {when(mark['until'])} {_by(mark)}"


def _by(mark: dict[str, Any]) -> str:
    return f"by {mark['by']}" + (f": {mark['reason']}" if mark["reason"] else "")


def _say_undone(session: Session, group_id: str, state: str) -> None:
    if session.as_json:
        write_json(msgspec.json.encode({"id": group_id, state: None}))
    else:
        line("Group ", (group_id, "bold"), f" is not {state} now")
