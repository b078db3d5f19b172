"""`rp-dag workflows` and `rp-dag stats`."""

import click

from rp_dag.cli.options import Session, since_option, with_session
from rp_dag.cli.output import counted, duration, line, note, table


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
@with_session
def stats(session: Session, by_workflow: bool, since: str | None) -> None:
    """Count runs, and show how each workflow fares.

    \b
    Examples:
      rp-dag stats
      rp-dag stats --since 24h
    """
    if not (by_workflow or since):
        if session.printed_json(overview := session.api.stats()):
            return
        runs = overview["executions"]
        states = ", ".join(f"{runs[state]:,} {state}" for state in ("running", "done", "failed"))
        line((counted(runs["total"], "run"), "bold"), f": {states}")
    if not session.printed_json(answer := session.api.workflow_stats(since=since)):
        rows = (
            (
                figures["workflow"],
                str(figures["total"]),
                "" if figures["failureRate"] is None else f"{figures['failureRate']:.1%}",
                duration(figures["medianMs"]),
                duration(figures["p95Ms"]),
                ", ".join(f"{n['node']} ({n['failures']})" for n in figures["failingNodes"][:3]),
                ", ".join(
                    f"{n} {kind}" for kind in ("cancelled", "handled") if (n := figures[kind])
                ),
            )
            for figures in answer["items"]
        )
        table(
            ("WORKFLOW", "RUNS", "FAILED", "MEDIAN", "P95", "NODES THAT FAIL MOST", "NOT COUNTED"),
            rows,
        )
        if (covers := answer["covers"])["prunedRuns"] > 0:
            kept = counted(covers["keptRuns"], "kept run")
            gone = f"{covers['prunedRuns']:,} pruned or erased"
            note(f"These figures cover only the {kept}, not {gone}.")
            note("`rp-dag activity` and `rp-dag errors` count pruned runs too.")
