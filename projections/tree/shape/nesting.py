"""Which node ran inside which, and so which row each row of a tree hangs under."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from projections.tree.ports import NodeHead, TreeView
from projections.tree.shape.numbering import Numbering
from projections.tree.shape.outline import NodeKey, Outline


class Nesting:
    """A node's `parent_seq` is below its own seq, so there are no loops."""

    def __init__(self, outline: Outline, numbering: Numbering) -> None:
        self._outline, self._numbering = outline, numbering
        self.parent_seqs: dict[str, dict[int, int]] = {}  # By run and seq. Flat runs are absent.
        # Worked out when asked for, and forgotten at each commit.
        self._levels: dict[NodeKey, int] = {}
        self._rows_inside: dict[str, Counter[int]] = {}

    def read_runs(self, view: TreeView, run_ids: Collection[str]) -> None:
        for run_id, seq, parent_seq in view.parent_seqs(run_ids):
            self._set(run_id, seq, parent_seq)

    def note_nodes(self, nodes: Iterable[NodeHead]) -> None:
        self._levels, self._rows_inside = {}, {}
        for node in nodes:
            self.parent_seqs.get(node.run_id, {}).pop(node.seq, None)
            if node.parent_seq:
                self._set(node.run_id, node.seq, node.parent_seq)

    def _set(self, run_id: str, seq: int, parent_seq: int) -> None:
        # An earlier attempt's node ran inside one that the latest attempt may have replaced.
        earlier = self._outline.earlier_nodes.get(run_id, ())
        if (seq in earlier) == (parent_seq in earlier):
            self.parent_seqs.setdefault(run_id, {})[seq] = parent_seq

    def enclosing(self, key: NodeKey) -> NodeKey | None:
        """The node of the same run that it ran inside, if that is stored."""
        own = self.parent_seqs.get(key[0])
        seq = own.get(key[1]) if own else None
        return (key[0], seq) if seq and self._numbering.is_stored((key[0], seq)) else None

    def above(self, key: NodeKey) -> NodeKey | None:
        """The node that it ran inside, or else the one that leads to its run."""
        return self.enclosing(key) or self._outline.parents.get(key[0])

    def upwards(self, key: NodeKey | None) -> Iterator[NodeKey]:
        """The row, and then each row above it."""
        while key:
            yield key
            key = self.above(key)

    def path_to(self, key: NodeKey | None) -> list[NodeKey]:
        return list(self.upwards(key))[::-1]

    def rows_inside(self, key: NodeKey) -> int:
        """The nodes inside it at any level, with the rows of their child runs."""
        run_id = key[0]
        if run_id not in self.parent_seqs:
            return 0
        if run_id not in self._rows_inside:
            inside = self._rows_inside[run_id] = Counter[int]()
            children = dict(zip(*self._outline.branches.get(run_id, ((), ())), strict=True))
            for seq, parent_seq in sorted(self.parent_seqs[run_id].items(), reverse=True):
                below = self._numbering.rows[children[seq]] if seq in children else 0
                inside[parent_seq] += 1 + inside[seq] + below
        return self._rows_inside[run_id][key[1]]

    def level(self, key: NodeKey) -> int:
        """How many rows are above it."""
        if not self.parent_seqs:
            return self._outline.depths[key[0]]
        unknown, level = [], -1
        for step in self.upwards(key):
            if (level := self._levels.get(step, -1)) >= 0:
                break
            unknown.append(step)
        for step in reversed(unknown):
            self._levels[step] = level = level + 1
        return level
