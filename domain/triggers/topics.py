"""Bus topics and the patterns that triggers listen on. The rules are those of NATS."""

from domain.errors import InvalidError, quoted
from domain.topic_patterns import check_pattern

CHANGES_TOPIC = "dag.triggers.changed"

# NATS reserves topics with these prefixes. Only a pattern that names the prefix fires on them.
_RESERVED = ("$", "_INBOX.")


def check_topic(topic: str) -> str:
    """A topic as it is published, which names no wildcard."""
    if {"*", ">"} & set(check_pattern(topic).split(".")):
        raise InvalidError(
            f"topic {quoted(topic)} is a pattern; give one that is published", "topic"
        )
    return topic


def matches(pattern: str, topic: str) -> bool:
    """Whether an event on this topic fires a trigger with this pattern."""
    return _delivers(pattern, topic) and not (pattern[0] in "*>" and topic.startswith(_RESERVED))


def _delivers(pattern: str, topic: str) -> bool:
    wanted, given = pattern.split("."), topic.split(".")
    if wanted[-1] == ">" and len(given) >= len(wanted):
        wanted, given = wanted[:-1], given[: len(wanted) - 1]
    return len(wanted) == len(given) and all(
        segment in ("*", other) for segment, other in zip(wanted, given, strict=True)
    )


def near_miss(pattern: str, topic: str) -> tuple[str, str] | None:
    """A code and a message, if a pattern that does not match almost does."""
    if _delivers(pattern, topic):
        return "reserved_topic", "A leading wildcard does not match the bus's own topics"
    if matches(pattern.casefold(), topic.casefold()):
        return "letter_case", "It differs only in letter case"
    wanted, given = pattern.split("."), topic.split(".")
    if not any(segment in given for segment in wanted):
        return None
    # Wildcards come first. `a.b.>` would also match `a.b` with its `b` doubled, but it lacks `>`.
    for n, segment in reversed(list(enumerate(wanted))):
        if segment in ("*", ">") and matches(pattern, ".".join([*given[:n], segment, *given[n:]])):
            return "one_segment_off", f"It wants one more segment, for {quoted(segment)}"
    for n in range(max(len(wanted), len(given))):
        before, own = given[:n], wanted[n : n + 1]
        if n < len(given) and own and matches(pattern, ".".join(before + own + given[n + 1 :])):
            return (
                "one_segment_off",
                f"It wants {quoted(own[0])} where the topic has {quoted(given[n])}",
            )
        if own and matches(pattern, ".".join(before + own + given[n:])):
            return "one_segment_off", f"It wants one more segment, for {quoted(own[0])}"
        if n < len(given) and matches(pattern, ".".join(before + given[n + 1 :])):
            return "one_segment_off", f"It has no place for the segment {quoted(given[n])}"
    return None
