"""Any value as plain data, in bounded time and memory. What does not fit is cut, and says so."""

import json
from collections import deque
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import msgspec

from rp_dag_client._shared.secrets import is_secret_name
from rp_dag_client._shared.text import CUT
from rp_dag_client._writer import objects

MAX_DEPTH = 100

_SCALARS = frozenset({type(None), bool, int, float, date, datetime, time, timedelta, Decimal, UUID})
_COLLECTIONS: tuple[Any, ...] = (list, tuple, set, frozenset, deque)
_LONGEST_KEY = 1000
_LONGEST_WITHHELD = 8192
_LONGEST_INT_BITS = 14_000  # Python writes no more than 4,300 digits.
_PAIR = 3  # Items in a name, its value, and perhaps a type.
_FEW = 20  # Up to this many items, a list is a record whose every field matters.


class Budget(msgspec.Struct, frozen=True):
    items: int
    characters: int


# What a container keeps back for each field that is still to come.
_RESERVE = Budget(30, 1000)


class TooLargeError(Exception):
    pass


def is_plain(value: Any, budget: Budget) -> bool:
    """Whether it can be encoded as it stands. Raises TooLargeError if it is past the budget."""
    if type(value) is dict and len(value) <= _FEW:  # The usual case: a few short fields.
        for name, item in value.items():
            if type(name) is not str or len(name) > _LONGEST_KEY:
                break
            if len(item) > _LONGEST_KEY if type(item) is str else type(item) not in _SCALARS:
                break
        else:
            return True
    items, characters, depth = budget.items, budget.characters, MAX_DEPTH
    # The walk starts from a small dict's fields, which saves a round.
    is_record = type(value) is dict and len(value) <= _FEW
    level = [*value, *value.values()] if is_record else [value]
    while depth := depth - 1:
        inner: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                characters -= len(item)
            elif kind in _SCALARS:
                continue
            elif kind is dict or kind is list or kind is tuple:
                if (items := items - len(item)) < 0:
                    raise TooLargeError
                inner += item
                if kind is dict:
                    inner += item.values()
            else:
                return False
        if characters < 0:
            raise TooLargeError
        if not inner:
            return True
        level = inner
    return False


class Description:
    """One walk over a value. Unless it `may_cut`, it raises TooLargeError past its budget."""

    def __init__(self, budget: Budget, *, may_cut: bool) -> None:
        self.has_bytes = False
        self.withheld: list[dict[str, Any]] = []  # Secrets in objects' unshown fields.
        self._items, self._characters = budget.items, budget.characters
        self._may_cut = may_cut
        self._path: set[int] = set()

    def of(self, value: Any) -> Any:
        kind = type(value)
        self._items -= 1
        if kind is str:
            return self._text(value)
        if kind in _SCALARS:
            is_huge = kind is int and value.bit_length() > _LONGEST_INT_BITS
            return "<not logged: the number is too long>" if is_huge else value
        if id(value) in self._path:
            return "<not logged: it contains itself>"
        if len(self._path) >= MAX_DEPTH:
            return "<not logged: it is nested too deeply>"
        self._path.add(id(value))
        try:
            return self._compound(value, kind)
        finally:
            self._path.discard(id(value))

    def _compound(self, value: Any, kind: type) -> Any:
        # These use the built-in type's own methods, which a subclass cannot make lazy.
        if issubclass(kind, dict):
            return self._mapping(dict.items(value), dict.__len__(value))
        if issubclass(kind, bytes | bytearray | memoryview):
            return self._bytes(memoryview(value))
        if kind is msgspec.Raw:
            fits = len(value) <= self._characters // 16
            return self.of(json.loads(bytes(value)) if fits else self._cut("<Raw>"))
        if issubclass(kind, _COLLECTIONS) and not objects.is_named_tuple(kind):
            base: Any = next(base for base in _COLLECTIONS if issubclass(kind, base))
            return self._sequence(base.__iter__(value), base.__len__(value))
        try:
            shown, withheld = objects.read(value)
        except Exception as error:
            return f"<not logged: reading a {kind.__name__} raised {type(error).__name__}>"
        self._items -= 3 + len(withheld) // 4  # This is about what reading the object cost.
        for name, item in withheld.items():
            if (
                type(item) in (str, bytes)
                and len(item) <= _LONGEST_WITHHELD
                and is_secret_name(name)
            ):
                self.withheld.append({name: item})
        return self.of(shown)

    def _cut(self, shown: Any) -> Any:
        if not self._may_cut:
            raise TooLargeError
        return shown

    def _text(self, text: str) -> str:
        if len(text) > (room := max(self._characters, 64)):
            text = self._cut(text[:room] + CUT)
        self._characters -= len(text)
        return text

    def _bytes(self, view: memoryview) -> Any:
        self.has_bytes = True
        room = max(self._characters, 64) * 3 // 4
        if view.nbytes > room:  # The start of its base64 would tell a reader nothing.
            return self._cut(f"<cut: {view.nbytes:,} bytes>")
        self._characters -= view.nbytes * 4 // 3
        return view.tobytes()

    def _sequence(self, items: Iterable[Any], length: int) -> list[Any]:
        if length > self._items:
            self._cut(None)
        result: list[Any] = []
        # A copy, since another thread may change the original meanwhile.
        for item in list(islice(items, max(self._items, 0) + _PAIR)):
            if self._is_spent(length):
                break
            result.append(self._field(item, length - len(result) - 1 if length <= _FEW else 0))
        if left := length - len(result):
            result.append(self._cut(f"<cut: {left:,} more items>"))
        return result

    def _mapping(self, members: Iterable[tuple[Any, Any]], length: int) -> dict[str, Any]:
        if length > self._items:
            self._cut(None)
        result: dict[str, Any] = {}
        for key, item in list(islice(members, max(self._items, 0) + _PAIR)):
            if self._is_spent(length):
                break
            name = self._key(key)
            while name in result:  # Two keys with the same text, such as two objects of one class.
                name = f"{name} #{len(result) + 1}"
            result[name] = self._field(item, length - len(result) - 1)
        if left := length - len(result):
            result["<cut>"] = self._cut(f"{left:,} more fields")
        return result

    def _is_spent(self, length: int) -> bool:
        # A name and its value may overdraw: cut apart, the value would not be known for a secret.
        floor = _RESERVE if length <= _PAIR else Budget(0, 0)
        return self._items <= -floor.items or self._characters <= -floor.characters

    def _field(self, value: Any, later: int) -> Any:
        """Leaves room for the `later` fields, so that one large field crowds out no small one."""
        if not (later and self._may_cut):
            return self.of(value)
        items = max(min(self._items * later // (later + 1), later * _RESERVE.items), 0)
        characters = max(
            min(self._characters * later // (later + 1), later * _RESERVE.characters), 0
        )
        self._items, self._characters = self._items - items, self._characters - characters
        described = self.of(value)
        self._items, self._characters = self._items + items, self._characters + characters
        return described

    def _key(self, key: Any) -> str:
        if type(key) is not str:
            key = self.of(key)
            key = key.decode(errors="replace") if type(key) is bytes else msgspec.to_builtins(key)
            key = key if type(key) is str else json.dumps(key, separators=(",", ":"))
        if len(key) > _LONGEST_KEY and self._may_cut:  # Its end says whether it names a secret.
            key = key[:_LONGEST_KEY] + CUT + key[-20:]
        self._characters -= len(key)
        return str(key)
