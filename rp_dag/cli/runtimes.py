"""`rp-dag runtimes`: which triggers each runtime holds."""

from typing import Any

import click
import msgspec

from rp_dag.cli.options import Session, completing, with_session
from rp_dag.cli.output import Part, brief, line, note, table, when, write_json
from rp_dag_client import Client

# The manual promises this order to scripts, so a new column goes last.
_HEADERS = (
    "NAME",
    "STATE",
    "REVISION",
    "BUS",
    "LAST HEARD",
    "WHY",
    "NOT FIRED OR LOGGED",
    "RUNS",
    "STREAM",
)
_STYLES = {"current": "green", "behind": "yellow", "unheard": "red"}


@click.group()
def runtimes() -> None:
    """Which revision of the triggers each runtime holds."""


@runtimes.command("list")
@with_session
def list_runtimes(session: Session) -> None:
    """List the runtimes, and whether each is current, behind or unheard."""
    if not session.printed_json(answer := session.api.runtimes()):
        table(_HEADERS, map(_row, answer["items"]), "No runtime is listed.")
    if turned_away_at := answer.get("turnedAwayAt"):
        note(f"Warning: Runtimes may be missing, as the list was full at {when(turned_away_at)}.")


@runtimes.command()
@click.argument("name", shell_complete=completing(Client.runtimes, "name"))
@with_session
def forget(session: Session, name: str) -> None:
    """Take a runtime that is gone off the list. One that lives returns with its next report.

    \b
    Example:
      rp-dag runtimes forget worker-3
    """
    listed = any(item["name"] == name for item in session.api.runtimes()["items"])
    session.api.forget_runtime(name)
    if session.as_json:
        write_json(msgspec.json.encode({"name": name, "forgotten": listed}))
    elif listed:
        line("Forgot ", (name, "bold"))
    else:
        line((name, "bold"), " was not listed")


def reasons_of(runtime: dict[str, Any]) -> str:
    return "; ".join(reason["message"] for reason in runtime["reasons"])


def _row(runtime: dict[str, Any]) -> list[Part]:
    return [
        runtime["name"],
        (runtime["state"], _STYLES[runtime["state"]]),
        "" if runtime["revision"] is None else str(runtime["revision"]),
        runtime.get("bus", ""),
        when(runtime["lastHeardAt"]),
        reasons_of(runtime),
        ("; ".join(map(_loss, runtime.get("losses", ()))), "yellow"),
        brief(", ".join(runtime["scripts"]) or "nothing") if "scripts" in runtime else "",
        runtime.get("delivery", ""),
    ]


def _loss(loss: dict[str, Any]) -> str:
    return str(loss["message"]) + (f" (last {when(loss['lastAt'])})" if "lastAt" in loss else "")
