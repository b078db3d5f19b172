"""The rules by which a trigger's consumers share out a stream's events."""

import itertools
import random

import pytest

from rp_dag_client._triggers.consumers import (
    SECOND,
    Consumer,
    Period,
    clock_difference,
    is_fired_by,
    name_of,
)
from rp_dag_client._triggers.topics import covers, matches, overlap


def spelled(segments, most):
    sizes = range(1, most + 1)
    return [".".join(parts) for n in sizes for parts in itertools.product(segments, repeat=n)]


def test_covers_and_overlap_agree_with_the_topics_that_match():
    patterns = [*spelled("ab*", 2), ">", *(f"{start}.>" for start in spelled("ab*", 2))]
    matched = {p: {t for t in spelled("abc", 4) if matches(p, t)} for p in patterns}
    for one, other in itertools.product(patterns, repeat=2):
        assert covers(one, other) == (matched[one] >= matched[other]), (one, other)
        assert overlap(one, other) == bool(matched[one] & matched[other]), (one, other)


@pytest.mark.parametrize("seed", range(5))
def test_one_consumer_fires_an_event_if_it_matches_the_topic_of_its_time(seed):
    chance = random.Random(seed)
    chain, start, created = [], 0, 0
    for n in range(6):
        start += chance.randrange(15 * SECOND)
        created = max(created, start + chance.randrange(20 * SECOND))
        chain.append(Consumer(str(n), "t", n, chance.choice(["a.x", "a.*", "b.x"]), start, created))
    for at in range(chain[0].start, created + 20 * SECOND, SECOND // 3):
        begun = [each for each in chain if each.start <= at]
        for topic in ("a.x", "a.y", "b.x"):
            delivering = [each for each in begun if matches(each.topic, topic)]
            firing = [each for each in delivering if is_fired_by(each.name, chain, topic, at)]
            assert len(firing) == matches(begun[-1].topic, topic)


def test_clocks_that_may_agree_are_taken_to():
    assert clock_difference(100 * SECOND, 101 * SECOND, elapsed=2 * SECOND) == 0
    assert clock_difference(100 * SECOND, 40 * SECOND, elapsed=SECOND) == -61_001_000_000


def test_the_name_is_the_one_in_the_protocol():
    name = name_of("my shop", Period("t1", 7, "orders.*", 0))
    assert name == "rp-dag_my-shop_21e02318_c2f8b37a5df02959"
