"""One run against another: by default a recent, ordinary, successful one of its workflow."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.log.differences import (
    Calls,
    Kind,
    ValueDifference,
    is_time_far_off,
    step_differences,
    value_differences,
)
from domain.log.entries import TriggerReference
from domain.log.optional_fields import RUN_DETAILS, RunDetails
from domain.log.tree.facts import Findings
from domain.log.tree.run import Node, RunHead
from domain.log.tree.time_profile import covered_ms
from domain.masking import masked_name
from projections.counts.model import counted_kind
from projections.counts.usual import share_of, usual_at
from projections.slowness.ordinary import run_to_compare
from projections.slowness.run_time import MOST_SUSPECTS
from projections.slowness.sentence import Delay, took
from projections.slowness.timed_tree import TimedTree
from projections.sql import Database
from projections.tree.entries import fetch_record
from projections.tree.reader import TreeReader

MOST_DIFFERENCES = 50  # Of values, and of steps.

_CLEARLY_LONGER = 1.25
_CLEARLY_LONGER_MS = 20
_PARALLEL = 1.05  # Calls that follow one another may overlap a little, by rounding.


class ComparedRun(NamedTuple):
    head: RunHead
    details: RunDetails
    state: str
    is_complete: bool
    calls: dict[Kind, Calls]
    timed: TimedTree

    @property
    def ms(self) -> float | None:
        start, end = self.head.started_at or 0, self.head.ended_at
        return None if end is None or end < start or self.head.status == "running" else end - start


def read_run(reader: TreeReader, run_id: str) -> ComparedRun:
    with reader.open(run_id) as (session, cached):
        head, facts = cached.tree.root.head, reader.facts(session, cached)
        details = jsontext.decode(fetch_record(session, head), RUN_DETAILS)
    is_complete = facts.verdict == "complete"
    timed = TimedTree(facts, reader.silence.clock())
    calls = _calls(facts.findings)
    return ComparedRun(head, details, facts.outcome or "", is_complete, calls, timed)


def ordinary_run(database: Database, run: ComparedRun) -> str | None:
    workflow, start = run.details.workflow, run.head.started_at or 0
    longest = sorted(run.calls, key=lambda kind: -run.calls[kind].ms)
    suspects = [kind.node for kind in longest if kind.workflow is None][:MOST_SUSPECTS]
    with database.session() as session:
        usual = usual_at(session, workflow, start, suspects, share_of(session, [run.head.id]))
        return run_to_compare(session, run.head, usual.median_ms)


def run_diff(run: ComparedRun, other: ComparedRun | None) -> dict[str, object]:
    values = list(islice(_values(run, other), MOST_DIFFERENCES + 1)) if other else []
    theirs = other.calls if other else {}
    delay = _delay(run.timed, other.timed) if other else None
    longer_ms = max(run.ms or 0, other.ms or 0) if other else 0
    steps = step_differences(run.calls, theirs, longer_ms, _blamed(delay)) if other else []
    return {
        "run": _described(run),
        "other": other and _described(other),
        "summary": other and _summary(run.timed, other.timed, delay),
        "slower": delay.run.head.id if delay else None,
        "cause": delay.described_cause() if delay else None,
        "outsideSteps": other and _outside_steps(run.timed, other.timed, delay),
        "values": values[:MOST_DIFFERENCES],
        "steps": [
            kind._asdict()
            | {
                "change": change,
                "run": _side(run.calls.get(kind)),
                "other": _side(theirs.get(kind)),
            }
            for kind, change in steps[:MOST_DIFFERENCES]
        ],
        "truncated": max(len(values), len(steps)) > MOST_DIFFERENCES,
    }


def _delay(run: TimedTree, other: TimedTree) -> Delay | None:
    """Of whichever took clearly longer. A run that has not ended may yet be the longer one."""
    shorter, longer = sorted((run, other), key=lambda each: each.ms)
    is_clear = longer.ms >= max(shorter.ms * _CLEARLY_LONGER, shorter.ms + _CLEARLY_LONGER_MS)
    return Delay.of(longer, shorter.profile) if is_clear and shorter.timing == "ended" else None


def _blamed(delay: Delay | None) -> Kind | None:
    """The step whose longer calls are the cause. Its sum over many calls may hardly show them."""
    if not delay or not delay.cause or delay.cause.kind not in ("slower_step", "straggler"):
        return None
    workflow, node = delay.cause.steps[0]
    return Kind(workflow, node or "")


def _summary(run: TimedTree, other: TimedTree, delay: Delay | None) -> str:
    opening = f"This run: {took(run)}. The other: {took(other)}."
    if not delay:
        return opening
    whose = "" if delay.run is run else " The other run was the slower one."
    return f"{opening}{whose} {delay.sentence('against')}"


def _outside_steps(
    run: TimedTree, other: TimedTree, delay: Delay | None
) -> dict[str, float] | None:
    """The time on each critical path that is in no node, if it differs."""

    def outside_ms(timed: TimedTree) -> float:
        runs = timed.tree.runs
        unspent = (part for part in timed.path if part.seq is None)
        return sum(part.ms for part in unspent if not runs[part.execution_id].head.out_of_scope)

    ours, theirs = outside_ms(run), outside_ms(other)
    is_blamed = delay and delay.cause and delay.cause.kind == "outside_steps" and ours != theirs
    have_ended = run.timing == other.timing == "ended"
    if is_blamed or (have_ended and is_time_far_off(ours, theirs, max(run.ms, other.ms))):
        return {"run": ours, "other": theirs}
    return None


def later_trigger(
    run: ComparedRun, other: ComparedRun | None
) -> tuple[TriggerReference, float] | None:
    """If two revisions of one trigger fired them: the later, and when its run started."""
    ours, theirs = run.details.trigger, other.details.trigger if other else None
    if other and ours and theirs and ours.id == theirs.id and ours.revision != theirs.revision:
        return (
            (ours, run.head.started_at or 0)
            if ours.revision > theirs.revision
            else (theirs, other.head.started_at or 0)
        )
    return None


def _calls(findings: Findings) -> dict[Kind, Calls]:
    tree = findings.tree
    found: dict[Kind, Calls] = {}
    kinds: dict[Node | None, Kind] = {}
    ranks: dict[Kind, tuple[bool, float]] = {}
    for run in tree.current_runs:
        workflow = None if run is tree.root else run.head.workflow or ""
        for node in run.own:
            above, example = kinds.get(tree.above(node)), (node.run_id, node.seq, node.name)
            kind = kinds[node] = Kind(workflow, counted_kind(node.name))
            if not (calls := found.get(kind)):
                calls = found[kind] = Calls(above, example)
            state = node.state
            if state == "running" and run.head.status != "running":
                state = "unclosed"
            elif "cancelled" in findings.on_rows.get(node, ()):
                state = "cancelled"
            calls.states[state] += 1
            ms = 0.0 if node.ended_at is None else max(node.ended_at - node.started_at, 0.0)
            if above != kind:  # Or its time is in that one's already.
                calls.ms += ms
                calls.spans.append((node.started_at, node.started_at + ms))
            rank = (False, ms) if state == "done" else (True, 0.0)
            if rank >= ranks.get(kind, rank):
                ranks[kind], calls.example = rank, example
    return found


def _values(run: ComparedRun, other: ComparedRun) -> Iterator[ValueDifference]:
    ours, theirs = _fields(run.details), _fields(other.details)
    for name in ours:
        yield from value_differences(name, ours[name], theirs[name])


def _fields(details: RunDetails) -> dict[str, msgspec.Raw]:
    texts = {"workflow": details.workflow, "trigger": details.trigger, "labels": details.labels}
    written = {name: msgspec.Raw(msgspec.json.encode(value)) for name, value in texts.items()}
    params = msgspec.Raw(b"{}") if details.params == jsontext.NULL else details.params
    return {"error": details.error, **written, "params": params}


def _described(run: ComparedRun) -> dict[str, object]:
    return {
        "id": run.head.id,
        "workflow": run.details.workflow,
        "state": run.state,
        "startedAt": run.head.started_at,
        "durationMs": run.ms,
        "complete": run.is_complete,
    }


def _side(calls: Calls | None) -> dict[str, object] | None:
    if calls is None:
        return None
    run_id, seq, name = calls.example
    example = {"executionId": run_id, "seq": seq, "node": masked_name(name)}
    return {
        "states": dict(calls.states),
        "ms": calls.ms,
        "parallel": calls.ms > covered_ms(calls.spans) * _PARALLEL,
        "longestMs": max((end - start for start, end in calls.spans), default=0.0),
        "example": example,
    }
