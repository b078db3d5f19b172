"""Patterns of topics, by the rules of NATS. A trigger listens on one, and a filter takes one."""

import re

from domain.errors import InvalidError, quoted

MAX_TOPIC_BYTES = 255

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


def check_pattern(pattern: str) -> str:
    if fault := _fault(pattern):
        raise InvalidError(f"topic {quoted(pattern)} {fault}", "topic")
    return pattern


def numbered_segments(topic: str) -> str:
    """`a.b` becomes `.0 a.1 b.`, in which SQL can match a pattern by looking for plain text."""
    return "".join(f".{n} {segment}" for n, segment in enumerate(topic.split("."))) + "."


def texts_to_match(pattern: str) -> dict[str, bool]:
    """The texts that a matching topic's `numbered_segments` hold (True) or lack (False)."""
    segments = pattern.split(".")
    texts = {f".{n} {own}.": True for n, own in enumerate(segments) if own not in ("*", ">")}
    texts[f".{len(segments) - 1} "] = True
    return texts if segments[-1] == ">" else texts | {f".{len(segments)} ": False}


def _fault(pattern: str) -> str | None:
    if _UNPRINTABLE.search(pattern):
        return "holds whitespace or a control character"
    if len(pattern.encode()) > MAX_TOPIC_BYTES:
        return f"is longer than {MAX_TOPIC_BYTES} bytes"
    segments = pattern.split(".")
    if "" in segments:
        return "has an empty segment"
    if any(len(segment) > 1 and ("*" in segment or ">" in segment) for segment in segments):
        return "has a wildcard inside a segment; * and > stand alone between dots"
    if ">" in segments[:-1]:
        return "has > before its last segment"
    return None
