"""Following a failure through the nodes that it passed out of, to the one in which it began."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from domain.log.failures.error_text import MAX_ERROR_LENGTH, ErrorMatch, ErrorText, match
from domain.log.optional_fields import Outcome
from domain.log.tree.cause import NO_NODE, Cause, Failure, NodeStart, find_cause, least_sure
from domain.log.tree.run import Node

Retried = Callable[[Sequence[Failure]], Collection[int]]

_MOST_NODES_TRIED = 100


class Inside(NamedTuple):
    """Where a failure went: to the nearest enclosing node that was still open."""

    seq: int
    match: ErrorMatch  # With that node's error. NONE if that node did not fail.
    is_last: bool  # Nothing else was started in that node afterwards.
    # That node did not fail, but this one further out did, with the same error.
    raised_again_in: int | None = None


class Enclosing:
    """Finds where each of a run's failures went. They are added in order, the outer ones first."""

    def __init__(self, enclosing: Mapping[Node, Node]) -> None:
        self._enclosing = enclosing
        self._last_inside = {outer: node for node, outer in enclosing.items()}
        self._errors: dict[Node, tuple[ErrorText, str]] = {}  # With their stacks.
        self.inside: dict[int, Inside] = {}

    def add(self, node: Node, failure: Failure, errors: list[ErrorText], entry: Outcome) -> None:
        """`errors` are the node's own and its child run's."""
        if errors and node.state == "failed" and node in self._last_inside:
            self._errors[node] = errors[0], (entry.stack or "")[:MAX_ERROR_LENGTH]

        def closeness(outer: Node) -> ErrorMatch:
            known = self._errors.get(outer)
            found = (match(known[0], error, known[1]) for error in errors) if known else ()
            return max(found, default=ErrorMatch.NONE)

        around = islice(self._around(node), _MOST_NODES_TRIED)
        for outer in around:
            # A task may outlive the node that started it. An unclosed node's end is not known.
            outlasted = outer.state != "running" and (outer.ended_at or 0) >= failure.ended_at
            if (found := closeness(outer)) or outlasted:
                last = self._last_inside[outer]
                is_last = not NodeStart(last.seq, last.started_at).follows(failure)
                further = (other.seq for other in around if closeness(other))
                again = next(further, None) if outer.state == "done" else None
                self.inside[node.seq] = Inside(outer.seq, found, is_last, again)
                return

    def _around(self, node: Node) -> Iterator[Node]:
        while node in self._enclosing:
            yield (node := self._enclosing[node])


class NestedFailures:
    """A run's failures. Each node that failed around others is judged as a run is."""

    def __init__(
        self, failures: Mapping[int, Failure], inside: Mapping[int, Inside], retried: Retried
    ) -> None:
        self._failures, self._inside, self._find_retried = failures, inside, retried
        self._within: defaultdict[int | None, list[Failure]] = defaultdict(list)
        for seq, failure in failures.items():
            self._within[inside[seq].seq if seq in inside else None].append(failure)

    def cause(
        self, failed_seq: int | None, last_node: NodeStart | None, error_is_bare_group: bool
    ) -> Cause:
        stated = list(self._outwards(failed_seq or 0))
        outermost = self._within[None]
        if stated and stated[-1] in self._inside:  # It was kept, and raised again later.
            outermost = [*outermost, self._failures[stated[-1]]]
        named = stated[-1] if stated else failed_seq
        top = find_cause(outermost, named, last_node, error_is_bare_group, self._retried)
        if self._inside and top.basis in (None, "inferred"):
            top = self._raised_again(top)
        return self._follow_inwards(top, dict(zip(stated[1:], stated, strict=False)))

    def _raised_again(self, guess: Cause) -> Cause:
        """A failure that its node outlived is blamed only if nothing else has the run's error."""
        if guess.seq and self._failures[guess.seq].match:
            return guess
        matches = [f for seq, f in self._failures.items() if f.match and seq in self._inside]
        found = find_cause(matches, None, None, False, self._retried)
        if found.seq is None:
            return guess
        seq = list(self._outwards(found.seq))[-1]
        return Cause(seq, "inferred", frozenset([seq]))

    def _follow_inwards(self, top: Cause, stated: Mapping[int, int]) -> Cause:
        """`stated` gives, for each node around the one that the runtime named, the next inside."""
        seq, basis = top.seq, top.basis
        origins, shown_by = set[int](), set[int]()
        # Each node comes with the innermost step, as against a span, that its failure passed.
        steps, stack = {}, [(outer, outer) for outer in top.unhandled]
        while stack:
            outer, step = stack.pop()
            steps[outer] = step = step if self._failures[outer].is_span else outer
            inner = self._cause_within(outer, stated.get(outer))
            stack += [(below, step) for below in inner.unhandled]
            self._add_with_last_spans(outer, shown_by)
            if not inner.unhandled:
                origins.add(step)
            if outer == seq and inner.seq:
                seq, basis = inner.seq, least_sure([basis, inner.basis])
        return Cause(seq, basis, frozenset(origins), frozenset(shown_by), steps.get(seq or 0))

    def _cause_within(self, outer: int, stated: int | None) -> Cause:
        node, inside = self._failures[outer], self._inside
        if stated and inside[stated].raised_again_in:
            return Cause(stated, "stated", frozenset([stated]))
        if outer not in self._within or node.state != "failed":
            return NO_NODE
        inner = [f._replace(match=inside[f.seq].match) for f in self._within[outer]]
        found = find_cause(inner, stated, None, False, self._retried)
        if found.seq is None and node.error_says_nothing:
            last = [failure for failure in inner if inside[failure.seq].is_last]
            first = min((NodeStart(f.seq, f.started_at) for f in last), default=None)
            return find_cause(last, None, first, True, self._retried)
        return found

    def _add_with_last_spans(self, outer: int, found: set[int]) -> None:
        """A span words a fault in its own way, so its step may have failed of it all the same."""
        spans = [outer]
        for seq in spans:
            if seq not in found:
                found.add(seq)
                inner = self._within.get(seq, ())
                spans += (f.seq for f in inner if f.is_span and self._inside[f.seq].is_last)

    def _retried(self, failures: Sequence[Failure]) -> Collection[int]:
        return self._all_retried if self._inside else self._find_retried(failures)

    @cached_property
    def _all_retried(self) -> Collection[int]:
        """Looked for once, since thousands of nodes may have failed around others."""
        return self._find_retried(list(self._failures.values()))

    def _outwards(self, seq: int) -> Iterator[int]:
        """A failure, and the failed nodes around it."""
        failure = self._failures.get(seq)
        while failure:
            yield failure.seq
            inside = self._inside.get(failure.seq)
            outer = self._failures.get(inside.raised_again_in or inside.seq) if inside else None
            failure = outer if outer and outer.state == "failed" else None
