"""How facts read to a person: the state that a row or a run is shown in, and a row's marks."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from domain.errors import counted

# Each of these says more than the stored state does. The first that applies is shown.
_STATES = ("unclosed", "silent", "cancelled")
_FAULTS = {
    "unclosed": "never closed",
    "silent": "silent",
    "clockSkew": "ends before it starts",
    "cycle": "cycle",
    "repeated": "child shown above",
    "childMissing": "child not started, or missing",
    "recordLost": "child's record lost",
}
_ASIDES = {
    "handled": "handled",
    "cancelled": "cancelled",
    "earlierAttempt": "earlier attempt",
    "handedOff": "handed off",
}
_MARKED = {*_FAULTS, *_ASIDES, "gap", "lostTail", "holesBelow", "failedBelow"}


class RowMark(msgspec.Struct, frozen=True, omit_defaults=True):
    """An aside explains its row, and is no sign of trouble."""

    code: str
    message: str
    aside: bool = False


def with_shown_state(facts: dict[str, Any]) -> dict[str, Any]:
    state = next(filter(facts.get, _STATES), None)
    return facts | {"shownState": state} if state else facts


def with_marks(facts: dict[str, Any], state: str, child: Mapping[str, Any]) -> dict[str, Any]:
    """Adds to a row's facts. `state` is the stored one, and `child` has its child run's facts."""
    if not child and _MARKED.isdisjoint(facts):
        return facts
    facts = with_shown_state(facts)
    if work := facts.get("handedOff"):
        state = work["derived"].get("shownState", work["status"])
    else:
        state = facts.get("shownState", state)
    marks = list(_marks(facts, state, child))
    return facts | {"marks": marks} if marks else facts


def _marks(facts: Mapping[str, Any], state: str, child: Mapping[str, Any]) -> Iterator[RowMark]:
    if "gap" in facts:
        yield RowMark("gap", f"{counted(facts['gap'], 'node')} missing")
    yield from (RowMark(fact, text) for fact, text in _FAULTS.items() if fact in facts)
    if "lostTail" in facts:
        yield RowMark("lostTail", f"{counted(facts['lostTail'], 'later node')} missing")
    # A child that has rows says this on its last row.
    if "lostTail" in child and facts.get("rowsBelow") == 0:
        yield RowMark("childLostTail", f"child lost its {counted(child['lostTail'], 'node')}")
    if "silent" in child and "silent" not in facts:
        yield RowMark("childSilent", "child silent")
    if "clockSkew" in child:
        yield RowMark("childClockSkew", "child ends before it starts")
    if "holesBelow" in facts and (facts.get("rowsBelow") or facts.get("rowsInside")):
        yield RowMark("holesBelow", "holes below")
    if "failedBelow" in facts and state != "failed":
        yield RowMark("failedBelow", "failure below")
    yield from (RowMark(fact, text, aside=True) for fact, text in _ASIDES.items() if fact in facts)
    if "cancelled" in child and state != "cancelled":
        yield RowMark("childCancelled", "child cancelled", aside=True)
    if "outOfScope" in child:
        yield RowMark("childOutOfScope", "child outside your scope", aside=True)
