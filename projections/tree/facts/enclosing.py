"""Which enclosing node each of a run's failures reached."""

from collections.abc import Iterable, Iterator
from itertools import islice

from domain.log.failures.cause import Failure, NodeStart
from domain.log.failures.error_text import ErrorMatch, ErrorText, match
from domain.log.failures.nested import Inside
from projections.tree.ports import NodeHead

_MOST_NODES_TRIED = 100


class Enclosing:
    """Of one attempt at a run. Its failures are given in seq order, so the outer ones first."""

    def __init__(self, nodes: Iterable[NodeHead]) -> None:
        self._nodes = {node.seq: node for node in sorted(nodes)}
        self._last_inside = {
            node.parent_seq: NodeStart(node.seq, node.started_at) for node in self._nodes.values()
        }
        self._errors: dict[int, tuple[ErrorText, str]] = {}
        self.inside: dict[int, Inside] = {}

    def add(self, failure: Failure, errors: list[ErrorText], stack: str) -> None:
        """`errors` are the node's own and its child run's."""
        if errors and failure.state == "failed" and failure.seq in self._last_inside:
            self._errors[failure.seq] = errors[0], stack

        def closeness(outer: NodeHead) -> ErrorMatch:
            known = self._errors.get(outer.seq)
            found = (match(known[0], error, known[1]) for error in errors) if known else ()
            return max(found, default=ErrorMatch.NONE)

        around = islice(self._around(failure.seq), _MOST_NODES_TRIED)
        for outer in around:
            # A task may outlive the node that started it. An unclosed node's end is not known.
            outlasted = outer.state != "running" and (outer.ended_at or 0) >= failure.ended_at
            if (found := closeness(outer)) or outlasted:
                is_last = not self._last_inside[outer.seq].follows(failure)
                further = (node.seq for node in around if closeness(node))
                again = next(further, None) if outer.state == "done" else None
                self.inside[failure.seq] = Inside(outer.seq, found, is_last, again)
                return

    def _around(self, seq: int) -> Iterator[NodeHead]:
        node = self._nodes.get(seq)
        while node and (node := self._nodes.get(node.parent_seq or 0)):
            yield node
