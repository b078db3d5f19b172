"""The shape of a run's tree: which run hangs under which node."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from projections.tree.ports import Link, NodeHead, RunHead, TreeView
from projections.tree.shape.relatives import attach_by_name

_NO_BRANCHES: tuple[list[int], list[str]] = ([], [])

NodeKey = tuple[str, int]  # A node: its run's id and its seq.


class RowRange(NamedTuple):
    """Nodes of one run that follow each other in the tree."""

    run_id: str
    first: int
    last: int
    depth: int


class ReadAgainError(Exception):
    """A change moved rows that were already placed, so only a fresh read gives the tree."""


class Update(NamedTuple):
    """What `Outline.update` found."""

    before: dict[str, RunHead]  # The earlier heads of the runs that changed.
    nodes: list[NodeHead]  # Their nodes that changed.
    added: list[RunHead]
    links: list[Link]  # Newly stored.
    placed: list[str]  # Runs that a node now leads to.


class Outline:
    def __init__(self, view: TreeView, root_id: str) -> None:
        self.root_id = root_id
        self.heads: dict[str, RunHead] = {}  # Every descendant, whether or not a node leads to it.
        self.links: dict[str, dict[int, str]] = {}  # By run and seq: the child that a node names.
        self.attached: dict[str, dict[int, str]] = {}  # Likewise, for children that none names.
        self.runs: dict[str, RunHead] = {}  # Those that have a place in the tree.
        self.detached: set[str] = set()  # The others.
        self.parents: dict[str, NodeKey] = {}
        self.depths: dict[str, int] = {}
        # By run: the seqs under which a child is expanded, in order, and those children.
        self.branches: dict[str, tuple[list[int], list[str]]] = {}
        self.unexpanded: dict[NodeKey, Literal["cycle", "repeated"]] = {}
        # Left from an earlier use of a run's id: seqs by run, and whole child runs.
        self.earlier_nodes: dict[str, set[int]] = {}
        self.earlier_runs: set[str] = set()
        self._named = {root_id}
        self._unnamed: defaultdict[str, set[str]] = defaultdict(set)  # By parent.

        self._add(view, view.descendants([root_id]))
        self._attach(view, list(self._unnamed))
        self._place(root_id, None)
        self._find_earlier_attempts(view)

    def child_at(self, key: NodeKey) -> str | None:
        run_id, seq = key
        return self.links.get(run_id, {}).get(seq) or self.attached.get(run_id, {}).get(seq)

    def children_of(self, run_id: str) -> dict[int, str]:
        return self.links.get(run_id, {}) | self.attached.get(run_id, {})

    def branches_within(self, rows: RowRange) -> Iterator[tuple[int, str]]:
        """The seqs among these under which a child is expanded, and those children."""
        seqs, children = self.branches.get(rows.run_id, _NO_BRANCHES)
        for index in range(bisect_left(seqs, rows.first), bisect_right(seqs, rows.last)):
            yield seqs[index], children[index]

    def is_earlier(self, key: NodeKey) -> bool:
        return key[0] in self.earlier_runs or key[1] in self.earlier_nodes.get(key[0], ())

    def ranges(self, start: NodeKey | None = None) -> Iterator[RowRange]:
        """The rows in order, missing nodes included. Only a range's last row has a child."""
        run_id, first = start or (self.root_id, 1)
        while True:
            seqs, children = self.branches.get(run_id, _NO_BRANCHES)
            if (index := bisect_left(seqs, first)) < len(seqs):
                yield RowRange(run_id, first, seqs[index], self.depths[run_id])
                run_id, first = children[index], 1
                continue
            if first <= (last := self.runs[run_id].last_seq):
                yield RowRange(run_id, first, last, self.depths[run_id])
            if run_id == self.root_id:
                return
            run_id, seq = self.parents[run_id]
            first = seq + 1

    def runs_in_order(self, ranges: Iterable[RowRange]) -> Iterator[RunHead]:
        """Given all of `ranges`: the runs, as the tree reaches them."""
        yield self.runs[self.root_id]
        for run_id, _, last, _ in ranges:
            child_id = self.child_at((run_id, last)) if run_id in self.branches else None
            if child_id and self.parents.get(child_id) == (run_id, last):
                yield self.runs[child_id]

    def update(self, view: TreeView, changes: Mapping[str, Collection[int]]) -> Update:
        """Take in the runs and seqs that commits wrote. After an error the outline is unusable."""
        heads = view.heads(changes)
        before = {head.id: self.heads[head.id] for head in heads if head.id in self.heads}
        nodes = view.nodes_at([(run_id, seq) for run_id in before for seq in changes[run_id]])
        for head in heads:
            if head.id in before:
                self._replace(head)
        links = [link for node in nodes if (link := self._new_link(node))]
        self._add_links(links)

        wanted = {child_id for _, _, child_id in links}
        wanted |= {head.id for head in heads if head.parent_id in self.heads}
        unknown = [run_id for run_id in wanted if run_id not in self.heads]
        added = [h for h in view.descendants(unknown) if h.id not in self.heads] if unknown else []
        if self.earlier_nodes or any(head.attempt_start for head in added):
            raise ReadAgainError
        links += self._add(view, added)

        touched = {*before, *(head.id for head in added), *(child_id for _, _, child_id in links)}
        above = {self.heads[run_id].parent_id or run_id for run_id in touched}
        placed = []
        for run_id, seq, child_id in sorted(links + self._attach(view, touched | above)):
            if run_id in self.runs and self.parents.get(child_id) != (run_id, seq):
                known = len(self.unexpanded)
                if child_id in self.runs:
                    raise ReadAgainError
                placed += self._place(child_id, (run_id, seq))
                if len(self.unexpanded) > known:
                    raise ReadAgainError
        return Update(before, nodes, added, links, placed)

    def _replace(self, head: RunHead) -> None:
        old = self.heads[head.id]
        attempts = {(h.attempt_start, h.reused, h.node_count) for h in (old, head)}
        if old.parent_id not in (None, head.parent_id) or (
            len(attempts) > 1 and (old.attempt_start or head.attempt_start)
        ):
            raise ReadAgainError
        self._keep(head)

    def _new_link(self, node: NodeHead) -> Link | None:
        stored = self.links.get(node.run_id, {}).get(node.seq)
        is_earlier = self.heads[node.run_id].is_from_earlier_attempt(node.seq, node.started_at)
        if is_earlier or stored not in (None, node.child_id):
            raise ReadAgainError
        return (node.run_id, node.seq, node.child_id) if node.child_id and not stored else None

    def _keep(self, head: RunHead) -> None:
        self.heads[head.id] = head
        if head.id in self.runs:
            self.runs[head.id] = head
        if head.parent_id and head.id not in self._named:
            self._unnamed[head.parent_id].add(head.id)

    def _add(self, view: TreeView, heads: list[RunHead]) -> list[Link]:
        links = view.links([head.id for head in heads]) if heads else []
        self._add_links(links)
        for head in heads:
            self._keep(head)
        self.detached.update(head.id for head in heads)
        return links

    def _add_links(self, links: list[Link]) -> None:
        for run_id, seq, child_id in links:
            self.links.setdefault(run_id, {})[seq] = child_id
            self._named.add(child_id)
            if (child := self.heads.get(child_id)) and child.parent_id:
                self._unnamed[child.parent_id].discard(child_id)

    def _attach(self, view: TreeView, parent_ids: Collection[str]) -> list[Link]:
        """Work out again which of these runs' nodes their unnamed children hang under."""
        before = {p: self.attached.pop(p) for p in parent_ids if p in self.attached}
        unnamed = (self.heads[c] for p in parent_ids for c in self._unnamed.get(p, ()))
        attached = list(attach_by_name(view, unnamed, self.heads))
        for run_id, seq, child_id in attached:
            self.attached.setdefault(run_id, {})[seq] = child_id
        for run_id, children in before.items():
            if any(self.child_at((run_id, seq)) != child for seq, child in children.items()):
                raise ReadAgainError
        return attached

    def _place(self, top_id: str, under: NodeKey | None) -> list[str]:
        """Give a run and all below it their places, depth first. A run is expanded once."""
        placed, path = [], set[str]()
        # An explicit stack, because depth is not limited.
        stack: list[tuple[str, NodeKey | None, bool]] = [(top_id, under, False)]
        while stack:
            run_id, key, is_leaving = stack.pop()
            if is_leaving:
                path.remove(run_id)
            elif key and run_id in self.runs:
                self.unexpanded[key] = "cycle" if run_id in path else "repeated"
            else:
                self._hang(run_id, key)
                placed.append(run_id)
                if run_id in self.links or run_id in self.attached:
                    path.add(run_id)
                    below = sorted(self.children_of(run_id).items(), reverse=True)
                    stack.append((run_id, key, True))
                    stack += [(child_id, (run_id, seq), False) for seq, child_id in below]
        self.detached.difference_update(placed)
        return placed

    def _hang(self, run_id: str, key: NodeKey | None) -> None:
        self.runs[run_id] = self.heads[run_id]
        self.depths[run_id] = self.depths[key[0]] + 1 if key else 0
        if key:
            self.parents[run_id] = key
            seqs, children = self.branches.setdefault(key[0], ([], []))
            seqs.insert(index := bisect_left(seqs, key[1]), key[1])
            children.insert(index, run_id)

    def _find_earlier_attempts(self, view: TreeView) -> None:
        heads = self.heads
        starts = [(head.id, head.attempt_start) for head in heads.values() if head.attempt_start]
        if not starts:
            return
        for run_id, seq, started_at in view.nodes_started_before(starts):
            if heads[run_id].is_from_earlier_attempt(seq, started_at):
                self.earlier_nodes.setdefault(run_id, set()).add(seq)
        for run_id, key in self.parents.items():
            # A child that has started again belongs to the new attempt, under whichever row.
            is_old = (heads[run_id].started_at or 0) < heads[key[0]].attempt_start
            if key[0] in self.earlier_runs or (is_old and self.is_earlier(key)):
                self.earlier_runs.add(run_id)
