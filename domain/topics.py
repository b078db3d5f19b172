"""Bus topics and the patterns that triggers listen on. The rules are those of NATS."""

import re

from domain.errors import InvalidError, quoted

CHANGES_TOPIC = "dag.triggers.changed"
MAX_TOPIC_BYTES = 255

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


def check_pattern(pattern: str) -> str:
    if fault := _fault(pattern):
        raise InvalidError(f"topic {quoted(pattern)} {fault}", "topic")
    return pattern


def matches(pattern: str, topic: str) -> bool:
    wanted, given = pattern.split("."), topic.split(".")
    if wanted[-1] == ">" and len(given) >= len(wanted):
        wanted, given = wanted[:-1], given[: len(wanted) - 1]
    return len(wanted) == len(given) and all(
        segment in ("*", other) for segment, other in zip(wanted, given, strict=True)
    )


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
