"""Names of triggers and owners, as people type and paste them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from domain.errors import InvalidError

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
