"""The numbers of a tree's rows. They follow from each run's count, so a commit changes few."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate

from projections.tree.ports import TreeView
from projections.tree.shape.outline import NodeKey, Outline, RowRange

Gap = tuple[int, int]  # The first and last of some missing seqs.


class Numbering:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self.gaps: dict[str, list[Gap]] = {}
        self.rows: dict[str, int] = {}  # Each run's, with those of its descendants.
        # By run: running totals of the rows under its branches, and of its missing nodes.
        self._below: dict[str, list[int]] = {}
        self._missing: dict[str, list[int]] = {}
        self._starts: dict[str, int] = {}

    @property
    def total(self) -> int:
        return self.rows[self._outline.root_id]

    def read_gaps(self, view: TreeView, run_ids: Collection[str]) -> None:
        counts, runs = view.node_counts(run_ids), self._outline.runs
        if holed := [i for i in run_ids if counts.get(i, 0) < runs[i].last_seq]:
            for run_id, first, last in sorted(view.gaps(holed)):
                self.gaps.setdefault(run_id, []).append((first, last))

    def add_nodes(self, run_id: str, last_seq_before: int, seqs: Iterable[int]) -> None:
        gaps, last_seq = self.gaps.pop(run_id, []), self._outline.runs[run_id].last_seq
        if last_seq > last_seq_before:
            gaps.append((last_seq_before + 1, last_seq))
        for seq in seqs:
            index = bisect_left(gaps, seq, key=lambda gap: gap[1])
            if index < len(gaps) and gaps[index][0] <= seq:
                parts = (gaps[index][0], seq - 1), (seq + 1, gaps[index][1])
                gaps[index : index + 1] = [part for part in parts if part[0] <= part[1]]
        if gaps:
            self.gaps[run_id] = gaps

    def recount(self, run_ids: Collection[str]) -> None:
        outline, stale = self._outline, set(run_ids)
        for run_id in run_ids:
            while (key := outline.parents.get(run_id)) and (run_id := key[0]) not in stale:
                stale.add(run_id)
        for run_id in sorted(stale, key=outline.depths.__getitem__, reverse=True):
            rows = outline.runs[run_id].last_seq
            if gaps := self.gaps.get(run_id):
                self._missing[run_id] = [0, *accumulate(last - first + 1 for first, last in gaps)]
                rows -= self._missing[run_id][-1]
            if branches := outline.branches.get(run_id):
                self._below[run_id] = [0, *accumulate(map(self.rows.__getitem__, branches[1]))]
                rows += self._below[run_id][-1]
            self.rows[run_id] = rows
        self._starts = {outline.root_id: 0}

    def find(self, key: NodeKey) -> tuple[int, int] | None:
        """A row's number and depth."""
        if self.is_stored(key):
            return self.start_of(key[0]) + self._rows_before(*key), self._outline.depths[key[0]]
        return None

    def is_stored(self, key: NodeKey) -> bool:
        run_id, seq = key
        head = self._outline.runs.get(run_id)
        if not head or not 1 <= seq <= head.last_seq:
            return False
        return run_id not in self.gaps or any(self._stored(RowRange(run_id, seq, seq, 0)))

    def start_of(self, run_id: str) -> int:
        """The number of a run's first row."""
        path, step = [], run_id
        while step not in self._starts:
            path.append(step)
            step = self._outline.parents[step][0]
        for step in reversed(path):
            key = self._outline.parents[step]
            self._starts[step] = self._starts[key[0]] + self._rows_before(*key) + 1
        return self._starts[run_id]

    def slice(self, offset: int, limit: int) -> Iterator[RowRange]:
        """Ranges that hold no missing node."""
        if offset >= self.total:
            return
        for whole in self._outline.ranges(self._row_at(offset)):
            for part in self._stored(whole) if whole.run_id in self.gaps else (whole,):
                if (size := part.last - part.first + 1) >= limit:
                    yield part._replace(last=part.first + limit - 1)
                    return
                limit -= size
                yield part

    def _row_at(self, number: int) -> NodeKey:
        run_id = self._outline.root_id
        while True:
            seqs = range(1, self._outline.runs[run_id].last_seq + 1)
            seq = bisect_right(seqs, number, key=lambda seq: self._rows_before(run_id, seq))
            if not (number := number - self._rows_before(run_id, seq)):
                return run_id, seq
            run_id, number = self._outline.child_at((run_id, seq)) or run_id, number - 1

    def _rows_before(self, run_id: str, seq: int) -> int:
        """Within the run and its descendants."""
        rows = seq - 1
        if (gaps := self.gaps.get(run_id)) and (index := bisect_left(gaps, (seq, 0))):
            rows -= self._missing[run_id][index] - max(gaps[index - 1][1] - seq + 1, 0)
        if branches := self._outline.branches.get(run_id):
            rows += self._below[run_id][bisect_left(branches[0], seq)]
        return rows

    def _stored(self, rows: RowRange) -> Iterator[RowRange]:
        gaps, first = self.gaps.get(rows.run_id, []), rows.first
        for index in range(bisect_left(gaps, first, key=lambda gap: gap[1]), len(gaps)):
            if gaps[index][0] > rows.last:
                break
            if first < gaps[index][0]:
                yield rows._replace(first=first, last=gaps[index][0] - 1)
            first = gaps[index][1] + 1
        if first <= rows.last:
            yield rows._replace(first=first)
