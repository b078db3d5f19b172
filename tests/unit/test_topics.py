from itertools import product

import pytest

from domain.triggers.topics import matches, near_miss
from rp_dag_client._triggers import topics as client_topics


@pytest.mark.parametrize(
    ("pattern", "topic", "message"),
    [
        ("file.uploaded.>", "file.uploaded", "It wants one more segment, for '>'"),
        ("file.uploaded.*", "file.uploaded", "It wants one more segment, for '*'"),
        ("file.*.>", "file.uploaded", "It wants one more segment, for '>'"),
        ("*.file.uploaded", "file.uploaded", "It wants one more segment, for '*'"),
        ("file.uploaded.big", "file.uploaded", "It wants one more segment, for 'big'"),
        ("file.uploaded.>", "file.moved.x", "It wants 'uploaded' where the topic has 'moved'"),
        ("file.uploaded", "file.uploaded.x", "It has no place for the segment 'x'"),
    ],
)
def test_a_near_miss_names_the_segment(pattern, topic, message):
    assert near_miss(pattern, topic) == ("one_segment_off", message)


def test_the_service_says_that_a_trigger_fires_exactly_when_the_client_fires_it():
    def joined(*choices):
        return [".".join(parts) for n in (1, 2, 3) for parts in product(*choices[:n])]

    words = ["a", "$JS", "$", "_INBOX", "_INBOXES"]
    patterns = [p for p in joined(*[[*words, "*", ">"]] * 3) if ">." not in p]
    for pattern, topic in product(patterns, joined(*[words] * 3)):
        fires = client_topics.matches(pattern, topic) and client_topics.fires(pattern, topic)
        assert matches(pattern, topic) == fires, (pattern, topic)
    assert near_miss(">", "$KV.config.a")[0] == near_miss("*.a", "_INBOX.a")[0] == "reserved_topic"
