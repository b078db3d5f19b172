"""A tree's rows by number, and the subsets that a reader may ask for."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from projections.outline import Outline, Place, Span


class RowOrder:
    """Spans without gaps, so that a row's number is arithmetic."""

    def __init__(self, spans: list[Span]) -> None:
        self.spans = spans
        self.starts = [0, *accumulate(last - first + 1 for _, first, last, _ in spans)]
        self.total = self.starts[-1]

    def slice(self, offset: int, limit: int) -> Iterator[Span]:
        end = min(offset + limit, self.total)
        for index in range(bisect_right(self.starts, offset) - 1, bisect_left(self.starts, end)):
            span, start = self.spans[index], self.starts[index]
            if start < offset or self.starts[index + 1] > end:
                first = span.first + max(offset - start, 0)
                span = span._replace(first=first, last=min(span.last, span.first + end - start - 1))
            yield span

    def find(self, place: Place) -> tuple[int, int] | None:
        """A row's number and depth."""
        run_id, seq = place
        indexes = self._by_run.get(run_id, [])
        found = bisect_left(indexes, seq, key=lambda index: self.spans[index].last)
        if found == len(indexes) or seq < (span := self.spans[indexes[found]]).first:
            return None
        return self.starts[indexes[found]] + seq - span.first, span.depth

    def rows_before(self, number: int, whole: "RowOrder") -> int:
        """How many of these rows come before the row that has that number in the whole tree."""

        def start(span: Span) -> int:
            return (whole.find((span.run_id, span.first)) or (0, 0))[0]

        index = bisect_right(self.spans, number, key=start) - 1
        if index < 0:
            return 0
        return min(self.starts[index] + number - start(self.spans[index]), self.starts[index + 1])

    def only(self, places: Iterable[Place], outline: Outline) -> "RowOrder":
        """These rows and their ancestors."""
        kept: set[Place] = set()
        for place in places:
            step: Place | None = place
            while step and step not in kept:
                kept.add(step)
                step = outline.parents.get(step[0])
        spans: list[Span] = []
        for (_, depth), (run_id, seq) in sorted((at, p) for p in kept if (at := self.find(p))):
            if spans and spans[-1].run_id == run_id and spans[-1].last == seq - 1:
                spans[-1] = Span(run_id, spans[-1].first, seq, depth)
            else:
                spans.append(Span(run_id, seq, seq, depth))
        return RowOrder(spans)

    def unfolded(self, is_open: Callable[[str, int], bool], outline: Outline) -> "RowOrder":
        """Only the runs that are open, by id and depth, all the way up."""
        depths = {outline.root_id: 0}
        for run_id, (parent_id, _) in outline.parents.items():
            if parent_id in depths and is_open(run_id, depths[parent_id] + 1):
                depths[run_id] = depths[parent_id] + 1
        return RowOrder([span for span in self.spans if span.run_id in depths])

    @cached_property
    def _by_run(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, span in enumerate(self.spans):
            indexes[span.run_id].append(index)
        return dict(indexes)


def without_gaps(spans: list[Span], gaps: Collection[tuple[str, int, int]]) -> list[Span]:
    """`gaps` are (run id, first missing seq, last missing seq). None straddles two spans."""
    ahead: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for run_id, first, last in sorted(gaps, reverse=True):
        ahead[run_id].append((first, last))
    dense = []
    for span in spans:
        missing = ahead.get(span.run_id)
        while missing and missing[-1][0] <= span.last:
            first, last = missing.pop()
            if span.first < first:
                dense.append(span._replace(last=first - 1))
            span = span._replace(first=last + 1)
        dense.append(span)
    return dense
