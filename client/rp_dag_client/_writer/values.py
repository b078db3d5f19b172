"""Any Python value as JSON. It is encoded when logged, so later changes do not show."""

import dataclasses
import json
import marshal
import math
from collections.abc import Iterable
from copy import copy
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Raw

from rp_dag_client._shared.text import type_name

# A node's input, result and error together stay well under the service's 16 MiB.
MAX_VALUE_BYTES = 4 * 1024 * 1024
MAX_ARRAY_ITEMS = 10_000
ABSENT = Raw()

_OPENING_BRACE = ord("{")
_LEFT_TO_MSGSPEC = (bytes, bytearray, memoryview, date, time, timedelta, Decimal, UUID, Raw)

encode = msgspec.json.Encoder().encode


def freeze(value: Any) -> Raw:
    """The value as JSON now, or a note on why not. Never raises."""
    if value is None:
        return ABSENT
    kind = type(value)
    try:
        if kind is int:
            return Raw(encode(value))
        if (kind is str or kind is bytes) and len(value) > MAX_VALUE_BYTES:
            return _TOO_LARGE
        text = encode(value)
        # msgspec writes every field of a dataclass, and has no hook to stop it. So where there
        # is a JSON object that may be one, ask marshal, which raises on all but built-in types.
        if _OPENING_BRACE in (text[1:] if kind is dict else text):
            marshal.dumps(value)
    except Exception:
        try:
            text = _encode_any(value)
        except Exception as error:
            return left_out(f"it cannot be written as JSON ({type(error).__name__})")
    return Raw(text) if len(text) <= MAX_VALUE_BYTES else _TOO_LARGE


def left_out(why: str) -> Raw:
    return Raw(encode(f"<not logged: {why}>"))


_TOO_LARGE = left_out(f"it is larger than {MAX_VALUE_BYTES // 2**20} MiB")


def _encode_any(value: object) -> bytes:
    plain = _plain(value)
    try:
        return encode(plain)
    except UnicodeEncodeError:  # Half a surrogate pair, which only the standard encoder takes.
        return json.dumps(plain, default=msgspec.to_builtins).encode()


def _plain(value: Any) -> Any:
    """The value in types that msgspec writes as they should be logged."""
    kind = type(value)
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if isinstance(value, dict):
        return _object(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int):
        return int(value)
    if kind in _LEFT_TO_MSGSPEC:
        return value
    if isinstance(value, PurePath):
        return str(value)
    return _plain_instance(value)


def _plain_instance(value: Any) -> Any:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return _attributes(value, (field.name for field in dataclasses.fields(kind) if field.repr))
    if fields := getattr(kind, "__attrs_attrs__", None):
        return _attributes(value, (f.name for f in fields if f.repr and f.name[0] != "_"))
    if isinstance(value, msgspec.Struct):
        struct = copy(value)
        for name in struct.__struct_fields__:
            if (item := getattr(struct, name)) is not msgspec.UNSET:
                msgspec.structs.force_setattr(struct, name, _plain(item))
        return struct
    # By name, so that neither library is imported.
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    if bases & {("numpy", "ndarray"), ("numpy", "generic")}:
        return _array(value)
    if ("pydantic", "RootModel") in bases:
        return _plain(value.root)
    if ("pydantic", "BaseModel") in bases and hasattr(kind, "model_fields"):
        shown = (name for name, f in kind.model_fields.items() if f.repr and not f.exclude)
        return _attributes(value, shown) | _object((value.model_extra or {}).items())
    if ("pydantic", "AnyUrl") in bases:
        return str(value)
    try:
        return msgspec.to_builtins(value)  # Such as a subclass of UUID.
    except TypeError:
        return type_name(value)


def _array(array: Any) -> Any:
    if array.size > MAX_ARRAY_ITEMS:
        return f"<{type(array).__name__} of {array.dtype}, shape {array.shape}>"
    # tolist() would give times as bare integers, and leave long floats as they are.
    as_type = {"M": str, "m": str, "f": float, "c": str}.get(array.dtype.kind)
    return _plain((array.astype(as_type) if as_type else array).tolist())


def _attributes(value: object, names: Iterable[str]) -> dict[str, Any]:
    members = ((name, getattr(value, name, msgspec.UNSET)) for name in names)
    return {name: _plain(item) for name, item in members if item is not msgspec.UNSET}


def _object(members: Iterable[tuple[object, object]]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, item in members:
        name = key if type(key) is str else _key_text(key)
        while name in plain:  # Two keys with the same text, such as two objects of one class.
            name = f"{name} #{len(plain) + 1}"
        plain[name] = _plain(item)
    return plain


def _key_text(key: object) -> str:
    text = _encode_any(key).decode()
    return str(json.loads(text)) if text.startswith('"') else text
