"""What a logged error says, whether it is text or an object, and whether one wraps another."""

import re
from enum import IntEnum
from typing import NamedTuple, cast

import msgspec
from msgspec import Raw

from domain import jsontext
from domain.masking import masked_start
from rp_dag_client.secrets import mask_text

MAX_ERROR_LENGTH = 64_000

_MAX_JSON_LENGTH = 8 * MAX_ERROR_LENGTH  # What is read for text. An escape takes six bytes.
_MAX_BYTES_SCANNED = 64_000_000  # Each level of {"error": {"error": ...}} is scanned again.
_MAX_VALUES_MASKED = 1000  # Of an error that has no message. The rest are left out of it.
_MAX_OCCURRENCES = 100  # How many places that hold one error's text are tried in another's.

_EMPTY = (b"", b"null", b"false", b"0", b'""', b"[]", b"{}")
# A member's name, a string whose end may have been cut off, or another value.
_JSON_TOKEN = re.compile(
    r'("(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+)(?:"(\s*+:)?|.*)|(true|false|[-0-9][-+.0-9eE]*+)'
)
_STRINGS = msgspec.json.Decoder(list[str])
_CODE = re.compile(rb'"?(-?[0-9]{1,5})"?')
_TYPE_PREFIX = re.compile(r"(?:[\w$]+\.)*[A-Z][\w$]*: ")
_STACK_FRAMES = re.compile(r"\n[ \t]+at .*", re.DOTALL)
# A group of errors that does not list its members reads the same whatever went wrong.
_BARE_GROUP = re.compile(r".*(\(\d+ sub-exceptions?\)|All promises were rejected)")
# What must come before and after a quoted error. A single word needs punctuation to set it off.
_AROUND_WORDS = re.compile(r"(?<!\w)"), re.compile(r"(?!\w|[.\-/]\w)")
_AROUND_ONE_WORD = (
    re.compile(r"""^|(?<=^ )|(?<=[:(\['"=])|(?<=[:(\['"=] | -)|(?<= - )""", re.MULTILINE),
    re.compile(r"""$|[)\]'",;]|[.:](?!\w)| \(""", re.MULTILINE),
)


class _ErrorObject(msgspec.Struct):
    """The members that say what went wrong. The rest are skipped without being built."""

    message: Raw = Raw()
    error: Raw = Raw()
    msg: Raw = Raw()
    detail: Raw = Raw()
    reason: Raw = Raw()
    name: Raw = Raw()
    type: Raw = Raw()
    code: Raw = Raw()
    status: Raw = Raw()
    status_code: Raw = Raw()
    camel_status_code: Raw = msgspec.field(default=Raw(), name="statusCode")
    exit_code: Raw = Raw()
    camel_exit_code: Raw = msgspec.field(default=Raw(), name="exitCode")
    returncode: Raw = Raw()

    def inner(self) -> Raw:
        members = self.message, self.error, self.msg, self.detail, self.reason
        return next((raw for raw in members if memoryview(raw) not in _EMPTY), Raw())

    def kind(self) -> str | None:
        members = self.name, self.type, self.code
        return next((_text_in(raw) for raw in members if _starts(raw, b'"')), None)

    def status_or_exit_code(self) -> str:
        statuses = self.status, self.status_code, self.camel_status_code
        members = *statuses, self.exit_code, self.camel_exit_code, self.returncode, self.code
        codes = (_CODE.fullmatch(memoryview(raw)) for raw in members)
        return next((bytes(code[1]).decode() for code in codes if code), "")


_ERROR_OBJECT = msgspec.json.Decoder(_ErrorObject)


class ErrorMatch(IntEnum):
    """How closely a run's error repeats a node's."""

    NONE = 0
    IN_STACK = 1
    WRAPS_MESSAGE = 2
    WRAPS = 3
    SAME = 4


class ErrorText(NamedTuple):
    whole: str  # For an object, each of its values on a line.
    kind: str  # "ValueError", or empty.
    message: str
    code: str = ""  # An object's status or exit code.

    @property
    def is_bare_group(self) -> bool:
        return _BARE_GROUP.fullmatch(self.whole) is not None


def read_error(error: Raw) -> ErrorText | None:
    """What the error says, or None if it is absent or empty."""
    value, kind, code, scanned = error, "", "", 0
    while _starts(value, b"{") and (scanned := scanned + len(value)) <= _MAX_BYTES_SCANNED:
        members = jsontext.decode(cast(bytes, value), _ERROR_OBJECT)  # Any buffer will do.
        kind = kind if (stated := members.kind()) is None else stated
        value, code = members.inner(), members.status_or_exit_code() or code
    whole = _text_in(error)
    if _starts(value, b'"'):
        message = whole if value is error else _text_in(value)
    else:
        message = _masked_values(error)
    if not (whole := whole or message):
        return None
    message = _STACK_FRAMES.sub("", message)
    if prefix := _TYPE_PREFIX.match(message):
        kind, message = prefix[0][:-2], message[prefix.end() :]
    return ErrorText(whole, kind, message, code)


def _starts(value: Raw, character: bytes) -> bool:
    return memoryview(value)[:1] == character


def _masked_values(error: Raw) -> str:
    """The message of an error that has none. It is masked here, while its values have names."""
    if len(error) > _MAX_JSON_LENGTH:
        start = str(memoryview(error)[:MAX_ERROR_LENGTH], "utf-8", "ignore")
        return _text_in(Raw(mask_text(start).encode()))
    value = jsontext.exact_value(error) if len(error) else None
    masked = masked_start(value, _MAX_VALUES_MASKED, MAX_ERROR_LENGTH)
    return _text_in(error if masked == value else Raw(msgspec.json.encode(masked)))


def _text_in(value: Raw) -> str:
    """The first strings, numbers and booleans, each on a line, however large or deep the value."""
    start = str(memoryview(value)[:_MAX_JSON_LENGTH], "utf-8", "ignore")
    strings = (
        f'{string}"' if string else f'"{other}"'
        for string, is_name, other in _JSON_TOKEN.findall(start)
        if not is_name
    )
    texts = jsontext.decode(f"[{','.join(strings)}]".encode(), _STRINGS)
    return "\n".join(texts).strip()[:MAX_ERROR_LENGTH]


def match(outer: ErrorText, inner: ErrorText, outer_stack: str = "") -> ErrorMatch:
    if outer.whole == inner.whole:
        return ErrorMatch.SAME
    if _BARE_GROUP.fullmatch(inner.message) and not outer.is_bare_group:
        inner = inner._replace(message=inner.whole)  # Only their members tell two groups apart.
    # The same error may be an object on a node and text on its run.
    if outer.message == inner.message and outer.kind in (inner.kind, "") and inner.message:
        return ErrorMatch.SAME if inner.kind == outer.kind else ErrorMatch.WRAPS
    if _quotes(outer.whole, inner.whole):
        return ErrorMatch.WRAPS
    if inner.message != inner.whole and _quotes(outer.whole, inner.message):
        return ErrorMatch.WRAPS_MESSAGE
    return ErrorMatch.IN_STACK if _quotes(outer_stack, inner.whole) else ErrorMatch.NONE


def _quotes(text: str, part: str) -> bool:
    """Whether the text holds the part as whole words."""
    before, after = _AROUND_WORDS if " " in part else _AROUND_ONE_WORD
    start = -1
    for _ in range(_MAX_OCCURRENCES):
        if not part or (start := text.find(part, start + 1)) < 0:
            break
        if before.match(text, start) and after.match(text, start + len(part)):
            return True
    return False
