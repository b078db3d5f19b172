"""Matching a bus topic against a trigger's pattern, by the rules of NATS."""

CHANGES_TOPIC = "dag.triggers.changed"


def fires(pattern: str, topic: str) -> bool:
    """NATS keeps topics that start with `$` or `_INBOX.` for itself, so patterns must name them."""
    is_hidden = _starts_wild(pattern) and topic.startswith(("$", "_INBOX."))
    return not is_hidden and matches(pattern, topic)


def is_stream_copy(reply: str) -> bool:
    """JetStream sends a consumer its copy on any topic, but labelled with the original's."""
    return reply.startswith("$JS.")


def takes_stream_copy(pattern: str, topic: str) -> bool:
    """Only a pattern that names the consumer's topic does, and only if it missed the original."""
    return not (_starts_wild(pattern) or matches(pattern, topic))


def matches(pattern: str, topic: str) -> bool:
    """`*` matches one segment, and a final `>` one or more."""
    segments = iter(topic.split("."))
    for wanted in pattern.split("."):
        given = next(segments, None)
        if given is None or wanted not in ("*", ">", given):
            return False
        if wanted == ">":
            return True
    return next(segments, None) is None


def _starts_wild(pattern: str) -> bool:
    return pattern[0] in "*>"


def covers(pattern: str, other: str) -> bool:
    """Whether `pattern` matches every topic that `other` does."""
    segments = iter(other.split("."))
    for wanted in pattern.split("."):
        given = next(segments, None)
        if wanted == ">":
            return given is not None
        if given in (None, ">") or wanted not in ("*", given):
            return False
    return next(segments, None) is None


def overlap(pattern: str, other: str) -> bool:
    """Whether some topic matches both."""
    ours, theirs = pattern.split("."), other.split(".")
    for pair in zip(ours, theirs, strict=False):
        if ">" in pair:
            return True
        if "*" not in pair and pair[0] != pair[1]:
            return False
    return len(ours) == len(theirs)
