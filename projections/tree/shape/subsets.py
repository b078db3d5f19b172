"""The subsets of a tree's rows that a reader may ask for, numbered among themselves."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise, takewhile

from projections.tree.shape.nesting import Nesting
from projections.tree.shape.numbering import Numbering
from projections.tree.shape.outline import NodeKey, Outline, RowRange

# Sorts any rows of a tree, shown or not, in the order of a subset.
SortKey = Callable[[NodeKey], list[int]]


class SomeRows:
    """Ranges that hold no missing node, so that a row's number follows from their lengths."""

    def __init__(self, ranges: list[RowRange], sort_key: SortKey) -> None:
        self.ranges, self._sort_key = ranges, sort_key
        self.starts = [0, *accumulate(last - first + 1 for _, first, last, _ in ranges)]
        self.total = self.starts[-1]

    def slice(self, offset: int, limit: int) -> Iterator[RowRange]:
        end = min(offset + limit, self.total)
        for index in range(bisect_right(self.starts, offset) - 1, bisect_left(self.starts, end)):
            row_range, start = self.ranges[index], self.starts[index]
            if start < offset or self.starts[index + 1] > end:
                first = row_range.first + max(offset - start, 0)
                row_range = row_range._replace(
                    first=first, last=min(row_range.last, row_range.first + end - start - 1)
                )
            yield row_range

    def rows_before(self, key: NodeKey, with_itself: bool) -> int:
        """How many of these rows come before that one, which may be hidden."""

        def sort_key_at(number: int) -> list[int]:
            row_range = next(self.slice(number, 1))
            return self._sort_key((row_range.run_id, row_range.first))

        search = bisect_right if with_itself else bisect_left
        return search(range(self.total), self._sort_key(key), key=sort_key_at)


def with_ancestors(keys: Iterable[NodeKey], whole: Numbering, nesting: Nesting) -> list[RowRange]:
    kept: set[NodeKey] = set()
    for key in keys:
        kept.update(takewhile(lambda step: step not in kept, nesting.upwards(key)))
    ranges: list[RowRange] = []
    for (_, depth), key in sorted((at, key) for key in kept if (at := whole.find(key))):
        _append_row(ranges, key, depth)
    return ranges


def unfolded(
    ranges: Iterable[RowRange], shows: Callable[[NodeKey, str | None], bool], nesting: Nesting
) -> list[RowRange]:
    """Only the rows whose ancestors are all unfolded.

    `shows` says whether a row shows the given child run or, given None, the nodes inside it.
    """
    kept: list[RowRange] = []
    hidden: set[NodeKey] = set()

    def is_hidden(key: NodeKey) -> bool:
        if not (above := nesting.above(key)):
            return False
        return above in hidden or not shows(above, None if above[0] == key[0] else key[0])

    for row_range in ranges:
        run_id, first, last, depth = row_range
        if run_id in nesting.parent_seqs:
            for key in ((run_id, seq) for seq in range(first, last + 1)):
                if is_hidden(key):
                    hidden.add(key)
                else:
                    _append_row(kept, key, depth)
        elif is_hidden((run_id, last)):  # They all hang under one row, and only the last has rows.
            hidden.add((run_id, last))
        else:
            kept.append(row_range)
    return kept


def in_nested_order(
    ranges: Iterable[RowRange], outline: Outline, nesting: Nesting
) -> list[RowRange]:
    """Each row, then its child run's rows, then the nodes inside it."""
    under: defaultdict[NodeKey | None, list[RowRange]] = defaultdict(list)
    for whole in ranges:
        run_id, first, last, depth = whole
        if run_id not in nesting.parent_seqs:
            under[outline.parents.get(run_id)].append(whole)
            continue
        for seq in range(first, last + 1):
            under[nesting.above((run_id, seq))].append(RowRange(run_id, seq, seq, depth))
    ordered: list[RowRange] = []
    stack = under[None][::-1]
    while stack:
        run_id, first, last, depth = row_range = stack.pop()
        if first == last:
            _append_row(ordered, (run_id, first), depth)
        else:
            ordered.append(row_range)
        stack += reversed(under.get((run_id, last), ()))
    return ordered


def nested_sort_key(key: NodeKey, nesting: Nesting) -> list[int]:
    path = nesting.path_to(key)
    steps = ((above[0] == row[0], row[1]) for above, row in pairwise([key, *path]))
    return [number for step in steps for number in step][1:]


def _append_row(ranges: list[RowRange], key: NodeKey, depth: int) -> None:
    run_id, seq = key
    if ranges and ranges[-1].run_id == run_id and ranges[-1].last == seq - 1:
        ranges[-1] = RowRange(run_id, ranges[-1].first, seq, depth)
    else:
        ranges.append(RowRange(run_id, seq, seq, depth))
