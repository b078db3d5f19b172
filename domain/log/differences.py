"""What differs between two runs: their params, and their steps."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw

from domain import jsontext

_SHOWN_LENGTH = 200
_LEAST_RATIO = 1.5
_LEAST_SHARE = 0.05  # A change in time counts from this share of the longer run.
_LEAST_MS = 20
_MOSTLY = 0.8


class ValueDifference(msgspec.Struct):
    """Each side is JSON text, cut if it is long, or None where that run has no such value."""

    field: str
    run: str | None
    other: str | None


def value_differences(path: str, own: Raw, other: Raw) -> Iterator[ValueDifference]:
    """Numbers compare as written. Spacing, escapes and the order of members do not count."""
    for inner_path, *values in jsontext.differing(path, own, other, into_resized_lists=True):
        left, right = (bytes(value).decode() for value in values)
        skipped = 0
        if max(len(left), len(right)) > _SHOWN_LENGTH:
            skipped = max(len(commonprefix([left, right])) - 20, 0)  # noqa: RUF071
        shown = (_cut(text, skipped) or None for text in (left, right))
        yield ValueDifference(_cut(inner_path), *shown)


def _cut(text: str, skipped: int = 0) -> str:
    end = skipped + _SHOWN_LENGTH
    return "…" * bool(skipped) + text[skipped:end] + "…" * (len(text) > end)


class Kind(NamedTuple):
    """The key by which two runs' steps are paired. It ignores instance ids, order and retries."""

    workflow: str | None  # None in the run itself, and otherwise that of the run below it.
    node: str


@dataclass(slots=True)
class Calls:
    """All of a tree's nodes of one kind."""

    above: Kind | None  # What the first of them ran inside, or under.
    example: tuple[str, int, str]  # Run id, seq, name: the last to fail, or else the longest.
    states: Counter[str] = field(default_factory=Counter)
    ms: float = 0.0  # The total time of the nodes that have ended.


Change = Literal["ended", "added", "missing", "time", "calls"]
_ORDER: tuple[Change, ...] = ("ended", "added", "missing", "time", "calls")


def step_differences(
    own: Mapping[Kind, Calls], other: Mapping[Kind, Calls], longer_run_ms: float
) -> list[tuple[Kind, Change]]:
    """The differences, most telling first, without those that only follow from another."""
    least_ms = max(longer_run_ms * _LEAST_SHARE, _LEAST_MS)
    kinds = {**other, **own}
    changes = {kind: _change(own.get(kind), other.get(kind), least_ms) for kind in kinds}
    gained = {
        kind: (own[kind].ms if kind in own else 0) - (other[kind].ms if kind in other else 0)
        for kind in kinds
    }
    gained_inside: dict[Kind | None, float] = {}
    for kind, calls in kinds.items():
        if changes[kind] and calls.above != kind:
            gained_inside[calls.above] = gained_inside.get(calls.above, 0) + gained[kind]

    def is_implied(kind: Kind, change: Change) -> bool:
        if change == "time":
            return gained_inside.get(kind, 0) / gained[kind] >= _MOSTLY
        above = kinds[kind].above
        return (
            change != "ended"
            and above is not None
            and above != kind
            and changes.get(above) == change
        )

    found = [(k, change) for k, change in changes.items() if change and not is_implied(k, change)]
    return sorted(found, key=lambda item: (_ORDER.index(item[1]), -abs(gained[item[0]])))


def _change(own: Calls | None, other: Calls | None, least_ms: float) -> Change | None:
    if own is None or other is None:
        return "missing" if own is None else "added"
    if own.states.keys() != other.states.keys() or own.states["failed"] != other.states["failed"]:
        return "ended"
    shorter, longer = sorted((own.ms, other.ms))
    if longer - shorter >= least_ms and longer >= shorter * _LEAST_RATIO:
        return "time"
    return "calls" if own.states != other.states else None
