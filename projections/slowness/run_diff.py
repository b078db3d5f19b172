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
from domain.text import column_text
from projections.counts.tally import counted_kind
from projections.counts.usual import share_of, usual_at
from projections.runs.ports import RunQuery
from projections.slowness.ports import Sources
from projections.slowness.run_time import MOST_SUSPECTS
from projections.slowness.timed_tree import TimedTree, read_timed_tree
from projections.tree.annotated import AnnotatedTree
from projections.tree.cache import CachedTree
from projections.tree.ports import RunHead
from projections.tree.shape.outline import NodeKey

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


def read_run(sources: Sources, run_id: str) -> ComparedRun:
    with sources.open_view() as view:
        tree = AnnotatedTree(view, CachedTree(view, run_id), sources.silence.cutoff())
        head, record = tree.outline.runs[run_id], view.records([run_id])[run_id]
        details, state = jsontext.decode(record, RUN_DETAILS), head.status or ""
        if tree.times.is_silent(run_id, tree.cutoff):
            state = "silent"
        elif state == "failed" and details.cancelled:
            state = "cancelled"
        timed = read_timed_tree(view, tree.outline)
        is_complete = tree.summary()["verdict"] == "complete"
        return ComparedRun(head, details, state, is_complete, _calls(tree, timed))


def ordinary_run(sources: Sources, run: ComparedRun) -> str | None:
    """Of the kept, successful runs: one of usual length, from before, in which no node failed."""
    workflow, start = run.details.workflow, run.head.started_at or 0
    longest = sorted(run.calls, key=lambda kind: -run.calls[kind].ms)
    suspects = [kind.node for kind in longest if kind.workflow is None][:MOST_SUSPECTS]
    with sources.open_counts() as counts:
        usual = usual_at(counts, workflow, start, suspects, share_of(counts, [run.head.id]))
    done = RunQuery(workflow=column_text(workflow), statuses=frozenset({"done"}))
    queries = [replace(done, until=int(start)), done]
    if (median := usual.median_ms) is not None:
        near = int(median * (1 - _ORDINARY)), int(median * (1 + _ORDINARY)) + 1
        queries = [*(replace(query, duration=near) for query in queries), *queries]
    with sources.open_view() as view:
        for query in queries:
            if heads := [h for h in view.list_runs(query, 0, _CANDIDATES) if h.id != run.head.id]:
                if not query.duration:
                    heads = _most_typical_first(heads)
                return next((h.id for h in heads if not view.notable_nodes([h.id])), heads[0].id)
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


def _calls(tree: AnnotatedTree, timed: TimedTree) -> dict[Kind, Calls]:
    outline, cancelled = tree.outline, tree.findings.failed.cancelled
    found: dict[Kind, Calls] = {}
    kinds: dict[NodeKey | None, Kind] = {}
    ranks: dict[Kind, tuple[bool, float]] = {}
    for run_id, run in timed.runs.items():
        workflow = None if run_id == outline.root_id else timed.workflows.get(run_id, "")
        for _, seq, name, stored, start, end, parent_seq in run.nodes:
            above = kinds.get((run_id, parent_seq or 0)) or kinds.get(outline.parents.get(run_id))
            kind = kinds[run_id, seq] = Kind(workflow, counted_kind(name))
            if not (calls := found.get(kind)):
                calls = found[kind] = Calls(above, (run_id, seq, name))
            state = "unclosed" if stored == "running" and run.end is not None else stored
            state = "cancelled" if (run_id, seq) in cancelled else state
            calls.states[state] += 1
            ms = 0.0 if end is None else max(end - start, 0.0)
            if above != kind:  # Or its time is in that one's already.
                calls.ms += ms
            rank = (False, ms) if state == "done" else (True, 0.0)
            if rank >= ranks.get(kind, rank):
                ranks[kind], calls.example = rank, (run_id, seq, name)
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
    example = dict(zip(("executionId", "seq", "node"), calls.example, strict=True))
    return {"states": dict(calls.states), "ms": calls.ms, "example": example}
