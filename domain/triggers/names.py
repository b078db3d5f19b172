"""Names of triggers and owners, as people type and paste them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Set
from typing import Generic, TypeVar

from domain.errors import InvalidError, quoted

T = TypeVar("T")

MAX_OWNER_LENGTH = 100

# Soft hyphen, zero-width space, direction marks, word joiner and byte-order mark.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def plain_name(name: str) -> str:
    """One spelling for names that look alike: composed accents, and single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def check_owner(text: str) -> str:
    owner = plain_name(text)
    if not 0 < len(owner) <= MAX_OWNER_LENGTH or re.search("[\x00-\x1f\x7f-\x9f]", owner):
        raise InvalidError(
            f"owner must be 1 to {MAX_OWNER_LENGTH} characters, with no control characters", "owner"
        )
    return owner


def refuse_lookalike_owners(before: Set[str | None], after: Set[str | None]) -> None:
    """A new owner may not differ from another by case alone, which would split a team in two."""
    spellings: dict[str, str] = {}
    for owner in sorted(filter(None, after), key=lambda owner: (owner not in before, owner)):
        other = spellings.setdefault(owner.casefold(), owner)
        if other != owner and owner not in before:
            raise InvalidError(
                f"The owner {quoted(owner)} differs only in case from {quoted(other)}, which "
                "other triggers have; use that spelling",
                "owner",
            )


class NameIndex(Generic[T]):
    """Finds things by a name that looks like theirs. An exact spelling wins over a look-alike."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._exact = defaultdict[str, list[T]](list)
        self._alike = defaultdict[str, list[T]](list)
        for name, item in named:
            self._exact[name].append(item)
            self._alike[plain_name(name)].append(item)

    def find(self, name: str) -> list[T]:
        return self._exact.get(name) or self._alike.get(plain_name(name), [])
