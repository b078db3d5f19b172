"""What is unusual among a tree's nodes: those missing, open, failed or out of time."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from projections.tree.facts.failures import RunFailures, read_failures
from projections.tree.ports import NodeHead, RunHead, TreeView
from projections.tree.shape.nesting import Nesting
from projections.tree.shape.numbering import Numbering
from projections.tree.shape.outline import NodeKey, Outline, Update

_HAS_CAUSE = ("failed", None)  # The statuses of runs for which a cause is looked for.


class NodeIndex:
    """Holds nothing of earlier attempts, apart from their rows' numbers."""

    def __init__(self, view: TreeView, outline: Outline) -> None:
        self._outline = outline
        self.numbering = Numbering(outline)
        self.nesting = Nesting(outline, self.numbering)
        self.open: dict[str, dict[int, float]] = {}  # By run and seq: a running node's start.
        self.skewed: set[NodeKey] = set()  # Nodes that end before they start.
        self.failures: dict[str, RunFailures] = {}
        self.suspect_runs: set[str] = set()  # Those that may have a hole of their own.
        self._read_runs(view, outline.runs)
        self.numbering.recount(outline.runs)

    def update(self, view: TreeView, update: Update) -> None:
        runs, placed = self._outline.runs, set(update.placed)
        changed = {i: old for i, old in update.before.items() if i in runs and i not in placed}
        nodes = defaultdict(list)
        for node in update.nodes:
            nodes[node.run_id].append(node)
        for run_id, old in changed.items():
            self.numbering.add_nodes(run_id, old.last_seq, (node.seq for node in nodes[run_id]))
            self._note_nodes(nodes[run_id])
            self._note_run(runs[run_id])
        self.nesting.note_nodes(node for run_id in changed for node in nodes[run_id])
        if placed:
            self._read_runs(view, placed)
        self.numbering.recount([*changed, *placed])

        whole = self._causes_to_find_again(changed, placed)
        if whole:
            self._read_failures(view, whole, view.notable_nodes(whole))
        rewritten = [node for run_id in changed.keys() - whole for node in nodes[run_id]]
        self._merge_failures(view, rewritten)

    def _causes_to_find_again(self, changed: dict[str, RunHead], placed: set[str]) -> set[str]:
        """A run's cause depends on all of its nodes, and on its failed children's records."""
        outline = self._outline
        heads = [*changed.values(), *(outline.runs[run_id] for run_id in (*changed, *placed))]
        ended = {head.id for head in heads if head.status in _HAS_CAUSE}
        above = {key[0] for run_id in ended if (key := outline.parents.get(run_id))}
        above |= {key[0] for key in outline.unexpanded if outline.child_at(key) in ended}
        return (ended | {i for i in above if outline.runs[i].status in _HAS_CAUSE}) - placed

    def _read_runs(self, view: TreeView, run_ids: Collection[str]) -> None:
        outline = self._outline
        self.numbering.read_gaps(view, run_ids)
        self.nesting.read_runs(view, run_ids)
        current = {run_id for run_id in run_ids if run_id not in outline.earlier_runs}
        nodes = [node for node in view.notable_nodes(current) if not outline.is_earlier(node[:2])]
        self._note_nodes(nodes)
        for run_id in current:
            self._note_run(outline.runs[run_id])
        self._read_failures(view, current, nodes)

    def _note_nodes(self, nodes: Iterable[NodeHead]) -> None:
        for run_id, seq, _, state, started_at, ended_at, *_ in nodes:
            if state == "running":
                self.open.setdefault(run_id, {})[seq] = started_at
            elif self.open.get(run_id, {}).pop(seq, None) is not None and not self.open[run_id]:
                del self.open[run_id]
            if ended_at is not None and ended_at < started_at:
                self.skewed.add((run_id, seq))
            else:
                self.skewed.discard((run_id, seq))

    def _note_run(self, head: RunHead) -> None:
        if (
            head.status is None
            or (head.status != "running" and head.id in self.open)
            or (head.node_count or 0) > head.last_seq
            or (head.ended_at is not None and head.ended_at < (head.started_at or 0))
            or head.id in self._outline.earlier_nodes
        ):
            self.suspect_runs.add(head.id)
        else:
            self.suspect_runs.discard(head.id)

    def _read_failures(self, view: TreeView, run_ids: set[str], nodes: list[NodeHead]) -> None:
        outline, runs = self._outline, self._outline.runs
        failing = {node.run_id for node in nodes if node.state == "failed"}
        failing |= {run_id for run_id in run_ids if runs[run_id].status == "failed"}
        children = {
            (run_id, seq): child_id
            for run_id in failing
            if runs[run_id].status in _HAS_CAUSE
            for seq, child_id in outline.children_of(run_id).items()
            if child_id not in outline.earlier_runs
        }
        for run_id in run_ids & self.failures.keys():
            del self.failures[run_id]
        if failing:
            heads = {run_id: runs[run_id] for run_id in (*failing, *children.values())}
            self.failures |= read_failures(view, failing, heads, nodes, children)

    def _merge_failures(self, view: TreeView, nodes: list[NodeHead]) -> None:
        """In a run that has no cause, each node's failure stands alone."""
        for node in nodes:
            if run := self.failures.get(node.run_id):
                run.failures.pop(node.seq, None)
                run.cancelled_nodes.discard(node.seq)
        heads = {n.run_id: self._outline.runs[n.run_id] for n in nodes if n.state == "failed"}
        for run_id, found in read_failures(view, heads, heads, nodes, {}).items():
            run = self.failures.setdefault(run_id, RunFailures())
            run.failures |= found.failures
            run.cancelled_nodes |= found.cancelled_nodes
