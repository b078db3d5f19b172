"""`rp-dag history`: who changed which trigger, and checking that the record is unaltered."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click
import msgspec

from domain.errors import counted
from domain.triggers.trigger import Trigger
from domain.triggers.verification import Fault, Report, damage_in
from domain.triggers.verification import verify as verify_lines
from rp_dag.cli.changes import (
    MARKS,
    field_change,
    note_guard,
    print_changes,
    print_plan,
    print_warnings,
    with_exact_numbers,
)
from rp_dag.cli.options import (
    Moment,
    Session,
    all_option,
    full_name,
    owner_option,
    reason_option,
    since_option,
    trigger_names,
    until_option,
    with_session,
)
from rp_dag.cli.output import line, note, table, when, write_bytes, write_json
from rp_dag.cli.server import repair
from rp_dag.cli.triggers import unchanged_plan_option
from rp_dag.cli.waiting import Edit, refuse_wait_in_dry_run, wait_for_runtimes, wait_option
from rp_dag_client import ApiError, Document

_POINT = Moment(or_revision=True)
_LONGEST_LINE = 1024 * 1024  # Far more than an event can hold.

_trigger_option = click.option(
    "--trigger", shell_complete=trigger_names, help="An id or name; it may be deleted."
)


class _Table(msgspec.Struct):
    items: list[Trigger]
    revision: int


@click.group()
def history() -> None:
    """Every edit of the triggers and every action of an operator, for auditors."""


history.add_command(repair)


@history.command("list")
@_trigger_option
@owner_option
@click.option("--actor", help="Only this subject's edits.")
@since_option
@until_option
@click.option(
    "--order", type=click.Choice(["newest", "oldest"]), default="newest", help="Which come first."
)
@click.option("--limit", "-n", type=click.IntRange(min=1), help="50 by default; all for CSV.")
@all_option
@click.option("--csv", "as_csv", is_flag=True, help="For a spreadsheet: a row for each field.")
@with_session
def list_events(
    session: Session,
    trigger: str | None,
    limit: int | None,
    everything: bool,
    as_csv: bool,
    **query: Any,
) -> None:
    """List edits, with the fields that each changed.

    \b
    Examples:
      rp-dag history list --trigger 'Unpack uploads'
      rp-dag history list --since 2026-09-01 --csv > edits.csv
    """
    session.warn_if_unknown_owner(query["owner"])
    query["trigger"] = trigger and session.trigger(trigger, deleted_too=True)["id"]
    if bounds := [f"{name} {query[name]}" for name in ("since", "until") if query[name]]:
        note(f"Edits {' '.join(bounds)}.")
    if as_csv:
        write_bytes(session.api.history_csv(limit=limit, **query))
        return

    def fetch(**page: Any) -> Document:
        return with_exact_numbers(session.api.history(**page))

    rows = (
        (
            str(event["revision"]),
            when(event["at"]),
            event["actor"],
            (event["type"], MARKS[event["type"]][1]),
            full_name(event),
            "; ".join(
                field_change(c, "updated", 60)
                for c in event["changes"]
                if event["type"] == "updated"
            ),
            "(hidden)" if event.get("reasonHidden") else event["reason"] or "",
        )
        for event in session.items(fetch, None if everything else limit or 50, **query)
    )
    headers = ("REV", "WHEN", "ACTOR", "EDIT", "TRIGGER", "CHANGES", "REASON")
    table(headers, rows, "" if session.as_json else "There are no such edits.")


@history.command()
@click.argument("start", metavar="FROM", type=_POINT)
@click.argument("end", metavar="[TO]", type=_POINT, required=False)
@owner_option
@with_session
def diff(session: Session, start: str, end: str | None, owner: str | None) -> None:
    """Show how the triggers differ between two revisions or times; TO is now by default.

    \b
    Examples:
      rp-dag history diff 3 7
      rp-dag history diff yesterday
    """
    session.warn_if_unknown_owner(owner)
    if not session.printed_json(answer := session.api.history_diff(start, end, owner=owner)):
        found = counted(len(answer["items"]), "difference")
        note(f"From {_point(answer['from'])} to {_point(answer['to'])}: {found}.")
        print_changes(with_exact_numbers(answer)["items"])


@history.command()
@click.argument("to", metavar="[REVISION|TIME]", type=_POINT, required=False)
@_trigger_option
@owner_option
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@unchanged_plan_option
@click.option("--strict", is_flag=True, help="Refuse if a restored trigger has warnings.")
@reason_option
@wait_option
@with_session
def restore(
    session: Session, to: str | None, trigger: str | None, wait: float | None, **options: Any
) -> None:
    """Put all triggers, one owner's or one back as they stood. It erases no event.

    \b
    Examples:
      rp-dag history restore 41 --dry-run
      rp-dag history restore --trigger 'Deleted by mistake'
    """
    refuse_wait_in_dry_run(wait, options["dry_run"])
    session.warn_if_unknown_owner(options["owner"])
    trigger_id = trigger and session.trigger(trigger, deleted_too=True)["id"]
    plan = session.api.restore_triggers(to, trigger_id=trigger_id, **options)
    if not session.printed_json(plan):
        note(f"Back to {_point(plan['to'])}.")
        print_plan(plan)
        note_guard(plan, "restore")
    print_warnings(plan)
    wait_for_runtimes(session, wait, Edit.of_plan(plan))


@history.command()
@with_session
def export(session: Session) -> int:
    """Write every event as JSON Lines, for `verify` or a checker of your own.

    Of a damaged history it writes what can be read, marks the damage and exits with 1.

    \b
    Example:
      rp-dag history export > history.jsonl
    """
    faults: list[Fault] = []

    def noting_damage(text: bytes) -> bytes:
        if fault := damage_in(text):
            faults.append(fault)
        return text

    page = _unless_damaged(lambda: session.api.history(limit=1))
    write_bytes(map(noting_damage, _exported_lines(session, page["revision"] if page else None)))
    for fault in faults:
        note(f"rp-dag: The export is damaged at revision {fault.revision}: {fault.message}")
    return int(bool(faults))


@history.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--head", "kept_head", metavar="HASH", help="A head hash that you kept earlier.")
@with_session
def verify(session: Session, file: io.BufferedReader | None, kept_head: str | None) -> int:
    """Check an export, with no server; or, with no FILE, the live history and triggers.

    Without --head, a history whose end was cut off, or that was rewritten whole, still passes.

    \b
    Example:
      rp-dag history verify history.jsonl --head 3f9a...
    """
    kept_head = kept_head if kept_head is None else kept_head.strip().lower()
    if kept_head is not None and not re.fullmatch("[0-9a-f]{64}", kept_head):
        raise click.UsageError("--head is a whole hash: 64 hexadecimal digits")
    report = _verify_file(file, kept_head) if file else _verify_live(session, kept_head)
    if session.as_json:
        write_json(msgspec.json.encode(report))
    elif report.verified:
        _print_verified(report, live=not file)
    if fault := report.fault:
        note(f"rp-dag: The history fails at revision {fault.revision}: {fault.message}")
    return int(not report.verified)


def _verify_file(file: io.BufferedReader, kept_head: str | None) -> Report:
    report = verify_lines(_file_lines(file), kept_head)
    if report.verified and not report.revision:
        report.verified = False
        report.fault = Fault(1, "the file is empty, as after an export that failed")
    return report


def _verify_live(session: Session, kept_head: str | None) -> Report:
    """The chain is checked here. The service marks a wrong stored column in what it exports."""
    if not (answer := _unless_damaged(session.api.triggers)):
        return verify_lines(_exported_lines(session, None), kept_head)
    served = msgspec.json.decode(answer.raw, type=_Table)
    lines = _exported_lines(session, served.revision)
    report = verify_lines(lines, kept_head, (served.revision, served.items))
    if report.verified:
        report.set_aside = session.api.history(limit=1).get("setAside", 0)
    return report


def _unless_damaged(read: Callable[[], Document]) -> Document | None:
    try:
        return read()
    except ApiError as error:
        if error.problem.get("code") != "HISTORY_DAMAGED":
            raise
        return None


def _print_verified(report: Report, live: bool) -> None:
    events, triggers = counted(report.revision, "event"), counted(report.triggers, "trigger")
    served = ", equal to those being served" if live else ""
    line(("Verified", "green"), f" {events}, which leave {triggers}{served}.")
    if report.set_aside:
        line(
            f"It was repaired: trigger_events_set_aside holds {counted(report.set_aside, 'event')}."
        )
    line(f"Head: {report.head}")
    if report.kept_head_revision is None:
        line("Keep this hash for --head. Without it, a cut tail or a full rewrite goes unseen.")
    else:
        line(f"The hash that you kept is that of revision {report.kept_head_revision}.")


def _file_lines(file: io.BufferedReader) -> Iterator[bytes]:
    # PowerShell redirects output as UTF-16, and editors add byte-order marks.
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")
    return (read.encode() for read in iter(lambda: text.readline(_LONGEST_LINE), ""))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (text + b"\n" for text in whole)


def _exported_lines(session: Session, through: int | None) -> Iterator[bytes]:
    """The history's events, a line each, with a progress bar on a terminal."""
    lines = _lines(session.api.export_history(through))
    hidden, step = not (through and sys.stderr.isatty()), max((through or 0) // 200, 1)
    with click.progressbar(
        lines, through, "Events", hidden, show_pos=True, file=sys.stderr, update_min_steps=step
    ) as counted_lines:
        yield from counted_lines


def _point(point: dict[str, Any]) -> str:
    return f"revision {point['revision']}" + (f" ({point['at']})" if "at" in point else "")
