"""`rp-dag runs event`: the event that fired a run."""

from typing import Any

import click
import msgspec

from domain import jsontext
from domain.log.logged_event import LoggedEvent
from rp_dag.cli.options import Session, run_argument, with_session
from rp_dag.cli.output import note, on_terminal, write_bytes


class _Answer(msgspec.Struct):
    event: LoggedEvent | None


_ANSWER = msgspec.json.Decoder(_Answer)


@click.command()
@run_argument
@click.option(
    "--earlier",
    type=click.IntRange(min=1),
    metavar="N",
    help="Of the Nth attempt before the latest.",
)
@with_session
def event(session: Session, run_id: str, earlier: int | None) -> None:
    """Print the event that fired a run. Only its body goes to standard output.

    The exit code is 1 if the run has no copy of its event.

    \b
    Examples:
      rp-dag runs event ID
      rp-dag runs event ID | jq .order
    """
    answer = session.api.run_event(run_id, earlier=earlier)
    logged = jsontext.decode(answer.raw, _ANSWER).event
    if not session.printed_json(answer):
        for name, value in cause_fields(answer["cause"] or {}).items():
            note(f"{name.ljust(10)}{value}")
        if logged:
            _print_copy(logged)
    if answer["notice"]:
        note(answer["notice"])
    if not logged:
        raise click.exceptions.Exit(1)


def cause_fields(cause: dict[str, Any]) -> dict[str, object]:
    names = {"topic": "topic", "id": "event id", "stream": "stream", "sequence": "sequence"}
    return {name: cause[field] for field, name in names.items() if field in cause}


def _print_copy(logged: LoggedEvent) -> None:
    for name, value in logged.header_lines:
        note(f"header    {name}: {value}")
    if isinstance(logged.headers, str):
        note(f"headers   {logged.headers}")
    if not on_terminal():
        write_bytes([logged.body])
    elif logged.format == "binary":
        note("The body is binary. Send it to a file or a pipe.")
    else:
        write_bytes([b"\n", logged.body, b"\n"])
