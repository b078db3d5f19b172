"""Names that outlive the runs which gave them, and which an erasure by words takes too."""

import re
from collections.abc import Collection
from typing import Literal

import msgspec

from domain.text import folded

ERASED = "<erased>"

# A trigger and a run are named by their ids. A reason is that of a mark or of an action.
NameKind = Literal["workflow", "step", "release", "trigger", "run", "reason"]


class Name(msgspec.Struct, frozen=True, order=True):
    kind: NameKind
    workflow: str  # Empty unless it belongs to one, as a step's or a release's name does.
    name: str


def has_words(text: str, words: Collection[str]) -> bool:
    """As in a search, the text must hold them all. No words match nothing."""
    searched = folded(text)
    return bool(words) and all(word in searched for word in words)


def without_words(reason: str, words: Collection[str]) -> str:
    """An erasure's reason is kept, so it must not repeat what is being erased."""
    if not has_words(reason, words):
        return reason
    parts = [part for word in words for part in word.split()]
    return re.sub(
        r"\S+", lambda said: ERASED if any(p in folded(said[0]) for p in parts) else said[0], reason
    )
