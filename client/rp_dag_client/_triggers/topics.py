"""Matching a bus topic against a trigger's pattern, by the rules of NATS."""

CHANGES_TOPIC = "dag.triggers.changed"


def fires(pattern: str, topic: str, reply: str = "") -> bool:
    """Whether a message that the bus delivered for this pattern is an event, and not a copy of one.

    NATS keeps topics that start with `$` or `_INBOX.` for itself, so a pattern must name them.
    """
    starts_wild = pattern[0] in "*>"
    if reply.startswith("$JS."):
        # JetStream sends a consumer its copy on any topic, but labelled with the original's.
        return not (starts_wild or matches(pattern, topic))
    return not (starts_wild and topic.startswith(("$", "_INBOX.")))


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
