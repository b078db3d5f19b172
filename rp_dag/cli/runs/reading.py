"""Reading one run: where it is, why it failed, and what it holds."""

import shlex
from typing import Any

import click
import msgspec

from domain.errors import counted
from rp_dag.cli.options import Session, run_argument, with_session
from rp_dag.cli.output import (
    STATE_STYLES,
    as_text,
    brief,
    details,
    line,
    when,
    write_bytes,
    write_json,
)
from rp_dag.cli.runs.collector import send_trace
from rp_dag.cli.runs.event import cause_fields
from rp_dag.cli.runs.log_lines import log_lines
from rp_dag.cli.runs.tree_lines import (
    Line,
    heading,
    page_lines,
    row_lines,
    silence_of,
    state_of,
    verdict_lines,
    work_of,
)
from rp_dag.cli.runs.watch import watch

_OUT_OF_SCOPE = "outside your scope"
_HANDED_OFF = {
    "waiting": "has not started, or whose log never arrived",
    "running": "is running",
    "silent": "has gone silent",
    "cancelled": "was cancelled",
    "failed": "failed",
    "done": "succeeded",
}


@click.command()
@run_argument
@click.option("--watch", "-w", "watching", is_flag=True, help="Follow it until it ends.")
@click.option(
    "--failures", is_flag=True, default=None, help="Only failed nodes and their ancestors."
)
@click.option("--find", metavar="TEXT", help="Only nodes with this in their name, likewise.")
@click.option("--depth", type=click.IntRange(min=0), help="No child runs deeper than this.")
@click.option(
    "--level", type=click.IntRange(min=0), help="Fold the rows indented further than this."
)
@with_session
def tree(session: Session, run_id: str, watching: bool, **query: Any) -> None:
    """Show a run's nodes and those of its children. With --json, a page a line.

    \b
    Examples:
      rp-dag runs tree demo-unpack
      rp-dag runs tree demo-unpack --failures --watch
    """
    query |= {"payloads": session.as_json, "limit": 10_000}
    query["order"] = None if session.as_json else "nested"
    if watching:
        watch(session, run_id, query)
        return
    for number, page in enumerate(session.api.tree_pages(run_id, **query)):
        if not session.printed_json(page):
            lines = [] if number else [heading(page["execution"])]
            lines += page_lines(page, query["level"])
            for parts in (*lines, *([] if page["nextCursor"] else verdict_lines(page["derived"]))):
                line(*parts)


@click.command()
@run_argument
@with_session
def why(session: Session, run_id: str) -> None:
    """Show the path to the node that ended the run, or to the one now running."""
    if session.printed_json(answer := session.api.why(run_id)):
        return
    if answer["ancestors"]:
        line(("Called from ", "dim"), _lineage(answer["ancestors"]))
    line(*heading(answer["execution"] | {"error": None}))
    for row in answer["path"]:
        for parts in row_lines(row | {"error": None}):
            line(*parts)
    if handing := [row for row in answer["path"] if "handedOff" in row["derived"]]:
        line()
        fate = _HANDED_OFF[state_of(work_of(handing[-1]))]
        line(f"{brief(handing[-1]['node'])} handed work to a child run, which {fate}.")
    if answer["error"] is not None:
        line()
        _paragraph(answer["error"], "red")
    elif not answer["path"]:
        remarks = {
            "done": "Nothing failed in this run." if answer["chain"] else "Nothing failed.",
            "failed": "No error was logged.",
            "cancelled": "It was cancelled.",
        }
        line(remarks.get(answer["outcome"], "No node is open."))
    if answer["stack"]:
        line()
        _paragraph(answer["stack"], "dim")
    if source := answer["logsFrom"]:
        names = {(row["executionId"], row["seq"]): row["node"] for row in answer["path"]}
        name = names.get((source["executionId"], source["seq"]), source["executionId"])
        _print_log(f"Logged by {brief(name)}:", log_lines(answer["logs"]))
    if answer["basis"] == "inferred":
        line()
        line(("This cause is inferred from the order of events.", "yellow"))
        if answer["runError"] not in (None, answer["error"]):
            line("The run's own error:")
            _paragraph(answer["runError"], "red")
    elif answer["outcome"] == "failed" and not answer["path"] and answer["derived"]["rows"]:
        line(("No logged node accounts for this failure.", "dim"))
    if handled := answer["outcome"] != "running" and answer["derived"]["handledNodes"]:
        line((f"Handled along the way: {counted(handled, 'failed node')}.", "dim"))
    if answer["chain"]:
        _print_chain(answer["chain"])
    if answer["derived"]["holes"]:
        line()
        for parts in verdict_lines(answer["derived"]):
            line(*parts)


