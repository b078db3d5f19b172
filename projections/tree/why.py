"""Why a run failed, or where it is now: the path from its root to one node."""

from typing import NamedTuple, get_args

import msgspec

from domain import jsontext
from domain.log.failures.cause import Basis
from domain.log.optional_fields import OUTCOME, Outcome
from projections.tree.annotated import AnnotatedTree, TreeReader
from projections.tree.facts.handled import nodes_among
from projections.tree.facts.silence import stuck_node
from projections.tree.ports import TreeView
from projections.tree.shape.outline import NodeKey, RowRange
from projections.tree.shape.relatives import ancestors_of
from projections.tree.stored_bytes import array_of, whole_node


class _Ending(NamedTuple):
    key: NodeKey | None  # Where the path ends.
    basis: Basis | None = None
    child_id: str | None = None  # That node's child run, if it failed outside any node.


def why(reader: TreeReader, run_id: str) -> dict[str, object]:
    with reader.open(run_id) as (view, tree):
        outcome = status = tree.outline.runs[run_id].status
        if status == "running":
            ending = _Ending(_current_node(tree, reader.silence.clock()))
            outcome = "silent" if tree.times.is_silent(run_id, tree.cutoff) else status
        elif status == "failed":
            ending = _cause(tree)
            outcome = "cancelled" if tree.findings.nodes.failures[run_id].cancelled else status
        else:
            ending = _deepest_failure(tree)
        path = _path_to(tree, ending.key)
        ranges = [RowRange(step, seq, seq, depth) for depth, (step, seq) in enumerate(path)]
        entries = _entries_from_cause_up(view, ending, run_id)
        errors = (entry.error for entry in entries if entry.error != jsontext.NULL)
        return {
            "execution": msgspec.Raw(next(tree.runs(view, [run_id], payloads=False))),
            "outcome": outcome,
            "path": array_of(row for _, row in tree.rows(view, ranges, payloads=False)),
            "basis": ending.basis,
            "error": next(errors, jsontext.NULL),
            "stack": next(filter(None, (entry.stack for entry in entries)), None),
            "runError": entries[-1].error,
            "ancestors": ancestors_of(view, run_id),
            "derived": tree.summary(),
        }


def _cause(tree: AnnotatedTree) -> _Ending:
    """Follow each run's cause down. The answer is only as sure as its least sure step."""
    key, bases = None, set[Basis | None]()
    run_id: str | None = tree.outline.root_id
    while run_id and (run := tree.findings.nodes.failures.get(run_id)):
        bases.add(run.cause.basis)
        if run.cause.seq is None:
            break
        key = run_id, run.cause.seq
        run_id, basis = run.sources.get(run.cause.seq, (None, None))
        if run_id and tree.outline.parents.get(run_id) != key:  # Its rows are elsewhere.
            break
        bases.add(basis)
    basis = next((b for b in get_args(Basis)[::-1] if b in bases), None)
    return _Ending(key, basis, run_id if key else None)


def _deepest_failure(tree: AnnotatedTree) -> _Ending:
    """For a run that succeeded. A failure that its parent node outlived counts least."""
    outline, failed = tree.outline, nodes_among(tree.findings.failed.real)
    not_succeeded = failed | set(tree.findings.unclosed)
    propagated = {outline.root_id}
    for run_id, key in outline.parents.items():
        if key[0] in propagated and key in not_succeeded:
            propagated.add(run_id)

    def rank(key: NodeKey) -> tuple[bool, int, int]:
        number, depth = tree.numbering.find(key) or (0, 0)
        return key[0] in propagated, depth, number

    deepest = max(failed or tree.findings.unclosed, key=rank, default=None)
    child_id = outline.child_at(deepest) if deepest else None
    return _Ending(
        deepest, None, child_id if outline.parents.get(child_id or "") == deepest else None
    )


def _current_node(tree: AnnotatedTree, now: float) -> NodeKey | None:
    """Of the open nodes that are not just waiting for an open node below, the one most stuck."""
    waiting: set[NodeKey] = set()
    nodes = tree.findings.nodes.open
    starts = {
        (run_id, seq): start
        for run_id, own in nodes.items()
        for seq, start in own.items()
        if tree.findings.is_open((run_id, seq))
    }
    for run_id, _ in starts:
        above = tree.outline.parents.get(run_id)
        while above and above not in waiting:
            waiting.add(above)
            above = tree.outline.parents.get(above[0])
    working = {key: start for key, start in starts.items() if key not in waiting}
    return stuck_node(working, now) if working else None


def _path_to(tree: AnnotatedTree, key: NodeKey | None) -> list[NodeKey]:
    path = []
    while key:
        path.append(key)
        key = tree.outline.parents.get(key[0])
    return path[::-1]


def _entries_from_cause_up(view: TreeView, ending: _Ending, root_id: str) -> list[Outcome]:
    """The node's child run, the node, its run and the root, as far as they are stored."""
    own_id = ending.key[0] if ending.key else root_id
    records = view.records({ending.child_id or root_id, own_id, root_id})
    node = whole_node(view, *ending.key) if ending.key else None
    entries = (records.get(ending.child_id or ""), node, records.get(own_id), records[root_id])
    return [jsontext.decode(entry, OUTCOME) for entry in entries if entry]
