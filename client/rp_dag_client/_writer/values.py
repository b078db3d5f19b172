"""Any Python value as masked JSON. It is encoded when logged, so later changes do not show."""

import json
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from rp_dag_client._shared.secrets import may_hold_secret
from rp_dag_client._writer.describing import Budget, Description, TooLargeError, is_plain
from rp_dag_client._writer.masking import Masker

# A node's input, result and error together stay well under the service's 16 MiB.
MAX_VALUE_BYTES = 4 * 1024 * 1024
ABSENT = Raw()

# Each takes some milliseconds to spend. Objects cost more to read than built-in types.
_PLAIN = Budget(50_000, MAX_VALUE_BYTES)
_WITH_OBJECTS = Budget(12_000, MAX_VALUE_BYTES)
_PREVIEW = Budget(1_000, 64_000)

_SMALL_FIELD_BYTES = 100
_SMALL_FIELDS = 10
_FIELDS = msgspec.json.Decoder(dict[str, Raw])

encode = msgspec.json.Encoder().encode


def freeze(value: Any, masker: Masker | None = None) -> Raw:
    """The value as JSON now, cut if it is too large, or a note on why not. Never raises."""
    if value is None:
        return ABSENT
    try:
        if type(value) is int:
            return Raw(encode(value))
        if is_plain(value, _PLAIN) and len(text := encode(value)) <= MAX_VALUE_BYTES:
            return Raw(encode(masker.data(value)) if masker and may_hold_secret(text) else text)
    except TooLargeError:
        return _described(value, masker, may_cut=True)
    except Exception:
        # A description copes with what the encoder refuses, such as a tuple for a key.
        pass
    return _described(value, masker, may_cut=False)


def left_out(why: str) -> Raw:
    return Raw(encode(f"<not logged: {why}>"))


def small_fields(payload: Raw, why: str) -> Raw:
    """An object's first small fields, and a note in place of all else."""
    note = left_out(why)
    if len(payload) <= 2 * _SMALL_FIELD_BYTES:
        return payload
    with suppress(ValueError):  # It is no object.
        fields = _FIELDS.decode(payload)
        kept = {
            name: item if len(item) <= _SMALL_FIELD_BYTES else note
            for name, item in list(fields.items())[:_SMALL_FIELDS]
            if len(name) <= _SMALL_FIELD_BYTES
        }
        return Raw(encode(kept if len(kept) == len(fields) else kept | {"<cut>": note}))
    return note


def _described(value: Any, masker: Masker | None, *, may_cut: bool) -> Raw:
    try:
        description = Description(_PREVIEW if may_cut else _WITH_OBJECTS, may_cut=may_cut)
        text = _walk(value, description, masker)
        if may_cut or len(text) <= MAX_VALUE_BYTES:
            return Raw(text)
    except TooLargeError:
        pass
    except Exception as error:
        return left_out(f"it cannot be written as JSON ({type(error).__name__})")
    return _described(value, masker, may_cut=True)


def _walk(value: Any, description: Description, masker: Masker | None) -> bytes:
    plain = description.of(value)
    text = _encode_plain(plain)
    if not masker:
        return text
    masker.data(description.withheld)
    if description.has_bytes or may_hold_secret(text):
        return _encode_plain(masker.data(plain))
    return text


def _encode_plain(plain: Any) -> bytes:
    try:
        return encode(plain)
    except UnicodeEncodeError:  # Half a surrogate pair, which only the standard encoder takes.
        return json.dumps(plain, default=msgspec.to_builtins).encode()
