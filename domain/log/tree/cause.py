"""Which of a run's nodes ended it. docs/runs.md gives the rule in words."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple, get_args

from domain.log.failures.error_text import ErrorMatch

Basis = Literal["stated", "matched", "inferred"]  # The surest first.

_SOUNDS_CANCELLED = re.compile("cancel|abort", re.IGNORECASE)


class Failure(NamedTuple):
    """A node of the run's latest attempt that failed, or whose child run did. Not cancelled."""

    seq: int
    name: str
    state: str
    started_at: float
    ended_at: float
    kind: str  # Its error's type.
    match: ErrorMatch  # With the run's error.
    is_span: bool = False
    error_says_nothing: bool = False  # It has none, or is a group that does not list its members.


class NodeStart(NamedTuple):
    seq: int
    started_at: float

    def follows(self, failure: Failure) -> bool:
        return self.seq > failure.seq and self.started_at >= failure.ended_at


class Cause(NamedTuple):
    seq: int | None  # None if the run failed outside any node, or the node is not known.
    basis: Basis | None
    # The cause, and failures that nothing shows to have been caught, such as those beside it.
    # One node stands for each, however many nodes it passed out through.
    unhandled: frozenset[int] = frozenset()
    shown_by: frozenset[int] = frozenset()  # Every node that those failures passed through.
    # What the failure is named after: the cause or, if that is a span, the step around it.
    step: int | None = None


NO_NODE = Cause(None, None)


def least_sure(bases: Collection[Basis | None]) -> Basis | None:
    return next((basis for basis in get_args(Basis)[::-1] if basis in bases), None)


def find_cause(
    failures: Sequence[Failure],
    failed_seq: int | None,
    last_node: NodeStart | None,
    error_is_bare_group: bool,
    retried: Callable[[Sequence[Failure]], Collection[int]],
) -> Cause:
    """`last_node` is None if it never arrived. `retried` picks those repeated with success."""
    if failed_seq == 0:
        return Cause(None, "stated")
    matches = [failure for failure in failures if failure.match]
    if matches:
        succeeded_later = retried(matches)
        matches = [failure for failure in matches if failure.seq not in succeeded_later]
    if stated := next((failure for failure in failures if failure.seq == failed_seq), None):
        return _with_those_beside(stated, "stated", matches)
    if matches and not error_is_bare_group:
        # If the runtime named a node that is not here, a match may be just an earlier try.
        return _with_those_beside(_best(matches), "inferred" if failed_seq else "matched", matches)

    unfollowed = [
        failure
        for failure in failures
        if failure.state != "done" and last_node and not last_node.follows(failure)
    ]
    if unfollowed:
        return _with_those_beside(min(unfollowed, key=_first_to_fail), "inferred", unfollowed)
    if matches:
        return _with_those_beside(_best(matches), "inferred", matches)
    if error_is_bare_group:  # Some of them ended the run, and the log does not say which.
        return Cause(None, None, frozenset(f.seq for f in failures) - {*retried(failures)})
    return NO_NODE


def _best(matches: Sequence[Failure]) -> Failure:
    """Of the closest matches: the last attempt, or the first to fail among parallel ones."""

    def closeness(failure: Failure) -> tuple[ErrorMatch, bool]:
        return failure.match, failure.state != "done"

    closest = max(map(closeness, matches))
    equals = [failure for failure in matches if closeness(failure) == closest]
    latest = max(NodeStart(failure.seq, failure.started_at) for failure in equals)
    return min((f for f in equals if not latest.follows(f)), key=_first_to_fail)


def _with_those_beside(cause: Failure, basis: Basis, others: Sequence[Failure]) -> Cause:
    beside = (
        other.seq
        for other in others
        if other.started_at < cause.ended_at and cause.started_at < other.ended_at
    )
    return Cause(cause.seq, basis, frozenset([cause.seq, *beside]))


def _first_to_fail(failure: Failure) -> tuple[float, bool, int]:
    # A runtime that logs no `cancelled` may stop the others within the same millisecond.
    return failure.ended_at, bool(_SOUNDS_CANCELLED.search(failure.kind)), failure.seq
