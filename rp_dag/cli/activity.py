"""`rp-dag activity`: runs by the hour or the local day."""

from math import ceil
from typing import Any
from zoneinfo import ZoneInfo

import click

from domain.times import from_ms
from rp_dag.cli.options import Session, owner_option, with_session, workflow_option
from rp_dag.cli.output import Part, note, note_if_partial, on_terminal, table

_COUNTS = ("done", "failed", "cancelled", "kept")
_BAR_WIDTH = 20


@click.command()
# The service reads these two, so that "yesterday" is a day of --timezone.
@click.option("--since", metavar="TIME", help="From this time: 2026-09-01, yesterday, 2h.")
@click.option("--until", metavar="TIME", help="Up to this time.")
@workflow_option
@owner_option
@click.option(
    "--by", "step", type=click.Choice(["hour", "day"]), help="Hours for up to two days, by default."
)
@click.option("--timezone", metavar="NAME", help="Such as Asia/Tokyo; this machine's by default.")
@with_session
def activity(session: Session, timezone: str | None, **query: Any) -> None:
    """Count ended runs by the hour or day of their start. Pruned runs count too.

    \b
    Examples:
      rp-dag activity --since 12h
      rp-dag activity --since 7d --workflow workflows/order-fulfil.js
    """
    session.warn_if_not_a_script(query["workflow"])
    answer = session.api.activity(timezone=timezone or _local_zone(), **query)
    if session.printed_json(answer):
        return
    items, step, zone = answer["items"], answer["step"], ZoneInfo(answer["timezone"])
    most = max([1, *(item["failed"] for item in items)])
    rows: list[list[Part]] = []
    for item in items:
        rows.append([_period_name(item["at"], step, zone), *(str(item[name]) for name in _COUNTS)])
        if on_terminal():
            rows[-1].append(("#" * ceil(item["failed"] / most * _BAR_WIDTH), "red"))
    table((step.upper(), *map(str.upper, _COUNTS), ""), rows, "No runs were counted.")
    if items:
        note(f"By {step} in {zone}. Those without runs are left out.")
    note_if_partial(answer)


def _period_name(at: int, step: str, zone: ZoneInfo) -> str:
    """An hour is named with its zone, since it comes twice when the clocks go back."""
    local = from_ms(at).astimezone(zone)
    if not on_terminal():
        return local.isoformat()
    return f"{local:%a %Y-%m-%d}" if step == "day" else f"{local:%Y-%m-%d %H:%M %Z}"


def _local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        name = get_localzone_name()
    except LookupError:  # The machine's settings contradict each other.
        name = None
    if not name:
        raise click.UsageError("This machine's time zone has no name; give --timezone or set TZ")
    return name
