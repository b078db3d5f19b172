"""The copy of its event that a run keeps. docs/runtimes.md describes its form."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from rp_dag_client._shared.events import Event
from rp_dag_client._shared.text import as_text
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.values import ABSENT, MAX_VALUE_BYTES, encode, freeze

_NULL = Raw(b"null")


class LoggedEvent(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    headers: Raw
    data: Raw
    format: str
    size: int
    exact: bool  # A digest would tell this too, but would let a reader guess a masked secret.
    text: Raw = ABSENT
    stored_at: int | None = None

    def inexact(self) -> "LoggedEvent":
        """Without `text`, which would show what was masked in `data`."""
        return replace(self, exact=False, text=ABSENT)

    def changed(self, change: Callable[[Raw], Raw]) -> "LoggedEvent":
        """With its headers and body changed. It stays exact only if they mean what they did."""
        headers, data = change(self.headers) or _NULL, change(self.data) or _NULL
        if _same(headers, self.headers) and _same(data, self.data):
            return self
        return replace(self.inexact(), headers=headers, data=data)

    def message_id(self) -> str | None:
        """Read from the logged headers, so that it is masked whenever they mask it."""
        with suppress(ValueError, AttributeError):  # A note may stand for the headers.
            for name, value in json.loads(bytes(self.headers)).items():
                if name.lower() == "nats-msg-id" and value:
                    return as_text(value)
        return None


def logged_event(event: Event, masker: Masker | None) -> LoggedEvent | None:
    """None if it is not an event, since logging never raises into a workflow."""
    try:
        given = {as_text(name): as_text(value) for name, value in (event.headers or {}).items()}
        format, value, text, is_whole = _read(event.data)
    except Exception:
        return None
    headers, data = freeze(given, masker), freeze(value, masker) or _NULL
    stored_at = getattr(event, "stored_at", None)
    logged = LoggedEvent(headers, data, format, len(event.data), True, text, stored_at)
    fits = len(data) + len(text) <= MAX_VALUE_BYTES
    is_exact = is_whole and fits and _holds(headers, given) and _holds(data, value)
    return logged if is_exact else logged.inexact()


def _read(body: bytes) -> tuple[str, Any, Raw, bool]:
    """A body's format, its value, its text if it is JSON, and whether those can stand for it."""
    repeats_a_name = False

    def as_dict(members: list[tuple[str, Any]]) -> dict[str, Any]:
        # The text would then hold a value that masking never saw.
        nonlocal repeats_a_name
        value = dict(members)
        repeats_a_name |= len(value) < len(members)
        return value

    try:
        text = body.decode()
    except UnicodeDecodeError:
        text = None
    with suppress(ValueError, RecursionError):
        value = json.loads(body, object_pairs_hook=as_dict)  # It reads UTF-16 too.
        return "json", value, Raw(encode(text)), text is not None and not repeats_a_name
    if text is None:
        return "binary", body.decode("latin-1"), ABSENT, True
    return "text", text, ABSENT, True


def _holds(frozen: Raw, value: Any) -> bool:
    try:
        return _same(frozen, Raw(encode(value)))
    except (ValueError, OverflowError, RecursionError):
        return False


def _same(one: Raw, other: Raw) -> bool:
    try:
        return one == other or _normal(one) == _normal(other)
    except (ValueError, RecursionError):
        return False


def _normal(value: Raw) -> str:
    """As text, since Python's values take 1 for true."""
    return json.dumps(json.loads(bytes(value)), sort_keys=True)
