"""`rp-dag runtimes`: which triggers each runtime holds."""

from typing import Any

import click
import msgspec

from domain.errors import counted
from rp_dag.cli.options import Session, completing, with_session
from rp_dag.cli.output import Part, brief, line, note, table, when, write_json
from rp_dag_client import Client, Document

# The manual promises this order to scripts, so a new column goes last.
_HEADERS = ("NAME", "STATE", "REVISION", "BUS", "LAST HEARD", "WHY", "NOT FIRED OR LOGGED", "RUNS")
_STYLES = {"current": "green", "behind": "yellow", "unheard": "red"}


@click.group()
def runtimes() -> None:
    """Which revision of the triggers each runtime holds."""


@runtimes.command("list")
@with_session
def list_runtimes(session: Session) -> None:
    """List the runtimes heard from in the last hour: current, behind or unheard."""
    if not session.printed_json(answer := session.api.runtimes()):
        table(_HEADERS, map(_row, answer["items"]), "No runtime is listed.")
    note_if_incomplete(answer)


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


def note_if_incomplete(answer: Document) -> None:
    if turned_away_at := answer.get("turnedAwayAt"):
        note(f"Warning: Runtimes may be missing, as the list was full at {when(turned_away_at)}.")


def _row(runtime: dict[str, Any]) -> list[Part]:
    return [
        runtime["name"],
        (runtime["state"], _STYLES[runtime["state"]]),
        "" if runtime["revision"] is None else str(runtime["revision"]),
        runtime.get("bus", ""),
        when(runtime["lastHeardAt"]),
        reasons_of(runtime),
        (_losses(runtime), "yellow"),
        brief(", ".join(runtime["scripts"]) or "nothing") if "scripts" in runtime else "",
    ]


def _losses(runtime: dict[str, Any]) -> str:
    parts = [
        f"{counted(failed['count'], 'firing')} of {trigger_id} failed with {failed['error']}"
        + _last(failed["lastAt"])
        for trigger_id, failed in runtime.get("failedFirings", {}).items()
    ]
    if held_back := runtime.get("heldBack"):
        each = (f"{counted(n, 'event')} of {trigger_id}" for trigger_id, n in held_back.items())
        parts.append(f"held back {', '.join(each)}{_last(runtime.get('lastHeldBackAt'))}")
    if events := runtime.get("droppedEvents"):
        last = _last(runtime.get("lastDroppedEventAt"))
        parts.append(f"dropped {counted(events, 'event')}{last}")
    if times := runtime.get("disconnections"):
        last = _last(runtime.get("lastDisconnectedAt"))
        parts.append(f"lost the bus {counted(times, 'time')}{last}")
    if entries := runtime.get("droppedEntries"):
        last = _last(runtime.get("lastDroppedEntryAt"))
        parts.append(f"dropped {entries:,} log {'entry' if entries == 1 else 'entries'}{last}")
    if runtime.get("truncated"):
        parts.append("its report was cut")
    return "; ".join(parts)


def _last(at: int | None) -> str:
    return "" if at is None else f" (last {when(at)})"
