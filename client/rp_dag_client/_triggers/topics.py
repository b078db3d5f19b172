"""Matching a bus topic against a trigger's pattern, by the rules of NATS."""

CHANGES_TOPIC = "dag.triggers.changed"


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
