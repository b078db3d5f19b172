"""Whether a workflow is failing now. docs/problems.md gives the rule in words.

The history is walked from its start each time. So the answer needs no stored state, and a mute or
a retry that arrives later changes it as if it had always been known.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import log
from statistics import median
from typing import NamedTuple

from domain.log.results import KEPT_APART, OTHER_ERRORS, History

RETRY_WAIT_MS = 240_000  # Celery retries after three minutes by default.
INFREQUENT_FROM_MS = 3_600_000
SUCCESSES_THAT_CLEAR = 200  # No workflow is failing after so many in a row.

_LEAST_USUAL_RATE = 0.01  # Failures come in bursts, even where they are otherwise unknown.
_CLEARLY_MORE = 3  # Times the usual odds of failing.
# These are logarithms of likelihood ratios. The first is about one in three million, because a
# busy workflow has thousands of chances a day to be unlucky.
_EVIDENCE_OF_FAILING = 15.0
_EVIDENCE_OF_RECOVERY = 9.0
_FEWEST_IN_A_ROW, _ENOUGH_IN_A_ROW = 3, 20  # For "every time": with no past, and with a long one.
_RECOVERY_LASTS_MS = 300_000
_SUCCESSES_ASSUMED = 10


class _Counts(NamedTuple):
    first_at: int
    last_at: int
    done: int
    failed: int
    groups: Mapping[str, int]


@dataclass
class Stretch:
    """Results that followed each other."""

    done: int = 0
    failed: int = 0
    parts: list[_Counts] = field(default_factory=list)

    def add(self, *parts: _Counts) -> None:
        for part in parts:
            self.done += part.done
            self.failed += part.failed
        self.parts += parts

    @property
    def total(self) -> int:
        return self.done + self.failed

    @property
    def rate(self) -> float:
        return self.failed / self.total if self.total else 0.0

    @property
    def since(self) -> int:
        return self.parts[0].first_at

    @property
    def groups(self) -> Counter[str]:
        groups = Counter[str]()
        for part in self.parts:
            groups.update(part.groups)
        return groups


class Failing(NamedTuple):
    now: Stretch  # Since it began to fail.
    usual: Stretch  # Before that, without earlier times of failing.


class Health(NamedTuple):
    history: History
    failing: Failing | None
    settled: Sequence[_Counts]  # The results that wait for no retry.
    outages: Sequence[_Counts]  # The results of each time when it was failing, past or present.

    def failures_of(self, group_id: str) -> int:
        return sum(part.groups.get(group_id, 0) for part in self.settled)

    def is_news(self, group_id: str, after: float) -> bool:
        """Whether this error has a failure since then that `failing` has not spoken for."""
        later = [results for results in self.history if results.last_at > after]
        if not any(group_id in results.failed or group_id in results.waiting for results in later):
            group_id = OTHER_ERRORS  # If it has failed at all, a sum had no room for its name.
        after = max([after, *(part.last_at for part in self.outages if group_id in part.groups)])
        return any(group_id in part.groups for part in self.settled if part.last_at > after)


def find_health(
    history: History, excused: Mapping[str, float], next_due_in: float | None, now: float
) -> Health:
    """`excused` gives, by error group, the time up to which its failures do not count.

    `next_due_in` is the time from its last run to its next, if a schedule says so.
    """
    done, retried = sum(r.done for r in history), sum(r.retried for r in history)
    seldom = _runs_seldom(history)
    infrequent = seldom or (next_due_in or 0) >= INFREQUENT_FROM_MS
    settled = _counts(history, excused, now, are_retried=retried > 0)
    failing, outages = _walk(settled, _LEAST_USUAL_RATE, infrequent, now)
    if seldom:
        outages = settled  # Each of its failures was listed until the next run.
    if retried and done and not failing:
        # Its latest failures may yet be retried, so they count only if first tries fail less.
        rate_of_tries = max(retried / (retried + done + 1), _LEAST_USUAL_RATE)
        latest = _counts(history, excused, now, are_retried=False)
        failing, _ = _walk(latest, rate_of_tries, infrequent=False, now=now)
    return Health(history, failing, settled, [*outages, *(failing.now.parts if failing else ())])


def may_be_failing(history: History) -> bool:
    """A quick test that lets the list of problems pass over most workflows."""
    successes = 0
    for results in reversed(history):
        if successes >= SUCCESSES_THAT_CLEAR:
            break
        if results.failed or results.waiting:
            return True
        successes += results.done
    return False


def _runs_seldom(history: History) -> bool:
    """By the median gap, since nights and weekends would dominate a mean."""
    ends = [r.last_at for r in history[-KEPT_APART:] if r.done or r.failed or r.waiting]
    gaps = [later - earlier for earlier, later in pairwise(ends)]
    return bool(gaps) and median(gaps) >= 0.95 * INFREQUENT_FROM_MS  # No schedule is exact.


def _counts(
    history: History, excused: Mapping[str, float], now: float, are_retried: bool
) -> list[_Counts]:
    counts = []
    for results in history:
        if results.last_at > now - RETRY_WAIT_MS:
            groups = {} if are_retried else results.failed
        elif results.waiting:
            groups = Counter(results.failed) + Counter(results.waiting)
        else:
            groups = results.failed
        if groups and excused:
            groups = {i: n for i, n in groups.items() if results.last_at > excused.get(i, 0)}
        if groups or results.done:
            failed = sum(groups.values())
            counts.append(_Counts(results.first_at, results.last_at, results.done, failed, groups))
    return counts


def _walk(
    counts: Sequence[_Counts], least_rate: float, infrequent: bool, now: float
) -> tuple[Failing | None, list[_Counts]]:
    """A stretch that looks worse than usual grows until it is plainly so, or looks usual again.

    It also returns the results of the earlier times of failing.
    """
    usual, worse, better = Stretch(), Stretch(), Stretch()
    is_failing, in_a_row = False, 0
    outages: list[_Counts] = []
    for part in counts:
        rate = _usual_rate(usual, least_rate)
        in_a_row = 0 if part.done else in_a_row + part.failed
        if is_failing:
            better.add(part)
            if not _is_back_to_usual(better, rate):
                worse.add(*better.parts)
                better = Stretch()
            elif infrequent or _has_recovered(better, worse, rate, part.last_at):
                usual.add(*better.parts)
                outages += worse.parts + better.parts  # Its last failures may be in either.
                is_failing, worse, better = False, Stretch(), Stretch()
        elif part.failed or worse.parts:
            worse.add(part)
            if found := _is_plainly_worse(worse, in_a_row, usual, rate):
                usual.add(*worse.parts[: -len(found.parts)])
                is_failing, worse = True, found
            # With little history the usual rate is in doubt, so the stretch has a say in it.
            elif _is_back_to_usual(worse, max(_pooled_rate(usual, worse), least_rate)):
                usual.add(*worse.parts)
                worse = Stretch()
        else:
            usual.add(part)

    if is_failing and not _has_recovered(better, worse, _usual_rate(usual, least_rate), now):
        worse.add(*better.parts)
        return Failing(worse, usual), outages
    if infrequent and in_a_row:
        last, before = Stretch(), Stretch()
        for part in counts:
            last.add(part)
            if part.done:
                before.add(*last.parts)
                last = Stretch()
        return Failing(last, before), outages
    return None, outages + (worse.parts + better.parts if is_failing else [])


def _last(stretch: Stretch, failures: int) -> Stretch:
    """The end of the stretch that holds so many failures."""
    last = Stretch()
    for part in reversed(stretch.parts):
        if last.failed >= failures:
            break
        last.add(part)
    last.parts.reverse()
    return last


def _is_plainly_worse(worse: Stretch, in_a_row: int, usual: Stretch, rate: float) -> Stretch | None:
    """The failures in a row are judged alone too, or an unlucky day before them would hide them."""
    if in_a_row >= _FEWEST_IN_A_ROW:
        last = _last(worse, in_a_row)
        every_time = min(_FEWEST_IN_A_ROW + usual.done + worse.done, _ENOUGH_IN_A_ROW)
        if in_a_row >= every_time or _fails_more(last, usual, rate):
            return last
    return worse if worse.failed >= _FEWEST_IN_A_ROW and _fails_more(worse, usual, rate) else None


def _usual_rate(usual: Stretch, least_rate: float) -> float:
    """A few successes do not show that failures are rare."""
    return max(usual.rate, least_rate, 1 / (usual.total + 4))


def _pooled_rate(one: Stretch, other: Stretch) -> float:
    return (one.failed + other.failed) / (one.total + other.total)


def _fails_more(stretch: Stretch, usual: Stretch, rate: float) -> bool:
    if stretch.rate < _clearly_more_than(rate):
        return False
    # Two rates against one for both, which allows for a usual rate that rests on few runs.
    before = rate * usual.total, (1 - rate) * usual.total
    both = before[0] + stretch.failed, before[1] + stretch.done
    evidence = _fit(*before) + _fit(stretch.failed, stretch.done) - _fit(*both)
    return evidence >= _EVIDENCE_OF_FAILING


def _has_recovered(better: Stretch, worse: Stretch, rate: float, now: float) -> bool:
    """It takes time as well as runs, so that a busy workflow does not flap."""
    # A few failures in a row may belong to a lower rate, which a few successes would not refute.
    modest_rate = worse.failed / (worse.total + _SUCCESSES_ASSUMED)
    failing_rate = min(max(modest_rate, _clearly_more_than(rate)), 0.9 + 0.1 * rate)
    if not better.parts or _evidence(better, rate, failing_rate) < _EVIDENCE_OF_RECOVERY:
        return False
    enough = min(max(worse.failed, _ENOUGH_IN_A_ROW), SUCCESSES_THAT_CLEAR)
    return now - better.since >= _RECOVERY_LASTS_MS or better.done >= enough


def _is_back_to_usual(stretch: Stretch, rate: float) -> bool:
    return _evidence(stretch, rate, _clearly_more_than(rate)) > 0


def _clearly_more_than(rate: float) -> float:
    return max(_CLEARLY_MORE * rate / (1 + (_CLEARLY_MORE - 1) * rate), rate + 0.05)


def _evidence(stretch: Stretch, rate: float, other_rate: float) -> float:
    """For the one rate against the other."""
    rate, other_rate = min(rate, 0.99), min(other_rate, 0.999)
    return stretch.failed * log(rate / other_rate) + stretch.done * log(
        (1 - rate) / (1 - other_rate)
    )


def _fit(failed: float, done: float) -> float:
    """The logarithm of these counts' likelihood under their own rate."""
    return sum(count * log(count / (failed + done)) for count in (failed, done) if count)
