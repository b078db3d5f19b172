"""`rp-dag runs slow` and `runs diff`: where a run's time went, and how it differs from another."""

from typing import Any

import click

from domain.times import duration_text
from rp_dag.cli.changes import edit_summary
from rp_dag.cli.options import Session, run_argument, run_ids, with_session
from rp_dag.cli.output import Part, brief, line, note, on_terminal, table, when

_SHOWN_KINDS = 8
_LEAST_SHARE = 0.01
_CHANGES = {
    "ended": ("ended differently", "red"),
    "added": ("added", "green"),
    "missing": ("missing", "yellow"),
    "time": ("time", ""),
    "calls": ("calls", ""),
}


@click.command()
@run_argument
@with_session
def slow(session: Session, run_id: str) -> None:
    """Say where a run's time went and, if it was slower than usual, why.

    \b
    Example:
      rp-dag runs slow demo-unpack
    """
    if session.printed_json(answer := session.api.run_time(run_id, critical_path=session.as_json)):
        return
    line((answer["summary"], "bold" if answer["slow"] else ""))
    least = answer["durationMs"] * _LEAST_SHARE
    shown = [item for item in answer["items"] if item["ms"] >= least][:_SHOWN_KINDS]
    if answer["totalCount"] < 2:
        return
    rows = [_share(item, answer["workflow"]) for item in shown]
    if rest := answer["totalCount"] - len(shown):
        rest_ms = answer["durationMs"] - sum(item["ms"] for item in shown)
        rows.append([(f"({rest:,} more)", "dim"), "", duration_text(rest_ms), "", ""])
    if on_terminal():
        line()
    table(("WAITED FOR", "CALLS", "TIME", "USUALLY", "LONGEST"), rows)


@click.command()
@run_argument
@click.argument("other_id", metavar="[OTHER]", required=False, shell_complete=run_ids)
@with_session
def diff(session: Session, run_id: str, other_id: str | None) -> None:
    """Show how a run differs from OTHER, or from a recent, ordinary, successful one.

    \b
    Example:
      rp-dag runs diff demo-unpack
    """
    if session.printed_json(answer := session.api.run_diff(run_id, other_id)):
        return
    run, other = answer["run"], answer["other"]
    if other is None:
        raise click.ClickException(
            f"No other successful run of {run['workflow']} is kept. Name a run to compare with"
        )
    for title, side in ("This run ", run), ("Other run", other):
        facts = [side["state"], duration_text(side["durationMs"]), when(side["startedAt"])]
        line((f"{title}  ", "dim"), (side["id"], "bold"), "  ", "  ".join(filter(None, facts)))
    if answer["slower"]:
        line((answer["summary"], "bold"))
    line()
    rows = [
        [v["field"], "", v["run"] or "(none)", v["other"] or "(none)"] for v in answer["values"]
    ]
    rows += [
        [_name(s, None), _CHANGES[s["change"]], _calls(s["run"]), _calls(s["other"])]
        for s in answer["steps"]
    ]
    if outside := answer["outsideSteps"]:
        times = (duration_text(outside[side]) for side in ("run", "other"))
        rows.append(["(outside any step)", _CHANGES["time"], *times])
    table(("WHAT", "CHANGE", "THIS RUN", "OTHER RUN"), rows)
    if not rows:
        line("They have the same params, labels, trigger and steps.")
    if edit := answer.get("triggerEdit"):
        line(("The trigger's later edit: " + edit_summary(edit), "dim"))
    if answer["truncated"]:
        note("There are more differences than these.")
    for side in run, other:
        if not side["complete"]:
            note(
                f"The log of {side['id']} is incomplete or in flight: a step may only seem absent."
            )


def _name(step: dict[str, Any], own_workflow: str | None) -> str:
    if step.get("outOfScope"):
        return f"{step['workflow'] or 'a child run'} (outside your scope)"
    name = brief(step["node"]) if step["node"] is not None else "(outside any step)"
    if step["workflow"] == own_workflow:
        return name
    return f"{name} in {step['workflow'] or 'a child run'}"


def _share(item: dict[str, Any], workflow: str) -> list[Part]:
    longest = item["longest"]
    return [
        _name(item, workflow),
        str(item["calls"] or ""),
        duration_text(item["ms"]),
        duration_text(item["usualMs"]),
        (f"{longest['executionId']} {longest['seq'] or ''}".rstrip(), "dim"),
    ]


def _calls(side: dict[str, Any] | None) -> str:
    if side is None:
        return "(none)"
    states = side["states"]
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    text = next(iter(states)) if sum(states.values()) == 1 else counts
    if not side["ms"]:
        return text
    text += f", {duration_text(side['ms'])}"
    if side["parallel"]:
        text += f" summed over parallel calls, longest {duration_text(side['longestMs'])}"
    return text
