"""What a logged error says, whether it is text or an object, and whether one wraps another."""

import re
from enum import IntEnum
from typing import NamedTuple

import msgspec

from domain import jsontext

MAX_ERROR_LENGTH = 64_000

_MESSAGE_MEMBERS = ("message", "error", "msg", "detail", "reason")
_TYPE_MEMBERS = ("name", "type", "code")
_TYPE_PREFIX = re.compile(r"(?:[\w$]+\.)*[A-Z][\w$]*: ")
_STACK_FRAMES = re.compile(r"\n[ \t]+at .*", re.DOTALL)
# A group of errors that does not list its members reads the same whatever went wrong.
_BARE_GROUP = re.compile(r".*(\(\d+ sub-exceptions?\)|All promises were rejected)")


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

    @property
    def is_bare_group(self) -> bool:
        return _BARE_GROUP.fullmatch(self.whole) is not None


def read_error(error: msgspec.Raw) -> ErrorText | None:
    """None for an error that is absent or says nothing."""
    value = jsontext.exact_value(error)
    whole = "\n".join(jsontext.texts_in(value)).strip()[:MAX_ERROR_LENGTH]
    if not whole:
        return None
    kind = ""
    while isinstance(value, dict):
        kinds = (value.get(name) for name in _TYPE_MEMBERS)
        kind = next((found for found in kinds if isinstance(found, str)), kind)
        value = next(filter(None, map(value.get, _MESSAGE_MEMBERS)), None)
    message = value.strip()[:MAX_ERROR_LENGTH] if isinstance(value, str) else whole
    message = _STACK_FRAMES.sub("", message)
    if prefix := _TYPE_PREFIX.match(message):
        kind, message = prefix[0][:-2], message[prefix.end() :]
    return ErrorText(whole, kind, message)


def match(outer: ErrorText, inner: ErrorText, outer_stack: str = "") -> ErrorMatch:
    if outer.whole == inner.whole:
        return ErrorMatch.SAME
    # The same error may be an object on a node and text on its run.
    if outer.message == inner.message and outer.kind in (inner.kind, "") and inner.message:
        return ErrorMatch.SAME if inner.kind == outer.kind else ErrorMatch.WRAPS
    if _quotes(outer.whole, inner.whole):
        return ErrorMatch.WRAPS
    if _quotes(outer.whole, inner.message):
        return ErrorMatch.WRAPS_MESSAGE
    return ErrorMatch.IN_STACK if _quotes(outer_stack, inner.whole) else ErrorMatch.NONE


def _quotes(text: str, part: str) -> bool:
    """Whole words only. A single word, such as timeout, must be set off by punctuation."""
    if not part or part not in text:
        return False
    if " " in part:
        return re.search(rf"(?<!\w){re.escape(part)}(?!\w|[.\-/]\w)", text) is not None
    alone = rf"(?:^|[:(\['\"=]| -) ?{re.escape(part)}(?:$|[)\]'\",;]|[.:](?!\w)| \()"
    return re.search(alone, text, re.MULTILINE) is not None
