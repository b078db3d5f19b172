"""Masking the text that rp-dag derives from entries, which another runtime may not have masked.

The rule is the client's. These functions give it only the part of an entry that will be shown,
with enough around it to tell a secret, so that a large entry costs no more than a small one.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from msgspec import Raw

from domain import jsontext
from rp_dag_client.secrets import mask_data, mask_text

# So much text on each side of what is shown holds a secret's name, or the rest of a private key.
CONTEXT_LENGTH = 4000

_NEIGHBOURS = 32  # How many members of an object or a list may say that another is a secret.
_LONGEST_NEIGHBOUR = 200
_DEEPEST = 32


@lru_cache(maxsize=4096)
def masked_name(name: str) -> str:
    """For the names of workflows and steps, which are short and come again and again."""
    return mask_text(name)


def masked_start(value: Any, leaves: int, characters: int) -> Any:
    """A masked copy of parsed JSON, up to so many leaves and about so many characters."""

    def start_of(part: Any, depth: int) -> Any:
        nonlocal leaves, characters
        if isinstance(part, str):
            part = part[:CONTEXT_LENGTH]
            characters -= len(part)
        if not isinstance(part, dict | list) or not part or depth == _DEEPEST:
            leaves -= 1
            return None if isinstance(part, dict | list) else part
        members = {}
        for key, member in part.items() if isinstance(part, dict) else enumerate(part):
            if leaves <= 0 or characters <= 0:
                # In {"value": "…", "name": "password"}, what tells a secret comes after it.
                if isinstance(part, list) or len(part) > _NEIGHBOURS:
                    break
                if not isinstance(member, str) or len(member) > _LONGEST_NEIGHBOUR:
                    continue
            if isinstance(key, str):
                key = key[:CONTEXT_LENGTH]
                characters -= len(key)
            members[key] = start_of(member, depth + 1)
        return members if isinstance(part, dict) else list(members.values())

    return mask_data(start_of(value, 0))


def masked_member(value: Any, places: Sequence[jsontext.Place]) -> Any:
    """Mask a value as it stands in larger JSON, where its name or a neighbour may give it away.

    `places` lead from the outermost object or list to the value.
    """
    positions = []
    for members, key in reversed(places):
        before = [key - 1] if isinstance(key, int) and key else []
        keys = list(dict.fromkeys([*islice(members, _NEIGHBOURS), *before, key]))
        near = [value if each == key else _neighbour(members[each]) for each in keys]
        value = near if isinstance(key, int) else dict(zip(keys, near, strict=True))
        positions.append(keys.index(key))
    value = mask_data(value)
    for position in reversed(positions):
        value = list(value.values() if isinstance(value, dict) else value)[position]
    return value


def _neighbour(member: Raw) -> str | None:
    is_short_text = len(member) <= _LONGEST_NEIGHBOUR and bytes(member).startswith(b'"')
    return jsontext.readable(member) if is_short_text else None
