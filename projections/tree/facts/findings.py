"""What a tree's entries imply: its holes, its failures, and the facts that its rows carry."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from domain.errors import counted
from projections.tree.facts.handled import Failed, LinkedFailures
from projections.tree.facts.node_index import NodeIndex
from projections.tree.facts.related_failures import read_related_failures
from projections.tree.facts.silence import Facts
from projections.tree.ports import RunHead, TreeView
from projections.tree.shape.outline import NodeKey, Outline

LISTED_HOLES = 100

_CHILD_MISSING = "The child run has not started, or its log never arrived"


class Hole(msgspec.Struct, rename="camel"):
    code: str
    execution_id: str
    seq: int | None
    message: str


class TreeFindings:
    """Looks only at what is unusual, and holds nothing that depends on the time."""

    def __init__(self, view: TreeView, outline: Outline, nodes: NodeIndex) -> None:
        self.outline, self.nodes = outline, nodes
        self.row_facts: defaultdict[str, dict[int, Facts]] = defaultdict(dict)
        self.run_facts: defaultdict[str, Facts] = defaultdict(dict)
        self.unclosed: list[NodeKey] = []
        self._linked = LinkedFailures(outline.runs, outline.parents, nodes.failures)
        self._linked.find_caught(view, _caught_from_above(view, outline.runs[outline.root_id]))
        self.failed = Failed(self._linked)
        self._all_holes: list[Hole] = []

        self._mark_earlier_attempts()
        self._check_numbering(view)
        for key in nodes.skewed:
            self._hole("clock_skew", *key, "The node ends before it starts")
        for run_id in nodes.suspect_runs:
            self._check_run(outline.runs[run_id])
        self._check_links()
        for run_id, lost in view.pruned_children(outline.runs).items():
            message = f"To make room, {counted(lost, 'finished child run')} had to be pruned"
            self._hole("children_pruned", run_id, None, message, lost)
        for mark, keys in ("handled", self.failed.handled), ("cancelled", self.failed.cancelled):
            for run_id, seq in keys:
                (self._facts((run_id, seq)) if seq else self.run_facts[run_id])[mark] = True
        self._mark_above("failedBelow", {run_id for run_id, _ in self.failed.real})
        self._mark_above("holesBelow", set(map(self._run_shown_for, self._all_holes)))
        self.hole_counts = Counter(sorted(hole.code for hole in self._all_holes))
        self.holes = self._first_holes()

    def is_open(self, key: NodeKey) -> bool:
        """Whether the node is running, in a run that has not closed."""
        has_closed = self.outline.runs[key[0]].status in ("done", "failed")
        return key[1] in self.nodes.open.get(key[0], ()) and not has_closed

    def error_group(self, run_id: str) -> str | None:
        origin = self._linked.origins.get(run_id)
        return self.nodes.failures[origin].group.id if origin else None

    def _facts(self, key: NodeKey) -> Facts:
        return self.row_facts[key[0]].setdefault(key[1], {})

    def _mark_earlier_attempts(self) -> None:
        outline, seqs = self.outline, dict[str, Iterable[int]](self.outline.earlier_nodes)
        for run_id in outline.earlier_runs:
            self.run_facts[run_id]["earlierAttempt"] = True
            seqs[run_id] = range(1, outline.runs[run_id].last_seq + 1)
        for run_id, own in seqs.items():
            for seq in own:
                self._facts((run_id, seq))["earlierAttempt"] = True

    def _check_numbering(self, view: TreeView) -> None:
        """Missing nodes. A row that an earlier attempt left does not stand in for one."""
        outline, runs, suspects = self.outline, self.outline.runs, self.nodes.suspect_runs
        earlier = {i: seqs for i, seqs in outline.earlier_nodes.items() if i in suspects}
        last_nodes = view.last_nodes([(run_id, runs[run_id].attempt_start) for run_id in earlier])
        last_seqs = {run_id: last_nodes.get(run_id, (0, 0))[0] for run_id in earlier}
        missing = [(i, *gap) for i, gaps in self.nodes.numbering.gaps.items() for gap in gaps]
        missing += [(run_id, seq, seq) for run_id, seqs in earlier.items() for seq in seqs]
        for run_id, first, last in _joined(missing):
            end = last_seqs.get(run_id, runs[run_id].last_seq)
            if last < end and run_id not in outline.earlier_runs:
                message = f"{_nodes(first, last)} never arrived"
                self._hole("gap", run_id, last + 1, message, last - first + 1)
        for head in map(runs.__getitem__, suspects):
            last = last_seqs.get(head.id, head.last_seq)
            if head.node_count and head.node_count > last:
                message = f"{_nodes(last + 1, head.node_count)}, at its end, never arrived"
                self._hole("lost_tail", head.id, None, message, head.node_count - last)
                if last:
                    self._facts((head.id, last))["lostTail"] = head.node_count - last

    def _check_run(self, head: RunHead) -> None:
        if head.status is None:
            key = self.outline.parents[head.id]
            if head.last_seq:
                self._hole("record_lost", *key, "The child run's own record never arrived")
            elif not self.is_open(key):  # An open node's child may just be on its way.
                self._hole("child_missing", *key, _CHILD_MISSING)
            return
        for seq in self.nodes.open.get(head.id, ()) if head.status != "running" else ():
            self.unclosed.append((head.id, seq))
            self._hole(
                "unclosed", head.id, seq, "The run closed, but this node's close never arrived"
            )
        if head.ended_at is not None and head.ended_at < (head.started_at or 0):
            self._hole("clock_skew", head.id, None, "The run ends before it starts")

    def _check_links(self) -> None:
        outline = self.outline
        for key, why in outline.unexpanded.items():
            if why == "cycle" and not outline.is_earlier(key):
                self._hole("cycle", *key, "The node delegates to a run that it is part of")
            else:
                self._facts(key)["repeated"] = True
        for head in map(outline.heads.__getitem__, outline.detached):
            parent = outline.runs.get(head.parent_id or "")
            if parent is None or parent.id in outline.earlier_runs:
                continue
            if (head.started_at or 0) >= parent.attempt_start:
                self._hole(
                    "child_detached", head.id, None, "No node of its parent leads to this run"
                )

    def _mark_above(self, mark: str, run_ids: set[str]) -> None:
        for run_id in run_ids:
            while (key := self.outline.parents.get(run_id)) and mark not in self._facts(key):
                self._facts(key)[mark], run_id = True, key[0]

    def _hole(
        self, code: str, run_id: str, seq: int | None, message: str, mark: object = True
    ) -> None:
        first, *rest = code.split("_")
        facts = self.run_facts[run_id] if seq is None else self._facts((run_id, seq))
        facts["".join([first, *map(str.title, rest)])] = mark
        self._all_holes.append(Hole(code, run_id, seq, message))

    def _run_shown_for(self, hole: Hole) -> str:
        """A detached run has no rows, so its parent stands for it."""
        run_id = hole.execution_id
        return run_id if run_id in self.outline.runs else self.outline.heads[run_id].parent_id or ""

    def _first_holes(self) -> list[Hole]:
        """In the order of their runs in the tree, and at least one of each kind."""

        def position(hole: Hole) -> tuple[int, str, int, str]:
            start = self.nodes.numbering.start_of(self._run_shown_for(hole))
            return start, hole.execution_id, hole.seq or 0, hole.code

        holes = sorted(self._all_holes, key=position)
        first_of_kind = {hole.code: number for number, hole in reversed(list(enumerate(holes)))}
        return holes[:LISTED_HOLES] + [
            holes[n] for n in sorted(first_of_kind.values()) if n >= LISTED_HOLES
        ]


def _caught_from_above(view: TreeView, root: RunHead) -> set[str]:
    """A run reads the same in its own tree as in its parent's."""
    if root.status != "failed" or not view.closed_parents([root.id]):
        return set()
    return read_related_failures(view, [root], downwards=False).caught & {root.id}


def _nodes(first: int, last: int) -> str:
    return f"Node {first}" if first == last else f"Nodes {first} to {last}"


def _joined(ranges: list[tuple[str, int, int]]) -> list[tuple[str, int, int]]:
    """Ranges of (run id, first seq, last seq), with those that touch made one."""
    joined: list[tuple[str, int, int]] = []
    for run_id, first, last in sorted(ranges):
        if joined and joined[-1][0] == run_id and joined[-1][2] == first - 1:
            first = joined.pop()[1]
        joined.append((run_id, first, last))
    return joined
