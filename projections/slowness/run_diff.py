"""One run against another: by default a recent, ordinary, successful one of its workflow."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.log.differences import (
    Calls,
    Kind,
    ValueDifference,
    step_differences,
    value_differences,
)
from domain.log.entries import TriggerReference
from domain.log.optional_fields import RUN_DETAILS, RunDetails
from domain.log.tree.facts import Findings
from domain.log.tree.run import Node, RunHead
from domain.masking import masked_name
from domain.text import column_text
from projections.counts.model import counted_kind
from projections.counts.usual import share_of, usual_at
from projections.runs.query import RunQuery, list_runs
from projections.slowness.run_time import MOST_SUSPECTS, refuse_if_huge
from projections.sql import Database, Session
from projections.tree.entries import fetch_record
from projections.tree.loading import load_runs
from projections.tree.reader import TreeReader

MOST_DIFFERENCES = 50  # Of values, and of steps.

_ORDINARY = 0.25  # How far from the usual duration an ordinary run may be.
_CANDIDATES = 10


class ComparedRun(NamedTuple):
    head: RunHead
    details: RunDetails
    state: str
    is_complete: bool
    calls: dict[Kind, Calls]

    @property
    def ms(self) -> float | None:
        start, end = self.head.started_at or 0, self.head.ended_at
        return None if end is None or end < start or self.head.status == "running" else end - start


def read_run(reader: TreeReader, run_id: str) -> ComparedRun:
    with reader.open(run_id) as (session, cached):
        refuse_if_huge(cached.tree)
        head, facts = cached.tree.root.head, reader.facts(session, cached)
        details = jsontext.decode(fetch_record(session, head), RUN_DETAILS)
    is_complete = facts.verdict == "complete"
    return ComparedRun(head, details, facts.outcome or "", is_complete, _calls(facts.findings))


def ordinary_run(database: Database, run: ComparedRun) -> str | None:
    """Of the kept, successful runs: one of usual length, from before, in which no node failed."""
    workflow, start = run.details.workflow, run.head.started_at or 0
    longest = sorted(run.calls, key=lambda kind: -run.calls[kind].ms)
    suspects = [kind.node for kind in longest if kind.workflow is None][:MOST_SUSPECTS]
    with database.session() as session:
        usual = usual_at(session, workflow, start, suspects, share_of(session, [run.head.id]))
    done = RunQuery(workflow=column_text(workflow), statuses=frozenset({"done"}))
    queries = [replace(done, until=int(start)), done]
    if (median := usual.median_ms) is not None:
        least, most = int(median * (1 - _ORDINARY)), int(median * (1 + _ORDINARY)) + 1
        near = [replace(query, min_duration=least, max_duration=most) for query in queries]
        queries = near + queries
    with database.session() as session:
        for query in queries:
            if heads := [h for h in list_runs(session, query, _CANDIDATES) if h.id != run.head.id]:
                if not query.duration:
                    heads = _most_typical_first(heads)
                return next((h.id for h in heads if _all_went_well(session, h)), heads[0].id)
    return None


def run_diff(run: ComparedRun, other: ComparedRun | None) -> dict[str, object]:
    values = list(islice(_values(run, other), MOST_DIFFERENCES + 1)) if other else []
    theirs = other.calls if other else {}
    steps = step_differences(run.calls, theirs, max(run.ms or 0, other.ms or 0)) if other else []
    return {
        "run": _described(run),
        "other": other and _described(other),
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


def _most_typical_first(heads: list[RunHead]) -> list[RunHead]:
    lengths = {head.id: (head.ended_at or 0) - (head.started_at or 0) for head in heads}
    median = sorted(lengths.values())[(len(heads) - 1) // 2]
    return sorted(heads, key=lambda head: abs(lengths[head.id] - median))


def _all_went_well(session: Session, head: RunHead) -> bool:
    return not load_runs(session, [head])[head.id].unusual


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
    return {"states": dict(calls.states), "ms": calls.ms, "example": example}
