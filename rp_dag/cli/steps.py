"""`rp-dag steps`: how long each kind of step takes in a workflow, and which got slower."""

from typing import Any

import click

from domain.times import DAY_MS, duration_text
from rp_dag.cli.changes import edit_summary
from rp_dag.cli.options import Session, scripts, since_option, until_option, with_session
from rp_dag.cli.output import (
    Part,
    indented,
    line,
    note,
    note_if_partial,
    on_terminal,
    roughly,
    table,
)

_HEADERS = ("STEP", "CALLS", "FAILED", "MEDIAN", "95TH", "SLOWER SINCE")


@click.command()
@click.argument("workflow", shell_complete=scripts)
@since_option
@until_option
@with_session
def steps(session: Session, workflow: str, **query: Any) -> None:
    """Show how long each kind of step takes, and which got slower. Pruned runs count too.

    \b
    Example:
      rp-dag steps workflows/order-fulfil.js --since 7d
    """
    session.warn_if_not_a_script(workflow, "WORKFLOW")
    if session.printed_json(answer := session.api.step_stats(workflow, **query)):
        return
    table(_HEADERS, map(_row, answer["items"]), "No step of this workflow was counted.")
    for step in answer["items"]:
        if step["slowerSince"] and on_terminal():
            _explain(step)
    if answer["resolutionMs"] == DAY_MS:
        note("Older steps are counted by the UTC day, and each day in the period counts whole.")
    note_if_partial(answer)


def _row(step: dict[str, Any]) -> list[Part]:
    row: list[Part] = [
        step["node"],
        str(step["count"]),
        (str(step["failures"]), "red" if step["failures"] else ""),
        duration_text(step["medianMs"]),
        duration_text(step["p95Ms"]),
        (roughly(step["slowerSince"]) if step["slowerSince"] else "", "yellow"),
    ]
    return row if on_terminal() else [*row, "; ".join(_coincidences(step.get("slowdown", {})))]


def _explain(step: dict[str, Any]) -> None:
    before, after = (step["slowdown"][side] for side in ("before", "after"))
    median, p95 = (
        f"{duration_text(before[k])} to {duration_text(after[k])}" for k in ("medianMs", "p95Ms")
    )
    line()
    line((step["node"], "bold"), f" has been slower since {roughly(step['slowerSince'])}")
    indented(f"Its median went from {median}, and its 95th percentile from {p95}.")
    for fact in _coincidences(step["slowdown"]):
        indented(f"From about then, and not necessarily the cause: {fact}")


def _coincidences(slowdown: dict[str, Any]) -> list[str]:
    found = [f"release {slowdown['release']}"] if "release" in slowdown else []
    return found + ([edit_summary(slowdown["triggerEdit"])] if "triggerEdit" in slowdown else [])
