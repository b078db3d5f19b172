"""Reading JSON that other programs wrote, without rewriting it."""

import json
import re
from array import array
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import msgspec

from domain.errors import InvalidError

T = TypeVar("T")

MAX_NESTING = 256
NULL = msgspec.Raw(b"null")
TRUE = msgspec.Raw(b"true")

Fields = dict[str, msgspec.Raw]
# The members of an object or a list, and the name or index of one of them.
Place = tuple[dict[str | int, msgspec.Raw], str | int]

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


class Member(NamedTuple):
    text: msgspec.Raw
    places: tuple[Place, ...] = ()  # These lead to it from the outermost value.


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
    path: str, left: msgspec.Raw, right: msgspec.Raw, into_resized_lists: bool
) -> Iterator[tuple[str, msgspec.Raw, msgspec.Raw]]:
    """The innermost members that differ, each with its path. An absent member is empty.

    Numbers compare as written. Lists of unequal length differ whole, unless `into_resized_lists`.
    """
    for ours, theirs in differing_members(Member(left), Member(right), into_resized_lists):
        yield path + "".join(path_step(key) for _, key in ours.places), ours.text, theirs.text


def differing_members(
    left: Member, right: Member, into_resized_lists: bool
) -> Iterator[tuple[Member, Member]]:
    """As `differing`, for a caller that needs to know what stands around each member."""
    if left.text == right.text:
        return
    shape = bytes(memoryview(left.text)[:1]) + bytes(memoryview(right.text)[:1])
    if shape in (b"{{", b"[[") and len(left.places) < _DEEPEST_COMPARED:
        ours, theirs = _parts(left.text), _parts(right.text)
        if shape == b"{{" or into_resized_lists or len(ours) == len(theirs):
            for key in ours | theirs:
                if (own := ours.get(key, _ABSENT)) != (other := theirs.get(key, _ABSENT)):
                    yield from differing_members(
                        Member(own, (*left.places, (ours, key))),
                        Member(other, (*right.places, (theirs, key))),
                        into_resized_lists,
                    )
            return
    if shape != b'""' or readable(left.text) != readable(right.text):
        yield left, right


def path_step(key: str | int) -> str:
    is_name = isinstance(key, str) and key.isidentifier()
    return f".{key}" if is_name else f"[{msgspec.json.encode(key).decode()}]"


def _parts(value: msgspec.Raw) -> dict[str | int, msgspec.Raw]:
    text = bytes(value)
    is_list = text.startswith(b"[")
    return dict(enumerate(decode(text, _ITEMS)) if is_list else decode(text, _FIELDS).items())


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
