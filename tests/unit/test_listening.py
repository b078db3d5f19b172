"""The gaps between spans, against a count of who listened in each moment."""

import math
from random import Random
from types import SimpleNamespace

from domain.triggers.listening import Span, gaps
from domain.triggers.runtime_report import RuntimeReport

TRIGGER = SimpleNamespace(id="T", topic="t", script="a.js")
TERMS = [{}, {}, {"denied": ["t"]}, {"left_out": ["T"]}, {"scripts": ["other.js"]}]


def test_a_moment_is_in_a_gap_exactly_when_no_runtime_listened():
    random = Random(1)
    for _ in range(500):
        spans, heard, going_on = [], set(), set()
        for number in range(random.randint(1, 6)):
            since, terms = random.randrange(40) * bool(number), number and random.choice(TERMS)
            until, is_current = since + random.randrange(10), random.random() < 0.1
            report = RuntimeReport(None, bus="up", **terms or {})
            spans.append(Span("r", number, since, until, report, is_connected=True))
            if is_current:
                going_on.add(("r", number))
            if not terms:
                heard.update(range(since, 60 if is_current else until))
        enabled_at = random.randrange(20)
        found = list(gaps(TRIGGER, enabled_at, random.sample(spans, len(spans)), going_on))
        in_gaps = [at for gap in found for at in range(gap.since, min(gap.until, 60))]
        assert in_gaps == [at for at in range(enabled_at, 60) if at not in heard]
        assert all(gap.until < math.inf for gap in found[:-1])
