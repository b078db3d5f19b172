"""Reading JSON that other programs wrote, without rewriting it."""

import json
import re
from array import array
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from domain.errors import InvalidError

T = TypeVar("T")

MAX_NESTING = 256
NULL = msgspec.Raw(b"null")
TRUE = msgspec.Raw(b"true")

Fields = dict[str, msgspec.Raw]

_ABSENT = msgspec.Raw()
_DEEPEST_COMPARED = 32  # Below this, values are compared as text.
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_SURROGATE_ESCAPES = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)
_NOT_AN_ESCAPE = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_LENIENT = json.JSONDecoder(strict=False)
_FIELDS = msgspec.json.Decoder(Fields)
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_TEXT = msgspec.json.Decoder(str)
_SPELT_NUMBERS = msgspec.json.Decoder(float_hook=str)


def parse(text: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode untrusted bytes, or raise an InvalidError that says why not."""
    if len(text) > 2 * MAX_NESTING and _nests_too_deeply(text):
        raise InvalidError(f"JSON is nested more than {MAX_NESTING} levels deep")
    try:
        if not text.isascii():
            text.decode()  # msgspec does not check the fields that it skips.
        return decode(text, decoder)
    except UnicodeDecodeError as error:
        raise InvalidError(f"JSON is not valid UTF-8 (byte {error.start})") from None
    except msgspec.DecodeError as error:
        raise InvalidError(str(error)) from None


def decode(text: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode, reading half a surrogate pair as U+FFFD.

    JavaScript writes one after cutting a string. It is legal JSON, but msgspec refuses it.
    """
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder.decode(_SURROGATE_ESCAPES.sub(lambda match: match[1] or rb"\ufffd", text))


def fields_of(text: bytes | msgspec.Raw, what: str) -> Fields:
    """An object's members, each still as it was written."""
    try:
        return parse(bytes(text), _FIELDS)
    except InvalidError as error:
        raise InvalidError(f"{what} must be a JSON object: {error}") from None


def has_lone_surrogate(text: bytes) -> bool:
    return any(not match[1] for match in _SURROGATE_ESCAPES.finditer(text))


def value_of(text: msgspec.Raw, kind: type[T], field: str) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InvalidError(f"{field}: {error}", field) from None


def readable(text: msgspec.Raw) -> str:
    """A string's own text; any other value as JSON."""
    data = bytes(text)
    return decode(data, _TEXT) if data.startswith(b'"') else data.decode()


def exact_value(text: msgspec.Raw) -> Any:
    """The value, with each fraction as the text that spelt it, so that no number is rounded."""
    try:
        return decode(bytes(text), _SPELT_NUMBERS)
    except msgspec.ValidationError:  # It holds an integer of thousands of digits.
        return bytes(text).decode()


def texts_in(value: object) -> Iterator[str]:
    """The strings, numbers and booleans in a value, in order, without the members' names."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value).lower() if isinstance(value, bool) else str(value)


def unescaped(text: str) -> str:
    """Any text, with one level of JSON's escapes undone. Other backslashes stay."""
    if "\\" not in text:
        return text
    body = text.replace("\\\\", "\\u005c").replace('\\"', '"')
    body = _NOT_AN_ESCAPE.sub(r"\\u005c", body).replace('"', '\\"')
    # The last step replaces halves of surrogate pairs.
    return str(_LENIENT.decode(f'"{body}"')).encode(errors="replace").decode()


def compact(text: bytes | msgspec.Raw) -> msgspec.Raw:
    """The same JSON on one line; numbers, escapes and key order stay as written."""
    return msgspec.Raw(msgspec.json.format(bytes(text), indent=-1))


def for_people(text: msgspec.Raw) -> str:
    """The same JSON on one line, with no needless escapes. Numbers stay as written."""
    plain = _STRING.sub(lambda match: msgspec.json.encode(decode(match[0], _TEXT)), bytes(text))
    return msgspec.json.format(plain, indent=0).decode()


def differing(
    path: str, left: msgspec.Raw, right: msgspec.Raw, into_resized_lists: bool, depth: int = 0
) -> Iterator[tuple[str, msgspec.Raw, msgspec.Raw]]:
    """The innermost members that differ, each with its path. An absent member is empty.

    Numbers compare as written. Lists of unequal length differ whole, unless `into_resized_lists`.
    """
    if left == right:
        return
    shape = bytes(memoryview(left)[:1]) + bytes(memoryview(right)[:1])
    if shape in (b"{{", b"[[") and depth < _DEEPEST_COMPARED:
        ours, theirs = _parts(left), _parts(right)
        if shape == b"{{" or into_resized_lists or len(ours) == len(theirs):
            for name in ours | theirs:
                pair = ours.get(name, _ABSENT), theirs.get(name, _ABSENT)
                yield from differing(path + name, *pair, into_resized_lists, depth + 1)
            return
    if shape != b'""' or readable(left) != readable(right):
        yield path, left, right


def _parts(value: msgspec.Raw) -> Fields:
    if (text := bytes(value)).startswith(b"["):
        return {f"[{n}]": item for n, item in enumerate(decode(text, _ITEMS))}
    return {
        f".{name}" if name.isidentifier() else f"[{msgspec.json.encode(name).decode()}]": member
        for name, member in decode(text, _FIELDS).items()
    }


def same_value(left: msgspec.Raw, right: msgspec.Raw) -> bool:
    """Whether two texts say the same thing, whatever their key order and number spelling."""
    return left == right or (bool(left and right) and _meaning(left) == _meaning(right))


def _meaning(text: msgspec.Raw) -> Any:
    return json.loads(bytes(text), parse_int=_number, parse_float=_number)


def _number(spelling: str) -> tuple[Decimal | str]:
    # A number is wrapped in a tuple, because Python holds 1 equal to True.
    try:
        return (Decimal(spelling),)
    except ArithmeticError:
        return (spelling,)


def _nests_too_deeply(text: bytes) -> bool:
    if text.count(b"[") + text.count(b"{") <= MAX_NESTING:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_DEPTH_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    steps = array("b", re.sub(rb'"[^"]*"?', b"", structure))
    return max(accumulate(steps), default=0) > MAX_NESTING
