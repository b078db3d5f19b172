"""Why a run failed, or where it is now: the path from its root to one node."""

from collections.abc import Iterable
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.log.failures.cause import Basis, least_sure
from domain.log.keys import RUN_RECORD
from domain.log.log_lines import last_lines
from domain.log.optional_fields import OUTCOME, Outcome
from projections.tree.annotated import AnnotatedTree, TreeReader
from projections.tree.facts.handled import is_handed_off, nodes_among
from projections.tree.facts.silence import stuck_node
from projections.tree.ports import TreeView
from projections.tree.shape.outline import NodeKey, RowRange
from projections.tree.shape.relatives import ancestors_of
from projections.tree.stored_bytes import array_of, whole_node

LAST_LINES = 20

_ENCLOSING_NODES_READ = 8  # For an error, a stack or lines that the innermost node lacks.


class _Ending(NamedTuple):
    key: NodeKey | None  # Where the path ends.
    basis: Basis | None = None
    child_id: str | None = None  # That node's child run, if it failed or is outside any node.


def why(reader: TreeReader, run_id: str) -> dict[str, object]:
    with reader.open(run_id) as (view, tree):
        now = reader.silence.clock()
        outcome = status = tree.outline.runs[run_id].status
        if status == "running":
            ending = _work_in_hand(view, tree, now)
            outcome = "silent" if tree.times.is_silent(run_id, tree.cutoff) else status
        elif status == "failed":
            ending = _cause(tree, run_id)
            outcome = "cancelled" if tree.findings.nodes.failures[run_id].cancelled else status
        else:
            ending = _after_success(view, tree, now)
        path = tree.nesting.path_to(ending.key)
        ranges = [RowRange(step, seq, seq, tree.outline.depths[step]) for step, seq in path]
        entries = _entries_from_cause_up(view, tree, ending)
        errors = (entry.error for entry in entries.values() if entry.error != jsontext.NULL)
        return {
            "execution": msgspec.Raw(next(tree.runs(view, [run_id], payloads=False))),
            "outcome": outcome,
            "path": array_of(row for _, row in tree.rows(view, ranges, payloads=False)),
            "basis": ending.basis,
            "error": next(errors, jsontext.NULL),
            "stack": next(filter(None, (entry.stack for entry in entries.values())), None),
            **_nearest_lines(entries),
            "runError": entries[run_id, RUN_RECORD].error,
            "ancestors": ancestors_of(view, run_id),
            "derived": tree.summary(),
        }


def _cause(tree: AnnotatedTree, failed_id: str) -> _Ending:
    """Follow each run's cause down. The answer is only as sure as its least sure step."""
    key, bases = tree.outline.parents.get(failed_id), set[Basis | None]()
    run_id: str | None = failed_id
    while run_id and (run := tree.findings.nodes.failures.get(run_id)):
        bases.add(run.cause.basis)
        if run.cause.seq is None:
            break
        key = run_id, run.cause.seq
        run_id, basis = run.sources.get(run.cause.seq, (None, None))
        if run_id and tree.outline.parents.get(run_id) != key:  # Its rows are elsewhere.
            break
        bases.add(basis)
    return _Ending(key, least_sure(bases), run_id if key else None)


def _after_success(view: TreeView, tree: AnnotatedTree, now: float) -> _Ending:
    """What became of work that it handed off matters more than a failure that it survived."""
    failed = tree.findings.failed
    unhandled = (run_id for run_id, seq in failed.real - failed.handled if seq == RUN_RECORD)
    if child_id := _first_handed_off(view, tree, unhandled):
        return _cause(tree, child_id)
    ending = _work_in_hand(view, tree, now)
    return ending if ending.key else _deepest_failure(tree)


def _work_in_hand(view: TreeView, tree: AnnotatedTree, now: float) -> _Ending:
    """An open node, or else work that was handed off and is running, or has not started."""
    if key := _current_node(tree, now):
        return _Ending(key)
    absent = (i for i in tree.findings.nodes.suspect_runs if tree.outline.runs[i].status is None)
    for run_ids in tree.times.running, absent:
        if child_id := _first_handed_off(view, tree, run_ids):
            return _Ending(tree.outline.parents[child_id], None, child_id)
    return _Ending(None)


def _first_handed_off(view: TreeView, tree: AnnotatedTree, run_ids: Iterable[str]) -> str | None:
    outline = tree.outline
    under = {
        key: outline.runs[run_id]
        for run_id in run_ids
        if (key := outline.parents.get(run_id)) and not outline.is_earlier(key)
    }
    nodes = view.nodes_at(sorted(under)) if under else []
    handed_off = [under[node[:2]].id for node in nodes if is_handed_off(node, under[node[:2]])]
    return min(
        handed_off, key=lambda i: tree.numbering.find(outline.parents[i]) or (), default=None
    )


def _deepest_failure(tree: AnnotatedTree) -> _Ending:
    """For a run that succeeded. A failure that its parent node outlived counts least."""
    outline, failed = tree.outline, nodes_among(tree.findings.failed.real)
    not_succeeded = failed | set(tree.findings.unclosed)
    propagated = {outline.root_id}
    for run_id, key in outline.parents.items():
        if key[0] in propagated and key in not_succeeded:
            propagated.add(run_id)

    def rank(key: NodeKey) -> tuple[bool, int, int]:
        number, _ = tree.numbering.find(key) or (0, 0)
        return key[0] in propagated, tree.nesting.level(key), number

    deepest = max(failed or tree.findings.unclosed, key=rank, default=None)
    child_id = outline.child_at(deepest) if deepest else None
    return _Ending(
        deepest, None, child_id if outline.parents.get(child_id or "") == deepest else None
    )


def _current_node(tree: AnnotatedTree, now: float) -> NodeKey | None:
    """Of the open nodes that are not just waiting for an open node below, the one most stuck."""
    starts = {
        (run_id, seq): start
        for run_id, own in tree.findings.nodes.open.items()
        for seq, start in own.items()
        if tree.findings.is_open((run_id, seq))
    }
    waiting: set[NodeKey] = set()
    for key in starts:
        above = tree.nesting.upwards(tree.nesting.above(key))
        waiting.update(takewhile(lambda step: step not in waiting, above))
    working = {key: start for key, start in starts.items() if key not in waiting}
    return stuck_node(working, now) if working else None


def _entries_from_cause_up(
    view: TreeView, tree: AnnotatedTree, ending: _Ending
) -> dict[NodeKey, Outcome]:
    """The node's child run, the node, those around it, its run and the root, as far as stored."""
    root_id = tree.outline.root_id
    own_id = ending.key[0] if ending.key else root_id
    nodes = takewhile(lambda key: key[0] == own_id, tree.nesting.upwards(ending.key))
    records = view.records({ending.child_id or root_id, own_id, root_id})
    entries = {
        (ending.child_id or "", RUN_RECORD): records.get(ending.child_id or ""),
        **{key: whole_node(view, *key) for key in islice(nodes, 1 + _ENCLOSING_NODES_READ)},
        (own_id, RUN_RECORD): records.get(own_id),
        (root_id, RUN_RECORD): records[root_id],
    }
    return {key: jsontext.decode(entry, OUTCOME) for key, entry in entries.items() if entry}


def _nearest_lines(entries: dict[NodeKey, Outcome]) -> dict[str, object]:
    for (run_id, seq), entry in entries.items():
        if lines := entry.logs:
            source = {"executionId": run_id, "seq": seq or None}
            return {"logs": last_lines(lines, LAST_LINES), "logsFrom": source}
    return {"logs": [], "logsFrom": None}
