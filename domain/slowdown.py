"""Since when a step has been clearly slower. docs/slowness.md gives the rule and its error rates.

Durations are compared as logarithms, so that doubling is the same change at any length and a rare
outlier weighs little. Each hour is compared only with the same hour of other days, so that a
daily rhythm is no change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import log, sqrt
from operator import mul
from typing import NamedTuple

from domain import histogram

HOURS_COMPARED = 14 * 24

_LEAST_CHANGE = log(1.3)
_LEAST_SCORE = 5.0  # In standard errors. It is high because every hour is tried as the change.
_SLOW_CALL = log(1.5)  # A call is slow if it takes this much longer than usual for its hour.
_LEAST_SLOW_SHARE = 0.15  # The share of slow calls must rise by at least this much.
_LEAST_EVIDENCE = 9.0  # The log of a likelihood ratio: about one in 50,000.
_FEWEST_HOURS = 3  # Each side of the change needs this many hours that have calls.
_FEWEST_LATEST_CALLS = 12
# Calls in one hour run under the same conditions, so an hour counts for at most this many calls.
_MOST_WEIGHT = 30
# A few milliseconds are added, so that a step of 1 ms that takes 2 is not twice as slow.
_LOGS = [log(histogram.milliseconds_of(bucket) + 5) for bucket in range(histogram.BUCKETS)]


class _Hour(NamedTuple):
    number: int  # Since the epoch.
    counts: Sequence[int]  # By bucket.
    calls: int
    weight: int
    mean: float


def slower_since(durations: Mapping[int, histogram.Histogram]) -> int | None:
    """The first hour of a slowdown that still lasts, given a step's durations by hour."""
    first = max(durations, default=0) - HOURS_COMPARED
    hours = [_hour(*item) for item in sorted(durations.items()) if item[1] and item[0] > first]
    score, change, split = max(_changes(hours), default=(0.0, 0.0, 0))
    if change < _LEAST_CHANGE:
        return None
    before, after = hours[:split], hours[split:]
    usual = _usual_by_hour_of_day(before)
    comparable = [hour for hour in after if hour.number % 24 in usual]
    if len(comparable) < _FEWEST_HOURS or score < _LEAST_SCORE * _noise(before, after, change):
        return None
    if _excess(_latest(comparable), usual) < min(change / 2, _LEAST_CHANGE):
        return None  # It has recovered.
    return after[0].number if _has_more_slow_calls(before, comparable, usual) else None


def _hour(number: int, durations: histogram.Histogram) -> _Hour:
    counts = histogram.counts_of(durations)
    calls = sum(counts)
    mean = sum(map(mul, counts, _LOGS)) / calls
    return _Hour(number, counts, calls, min(calls, _MOST_WEIGHT), mean)


def _changes(hours: Sequence[_Hour]) -> list[tuple[float, float, int]]:
    """For each place to split the hours: a score, the change, and that place."""
    # By hour of the day: the weight and the weighted sum before the split, and in all.
    before, whole = [[0.0, 0.0] for _ in range(24)], [[0.0, 0.0] for _ in range(24)]
    for hour in hours:
        whole[hour.number % 24][0] += hour.weight
        whole[hour.number % 24][1] += hour.weight * hour.mean
    weights, changes, found = [0.0] * 24, [0.0] * 24, []
    for split, hour in enumerate(hours[:-_FEWEST_HOURS], 1):
        own, (weight, total) = before[of_day := hour.number % 24], whole[of_day]
        own[:] = own[0] + hour.weight, own[1] + hour.weight * hour.mean
        weights[of_day] = own[0] * (rest := weight - own[0]) / weight
        changes[of_day] = (
            weights[of_day] * ((total - own[1]) / rest - own[1] / own[0]) if rest else 0
        )
        if split >= _FEWEST_HOURS and (compared := sum(weights)):
            found.append((sum(changes) / sqrt(compared), sum(changes) / compared, split))
    return found


def _usual_by_hour_of_day(hours: Sequence[_Hour]) -> dict[int, float]:
    alike = defaultdict(list)
    for hour in hours:
        alike[hour.number % 24].append(hour)
    return {
        of_day: sum(h.weight * h.mean for h in own) / sum(h.weight for h in own)
        for of_day, own in alike.items()
    }


def _noise(before: Sequence[_Hour], after: Sequence[_Hour], change: float) -> float:
    """How far hours stray from the rhythm and the change, for each unit of weight."""
    levelled = [*before, *(hour._replace(mean=hour.mean - change) for hour in after)]
    usual = _usual_by_hour_of_day(levelled)
    squares = sum(h.weight * (h.mean - usual[h.number % 24]) ** 2 for h in levelled)
    return sqrt(squares / max(len(levelled) - len(usual) - 1, 1))


def _latest(hours: Sequence[_Hour]) -> Sequence[_Hour]:
    count = _FEWEST_HOURS
    while count < len(hours) and sum(h.calls for h in hours[-count:]) < _FEWEST_LATEST_CALLS:
        count += 1
    return hours[-count:]


def _excess(hours: Sequence[_Hour], usual: Mapping[int, float]) -> float:
    total = sum(hour.weight * (hour.mean - usual[hour.number % 24]) for hour in hours)
    return total / sum(hour.weight for hour in hours)


def _has_more_slow_calls(
    before: Sequence[_Hour], after: Sequence[_Hour], usual: Mapping[int, float]
) -> bool:
    """Whether slow calls became clearly more common. One or two outliers are no slowdown."""

    def slow_calls(hours: Sequence[_Hour]) -> tuple[int, int]:
        slow = sum(
            sum(hour.counts[bisect_left(_LOGS, usual[hour.number % 24] + _SLOW_CALL) :])
            for hour in hours
        )
        return slow, sum(hour.calls for hour in hours)

    (slow_before, calls_before), (slow, calls) = slow_calls(before), slow_calls(after)
    expected, share = max((slow_before + 0.5) / (calls_before + 1), 0.02), slow / calls
    if share - expected < _LEAST_SLOW_SHARE:
        return False
    quick = (calls - slow) * log((1 - share) / (1 - expected)) if slow < calls else 0.0
    return slow * log(share / expected) + quick >= _LEAST_EVIDENCE
