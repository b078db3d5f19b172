"""Opaque cursors: the place where a page ended, for the caller to hand back."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TypeVar

import msgspec

from domain.errors import InvalidError

T = TypeVar("T")


def write_cursor(place: object) -> str:
    return urlsafe_b64encode(msgspec.json.encode(place)).rstrip(b"=").decode()


def read_cursor(cursor: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(urlsafe_b64decode(cursor + "=="), type=kind)
    except ValueError:
        raise InvalidError("cursor is not a nextCursor of this list", "cursor") from None