@click.command()
@run_argument
@click.argument("seq", type=click.IntRange(min=1), required=False)
@with_session
def show(session: Session, run_id: str, seq: int | None) -> None:
    """Show a run, or one of its nodes, with its payloads.

    \b
    Example:
      rp-dag runs show demo-unpack 2
    """
    entry = session.api.run(run_id) if seq is None else session.api.node(run_id, seq)
    if session.printed_json(entry):
        return
    fields: dict[str, Any] = entry | {
        time: when(entry[time]) for time in ("startedAt", "endedAt") if entry.get(time)
    }
    state = "status" if seq is None else "state"
    if entry[state] == "failed" and entry.get("cancelled") is True:
        fields |= {state: "cancelled", "cancelled": None}
    if seq is None:
        facts = fields.pop("derived")
        fields |= {
            "silent": silence_of(entry) or None,
            "called from": _lineage(facts["ancestors"]) or None,
            "error group": facts.get("errorGroup"),
            "earlier attempts": "\n".join(map(_attempt, facts.get("earlierAttempts", ()))) or None,
        }
        if cause := facts.get("cause") or facts.get("inheritedCause"):
            fields |= {
                "cause": cause["topic"],
                **{name: value for name, value in cause_fields(cause).items() if name != "topic"},
                "caused by": cause.get("executionId"),
                "hops": cause.get("hops"),
            }
        if copy := facts.get("event"):
            body = brief(entry["event"].get("data"))
            command = shlex.join(["rp-dag", "runs", "event", run_id])
            fields["event"] = "\n".join(filter(None, [body, copy["notice"], f"In full: {command}"]))
        if caused := facts.get("causedRuns"):
            command = shlex.join(["rp-dag", "runs", "list", "--caused-by", run_id])
            fields["caused"] = f"{counted(caused, 'run')}: {command}"
        if pin := facts.get("pin"):
            fields["pinned"] = f"by {pin['by']}, {when(pin['at'])}"
            fields["pin's reason"] = pin["reason"]
        if edit := facts.get("triggerEdit"):
            fields["trigger"] = f"{edit['name']} ({edit['triggerId']})"
            fields["trigger edit"] = (
                f"revision {edit['revision']} by {edit['actor']}, {when(edit['at'])}"
            )
            fields["edit's reason"] = edit["reason"]
    lines = log_lines(entry.get("logs"))
    details(fields if lines is None else fields | {"logs": None})
    _print_log("Logged:", lines)


@click.command()
@run_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "otlp", "otlp-lines"]),
    help="json by default. otlp is one OTLP/JSON request; otlp-lines is a small one on each line.",
)
@click.option("--to", "endpoint", metavar="URL", help="Post it to this OTLP/HTTP traces endpoint.")
@with_session
def export(session: Session, run_id: str, form: str | None, endpoint: str | None) -> None:
    """Write a whole tree as JSON or OTLP, or send it to Jaeger, Tempo or a collector.

    \b
    Examples:
      rp-dag runs export demo-unpack > tree.json
      rp-dag runs export demo-unpack --to http://localhost:4318/v1/traces
    """
    if endpoint is None:
        write_bytes(session.api.export_run(run_id, form or "json"))
        write_bytes([] if form == "otlp-lines" else [b"\n"])
    elif form == "json":
        raise click.UsageError("--to sends OTLP, so it cannot go with --format json")
    else:
        sent = send_trace(session.api.export_run(run_id, "otlp-lines"), endpoint)
        if session.as_json:
            write_json(msgspec.json.encode(sent))
        else:
            line(f"Sent {counted(sent.spans, 'span')} of trace {sent.trace_id}.")


def _print_chain(chain: dict[str, Any]) -> None:
    line()
    line((chain["message"], "red" if chain["failed"] else ""))
    for step in chain["path"]:
        link = "called" if step["topic"] is None else f"{step['topic']} fired"
        state = [(step["status"], STATE_STYLES[step["status"]])]
        if step.get("outOfScope"):
            link, state = "led to", [*state, (f"  {_OUT_OF_SCOPE}", "dim")]
        line((f"  {link} ", "dim"), f"{step['id']}  {step['workflow']}  ", *state)
    if chain["path"] and not chain["path"][-1].get("outOfScope"):
        failed = chain["path"][-1]
        if failed["error"] is not None:
            _paragraph(failed["error"], "red")
        line(("Next: " + shlex.join(["rp-dag", "runs", "why", failed["id"]]), "dim"))


def _print_log(title: str, lines: list[Line] | None) -> None:
    if lines:
        line()
        line((title, "bold"))
        for parts in lines:
            line(*parts)


def _paragraph(value: object, style: str) -> None:
    for text in as_text(value, indent=2).rstrip().split("\n"):
        line((text, style))


def _attempt(run: dict[str, Any]) -> str:
    state = "cancelled" if run.get("cancelled") is True else run["status"]
    ending = "never ended" if state == "running" else state
    return f"{when(run['startedAt'])}  {ending}  {brief(run.get('error'))}".rstrip()


def _lineage(ancestors: list[dict[str, Any]]) -> str:
    notes = ((a["id"], _OUT_OF_SCOPE if a.get("outOfScope") else a["node"]) for a in ancestors)
    return " > ".join(f"{run_id} ({text})" if text else run_id for run_id, text in notes)
