"""What differs between two runs: their params, and their steps."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw

from domain import jsontext
from domain.jsontext import Member
from domain.masking import CONTEXT_LENGTH, masked_member
from rp_dag_client.secrets import mask_text

_SHOWN_LENGTH = 200
_MOST_NESTED = 100  # Masking parsed JSON recurses, so it must not be deeper than this.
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
    """Numbers compare as written. Spacing, escapes and the order of members do not count.

    Two secrets that differ are listed, though both sides then read the same.
    """
    for pair in jsontext.differing_members(Member(own), Member(other), into_resized_lists=True):
        texts = [bytes(member.text).decode() for member in pair]
        start = max(_shared_length(*texts) - CONTEXT_LENGTH, 0)
        left, right = (_masked(*each, start) for each in zip(pair, texts, strict=True))
        skipped = 0
        if max(len(left), len(right)) > _SHOWN_LENGTH:
            skipped = max(_shared_length(left, right) - 20, 0)
        shown = (_cut(text, skipped) or None for text in (left, right))
        keys = (key for _, key in pair[0].places)
        steps = (mask_text(key[:CONTEXT_LENGTH]) if isinstance(key, str) else key for key in keys)
        yield ValueDifference(_cut(path + "".join(map(jsontext.path_step, steps))), *shown)


def _shared_length(left: str, right: str) -> int:
    return len(commonprefix([left, right]))  # noqa: RUF071


def _masked(member: Member, text: str, start: int) -> str:
    """The member's JSON, masked. A long one is read as text, and only from `start` for a while."""
    if not text:
        return text
    if start or len(text) > 2 * CONTEXT_LENGTH or text.count("[") + text.count("{") > _MOST_NESTED:
        return str(masked_member(text[start : start + 2 * CONTEXT_LENGTH], member.places))
    value = jsontext.exact_value(member.text)
    masked = masked_member(value, member.places)
    return text if masked == value else msgspec.json.encode(masked).decode()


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
    spans: list[tuple[float, float]] = field(default_factory=list)  # Their starts and ends.


Change = Literal["ended", "added", "missing", "time", "calls"]
_ORDER: tuple[Change, ...] = ("ended", "added", "missing", "time", "calls")


def step_differences(
    own: Mapping[Kind, Calls],
    other: Mapping[Kind, Calls],
    longer_run_ms: float,
    blamed: Kind | None,
) -> list[tuple[Kind, Change]]:
    """The differences, most telling first, without those that only follow from another.

    The `blamed` step is always among them.
    """
    kinds = {**other, **own}
    changes = {kind: _change(own.get(kind), other.get(kind), longer_run_ms) for kind in kinds}
    if blamed in changes and changes[blamed] in (None, "calls"):
        changes[blamed] = "time"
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
            return kind != blamed and gained_inside.get(kind, 0) / gained[kind] >= _MOSTLY
        above = kinds[kind].above
        return (
            change != "ended"
            and above is not None
            and above != kind
            and changes.get(above) == change
        )

    found = [(k, change) for k, change in changes.items() if change and not is_implied(k, change)]
    return sorted(found, key=lambda item: (_ORDER.index(item[1]), -abs(gained[item[0]])))


def _change(own: Calls | None, other: Calls | None, longer_run_ms: float) -> Change | None:
    if own is None or other is None:
        return "missing" if own is None else "added"
    if own.states.keys() != other.states.keys() or own.states["failed"] != other.states["failed"]:
        return "ended"
    if is_time_far_off(own.ms, other.ms, longer_run_ms):
        return "time"
    return "calls" if own.states != other.states else None


def is_time_far_off(own_ms: float, other_ms: float, longer_run_ms: float) -> bool:
    shorter, longer = sorted((own_ms, other_ms))
    least_ms = max(longer_run_ms * _LEAST_SHARE, _LEAST_MS)
    return longer - shorter >= least_ms and longer >= shorter * _LEAST_RATIO
