"""`rp-dag workflows` and `rp-dag stats`."""

from collections.abc import Iterator
from typing import Any

import click

from domain.errors import counted
from domain.times import DAY_MS, duration_text, now_ms
from rp_dag.cli.options import Session, owner_option, since_option, with_session
from rp_dag.cli.output import line, note, note_if_partial, table, when

_LEFT_OUT = {"cancelled": "cancelled", "handled": "handled or retried"}  # Of the failure rate.


@click.group()
def workflows() -> None:
    """The catalogue."""


@workflows.command("list")
@with_session
def list_workflows(session: Session) -> None:
    """List the workflows that triggers can run."""
    if not session.printed_json(answer := session.api.workflows()):
        rows = ((w["name"], w["script"], w.get("brief", "")) for w in answer["items"])
        table(("NAME", "SCRIPT", "BRIEF"), rows, "The catalogue is empty; WORKFLOWS fills it.")


@click.command()
@click.option("--workflows", "by_workflow", is_flag=True, help="Only each workflow's figures.")
@since_option
@owner_option
@with_session
def stats(session: Session, by_workflow: bool, since: str | None, owner: str | None) -> None:
    """Count runs, and show how each workflow fares. Its figures count pruned runs too.

    \b
    Examples:
      rp-dag stats
      rp-dag stats --since 24h --owner billing
    """
    if not (by_workflow or since or owner):
        if session.printed_json(overview := session.api.stats()):
            return
        runs = overview["executions"]
        states = ", ".join(f"{runs[state]:,} {state}" for state in ("running", "done", "failed"))
        line((counted(runs["total"], "run"), "bold"), f" kept: {states}")
        for sentence in _against_limits(overview["retention"]):
            note(sentence)
    if not session.printed_json(answer := session.api.workflow_stats(since=since, owner=owner)):
        rows = (
            (
                figures["workflow"],
                str(figures["total"]),
                "" if figures["failureRate"] is None else f"{figures['failureRate']:.1%}",
                duration_text(figures["medianMs"]),
                duration_text(figures["p95Ms"]),
                ", ".join(f"{n['node']} ({n['failures']})" for n in figures["failingNodes"][:3]),
                ", ".join(
                    f"{n} {words}" for kind, words in _LEFT_OUT.items() if (n := figures[kind])
                ),
                str(figures["kept"]),
            )
            for figures in answer["items"]
        )
        table(
            (
                "WORKFLOW",
                "RUNS",
                "FAILED",
                "MEDIAN",
                "P95",
                "NODES THAT FAIL MOST",
                "NOT COUNTED",
                "KEPT",
            ),
            rows,
        )
        for figures in answer["items"]:
            if figures.get("otherRuns"):
                note(f"The failing nodes of {figures['workflow']} are of all owners together.")
            if 0 < figures["timed"] < figures["done"] + figures["failed"] - figures["cancelled"]:
                note(
                    f"The times of {figures['workflow']} are of {counted(figures['timed'], 'run')}."
                )
        note_if_partial(answer)


def _against_limits(retention: dict[str, Any]) -> Iterator[str]:
    limits = [f"{retention['keptRuns']:,} of {counted(retention['maxRuns'], 'run')}"]
    if retention["maxBytes"]:
        limits.append(f"about {_size(retention['keptBytes'])} of {_size(retention['maxBytes'])}")
    if retention["maxAgeMs"]:
        age = max(now_ms() - (retention["oldestHeardAt"] or now_ms()), 0)
        limits.append(f"an age of {_age(age)} out of {_age(retention['maxAgeMs'])}")
    yield f"Kept against the limits: {', '.join(limits)}."
    if retention["countsBytes"]:
        yield f"The counts take about {_size(retention['countsBytes'])} beside the runs."
    if since := retention["completeSince"]:
        yield f"The log is complete since {when(since)}."
    if at := retention["livePrunedAt"]:
        yield f"Warning: live work passed ten times the cap, and some was pruned at {when(at)}."


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f}GB" if size >= 1e9 else f"{size / 1e6:.1f}MB"


def _age(milliseconds: float) -> str:
    days = milliseconds / DAY_MS
    return f"{round(days, 1):g}d" if days >= 2 else duration_text(milliseconds)
