import statistics
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain import histogram

DURATIONS = st.lists(st.just(0) | st.floats(1, 10**11), min_size=1)


def of(durations):
    return sum(histogram.holding(histogram.bucket_of(duration)) for duration in durations)


@given(DURATIONS, DURATIONS)
def test_percentiles_are_within_two_percent_after_merging_and_storing(some, others):
    merged, every = histogram.unpack(histogram.pack(of(some) + of(others))), sorted(some + others)
    assert histogram.median(merged) == pytest.approx(statistics.median(every), rel=0.02)
    nearest = every[ceil(len(every) * 95 / 100) - 1]
    assert histogram.percentile(merged, 95) == pytest.approx(nearest, rel=0.02)
    assert sum(histogram.counts_of(merged)) == len(every)


def test_taking_out_what_was_never_counted_is_noticed():
    assert histogram.is_valid(of([5, 900]) - of([5]))
    assert not histogram.is_valid(of([900]) - of([5]))
    assert histogram.median(of([5]) - of([5])) is None
