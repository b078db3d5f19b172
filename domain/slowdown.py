"""Since when a step has been clearly slower. docs/slowness.md gives the rule and its error rates.

Durations are compared as logarithms, so that doubling is the same change at any length and a rare
outlier weighs little. Each hour is compared only with the same hour of other days or, if the step
has a weekly rhythm, of the week before. So a rhythm is no change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import inf, log, sqrt
from operator import mul
from typing import NamedTuple

from domain import histogram

_DAY, _WEEK = 24, 7 * 24

HOURS_COMPARED = 2 * _WEEK
# The third week only shows whether a slowdown is a habit, and whole days are enough for that.
HOURS_READ = 3 * _WEEK

_LEAST_CHANGE = log(1.3)
_LEAST_SCORE = 5.0  # In standard errors. It is high because every hour is tried as the change.
_SLOW_CALL = log(1.5)  # A call is slow if it takes this much longer than usual for its hour.
_LEAST_SLOW_SHARE = 0.15  # The share of slow calls must rise by at least this much.
_LEAST_EVIDENCE = 9.0  # The log of a likelihood ratio: about one in 50,000.
_WEEKLY_NOISE = 0.9  # A rhythm is weekly if that leaves at most this much of the daily one's noise.
_LEAST_NEW_SHARE = 0.6  # At least this much of a change must be absent from each earlier week.
_FEWEST_HOURS = 3  # Each side of the change needs this many hours that have calls.
_FEWEST_LATEST_CALLS = 12
# Calls in one hour run under the same conditions, so an hour counts for at most this many calls.
_MOST_WEIGHT = 30
# A few milliseconds are added, so that a step of 1 ms that takes 2 is not twice as slow.
_LOGS = [log(histogram.milliseconds_of(bucket) + 5) for bucket in range(histogram.BUCKETS)]


class Slowed(NamedTuple):
    hour: int  # The first that has slow calls, counted from the epoch.
    period: int  # Hours that lie this far apart were compared: a day or a week.


class _Hour(NamedTuple):
    number: int  # Since the epoch.
    counts: Sequence[int]  # By bucket.
    calls: int
    weight: int
    mean: float


class _Usual(NamedTuple):
    """The mean of each hour of a day, or of a week."""

    period: int
    means: Mapping[int, float]

    def known(self, hours: Sequence[_Hour]) -> list[_Hour]:
        return [hour for hour in hours if hour.number % self.period in self.means]

    def at(self, hour: _Hour) -> float:
        return self.means[hour.number % self.period]

    def excess(self, hours: Sequence[_Hour]) -> float:
        total = sum(hour.weight * (hour.mean - self.at(hour)) for hour in hours)
        return total / sum(hour.weight for hour in hours)


class _Split(NamedTuple):
    """The likeliest change, given a rhythm of that period."""

    period: int
    before: Sequence[_Hour]
    after: Sequence[_Hour]
    change: float
    score: float
    noise: float


def find_slowdown(
    durations: Mapping[int, histogram.Histogram], days: Collection[int] = ()
) -> Slowed | None:
    """Find a slowdown that still lasts, given a step's durations by hour.

    Each hour in `days` holds the durations of the whole day that it begins.
    """
    last = max(durations, default=0)
    read = [_hour(n, own) for n, own in sorted(durations.items()) if own and n > last - HOURS_READ]
    hours = [h for h in read if h.number > last - HOURS_COMPARED and h.number not in days]
    daily, weekly = _best_split(hours, _DAY), _best_split(hours, _WEEK)
    split = weekly if weekly.noise < _WEEKLY_NOISE * daily.noise else daily
    if split.change < _LEAST_CHANGE or split.score < _LEAST_SCORE * split.noise:
        return None
    usual = _usual(split.before, split.period)
    if len(after := usual.known(split.after)) < _FEWEST_HOURS:
        return None
    if usual.excess(_latest(after)) < min(split.change / 2, _LEAST_CHANGE):
        return None  # It has recovered.
    if not _has_more_slow_calls(split.before, after, usual) or _is_habit(split, read, days):
        return None
    return Slowed(_first_slow_hour(split, usual), split.period)


def _hour(number: int, durations: histogram.Histogram) -> _Hour:
    counts = histogram.counts_of(durations)
    calls = sum(counts)
    mean = sum(map(mul, counts, _LOGS)) / calls
    return _Hour(number, counts, calls, min(calls, _MOST_WEIGHT), mean)


def _best_split(hours: Sequence[_Hour], period: int) -> _Split:
    # Two weeks cannot tell a change in the first from a bad spell in the second that has ended.
    earliest = hours[-1].number - _WEEK if hours and period == _WEEK else -inf
    changes = [found for found in _changes(hours, period) if hours[found[2]].number > earliest]
    if not changes:
        return _Split(period, hours, [], 0.0, 0.0, inf)
    score, change, place = max(changes)
    before, after = hours[:place], hours[place:]
    return _Split(period, before, after, change, score, _noise(before, after, change, period))


def _changes(hours: Sequence[_Hour], period: int) -> list[tuple[float, float, int]]:
    """For each place to split the hours: a score, the change, and that place."""
    # By hour of the period: the weight and the weighted sum before the split, and in all.
    before, whole = ([[0.0, 0.0] for _ in range(period)] for _ in range(2))
    for hour in hours:
        whole[hour.number % period][0] += hour.weight
        whole[hour.number % period][1] += hour.weight * hour.mean
    weights, changes, found = [0.0] * period, [0.0] * period, []
    for split, hour in enumerate(hours[:-_FEWEST_HOURS], 1):
        own, (weight, total) = before[slot := hour.number % period], whole[slot]
        own[:] = own[0] + hour.weight, own[1] + hour.weight * hour.mean
        weights[slot] = own[0] * (rest := weight - own[0]) / weight
        changes[slot] = weights[slot] * ((total - own[1]) / rest - own[1] / own[0]) if rest else 0
        if split >= _FEWEST_HOURS and (compared := sum(weights)):
            change = sum(changes) / compared
            found.append((change * sqrt(compared), change, split))
    return found


def _usual(hours: Sequence[_Hour], period: int) -> _Usual:
    weights, totals = defaultdict[int, int](int), defaultdict[int, float](float)
    for hour in hours:
        weights[hour.number % period] += hour.weight
        totals[hour.number % period] += hour.weight * hour.mean
    return _Usual(period, {slot: totals[slot] / weight for slot, weight in weights.items()})


def _noise(before: Sequence[_Hour], after: Sequence[_Hour], change: float, period: int) -> float:
    """How far hours stray from the rhythm and the change, for each unit of weight."""
    levelled = [*before, *(hour._replace(mean=hour.mean - change) for hour in after)]
    usual = _usual(levelled, period)
    squares = sum(hour.weight * (hour.mean - usual.at(hour)) ** 2 for hour in levelled)
    freedom = len(levelled) - len(usual.means) - 1
    return sqrt(squares / freedom) if freedom >= _FEWEST_HOURS else inf


def _latest(hours: Sequence[_Hour]) -> Sequence[_Hour]:
    count = _FEWEST_HOURS
    while count < len(hours) and sum(h.calls for h in hours[-count:]) < _FEWEST_LATEST_CALLS:
        count += 1
    return hours[-count:]


def _has_more_slow_calls(before: Sequence[_Hour], after: Sequence[_Hour], usual: _Usual) -> bool:
    """Whether slow calls became clearly more common. One or two outliers are no slowdown."""

    def slow_calls(hours: Sequence[_Hour]) -> tuple[int, int]:
        slow = sum(
            sum(hour.counts[bisect_left(_LOGS, usual.at(hour) + _SLOW_CALL) :]) for hour in hours
        )
        return slow, sum(hour.calls for hour in hours)

    (slow_before, calls_before), (slow, calls) = slow_calls(before), slow_calls(after)
    expected, share = max((slow_before + 0.5) / (calls_before + 1), 0.02), slow / calls
    if share - expected < _LEAST_SLOW_SHARE:
        return False
    quick = (calls - slow) * log((1 - share) / (1 - expected)) if slow < calls else 0.0
    return slow * log(share / expected) + quick >= _LEAST_EVIDENCE


def _is_habit(split: _Split, read: Sequence[_Hour], days: Collection[int]) -> bool:
    """Whether the same stretch was nearly as slow one or two weeks earlier.

    This covers a weekly rhythm that is too faint to be chosen, or that lies in merged days, and
    the week after a holiday.
    """
    usual = _usual(split.before, _DAY)
    after, first, last = usual.known(split.after), split.after[0].number, split.after[-1].number
    calls = sum(hour.calls for hour in split.before)
    usual_day = sum(hour.calls * hour.mean for hour in split.before) / calls
    by_hour = {h.number: h for h in usual.known(read) if h.number not in days}
    by_day = {h.number: h for h in read if h.number in days}
    for weeks in (1, 2):
        total = weight = 0.0
        for number in range(first - weeks * _WEEK, min(last + 1 - weeks * _WEEK, first)):
            if hour := by_hour.get(number):
                total += hour.weight * (hour.mean - usual.at(hour))
                weight += hour.weight
            elif day := by_day.get(number - number % _DAY):
                share = min(day.calls / _DAY, _MOST_WEIGHT)
                total += share * (day.mean - usual_day)
                weight += share
        if weight and usual.excess(after) - total / weight < _LEAST_NEW_SHARE * split.change:
            return True
    return False


def _first_slow_hour(split: _Split, usual: _Usual) -> int:
    """A split keeps three hours after it, so a sharp change may have come later than it.

    It may also have come in the last part of the hour before.
    """
    after, last_quick = usual.known(split.after), split.before[-1]
    total = weight = 0.0
    scores = []
    for place, hour in reversed(list(enumerate(after))):
        total += hour.weight * (hour.mean - usual.at(hour))
        weight += hour.weight
        scores.append((total / sqrt(weight), place))
    _, place = max(scores)
    first, previous = (after[place], after[place - 1]) if place else (split.after[0], last_quick)
    clearly = max(_LEAST_CHANGE / 2, 3 * split.noise / sqrt(previous.weight))
    is_partly_slow = usual.known([previous]) and usual.excess([previous]) > clearly
    return previous.number if is_partly_slow else first.number
