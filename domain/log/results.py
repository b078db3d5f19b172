"""How a workflow's work has ended, in order: the latest results one by one, older ones in sums.

Only the last ended attempt at a piece of work has a result, and a handled failure has none.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from domain.times import DAY_MS

RESULTS_LAST_MS = 35 * DAY_MS  # So a monthly job's failure is still known at its next run.
OTHER_ERRORS = ""  # Stands for the error groups that a sum has no room to name.

_MINUTE_MS, _HOUR_MS = 60_000, 3_600_000
_LARGEST_CLOCK_ERROR_MS = 2 * _HOUR_MS
KEPT_APART = 40  # The latest results are never summed.
_CHANGES_KEPT = 60  # The latest changes between success and failure are not lost in a sum.
_OUTAGE_EDGES_KEPT = 20  # Nor is an outage, where ordinary failures have used those up.
_FEWEST_IN_AN_OUTAGE = 3
_GROUPS_IN_A_SUM = 12


class Result(NamedTuple):
    at: int
    # `waiting` is a failure under a parent that is still running, and may yet retry it.
    # `retried` is a failure that another attempt followed. It only shows that retries are usual.
    kind: Literal["done", "failed", "waiting", "retried"]
    error_group: str = OTHER_ERRORS


class Results(msgspec.Struct, array_like=True, omit_defaults=True):
    """The sum of one or more results that followed each other."""

    first_at: int
    last_at: int
    done: int = 0
    retried: int = 0
    failed: dict[str, int] = {}  # By error group.
    waiting: dict[str, int] = {}

    @property
    def is_empty(self) -> bool:
        return not (self.done or self.retried or self.failed or self.waiting)


History = list[Results]  # The oldest first.


def time_of_result(ended_at: float, heard_at: float) -> int:
    """When it arrived, so that no runtime's clock matters, unless it is plainly old news."""
    is_old_news = _LARGEST_CLOCK_ERROR_MS < heard_at - ended_at < RESULTS_LAST_MS
    return int(ended_at if is_old_news else heard_at)


def updated(history: History, added: Iterable[Result], taken_back: Iterable[Result]) -> History:
    """Results with the same time keep the order in which they are given. `history` is used up."""
    expired_before = min((results.first_at for results in history), default=0)
    for result in taken_back:
        if result.at >= expired_before:
            _take_back(history, result)
    history = [results for results in history if not results.is_empty]
    for result in added:
        history.append(results := Results(result.at, result.at))
        _count(results, result, 1)
    history.sort(key=attrgetter("last_at"))
    return _compacted(history) if history else []


def _take_back(history: History, result: Result) -> None:
    """Sums can overlap in time, so it goes from the first that may hold it, or else a later one."""
    unnamed = result._replace(error_group=OTHER_ERRORS)
    for results in history[bisect_left(history, result.at, key=attrgetter("last_at")) :]:
        if _count(results, result, -1) or _count(results, unnamed, -1):
            return


def _count(results: Results, result: Result, change: int) -> bool:
    """False if there is no such result to take away."""
    counts = getattr(results, result.kind)
    if isinstance(counts, int):
        setattr(results, result.kind, max(counts + change, 0))
        return counts + change >= 0
    if (number := counts.pop(result.error_group, 0) + change) > 0:
        counts[result.error_group] = number
    return bool(number >= 0)


def _compacted(history: History) -> History:
    """Sums by the minute for an hour, then by the hour for two days, and then by the day."""
    newest, kept, changes, edges = history[-1].last_at, list[Results](), 0, 0
    for results in reversed(history):
        age = newest - results.last_at
        if age > RESULTS_LAST_MS and len(kept) >= KEPT_APART:
            break
        slot = _MINUTE_MS if age < _HOUR_MS else _HOUR_MS if age < 2 * DAY_MS else DAY_MS
        if len(kept) <= KEPT_APART or results.first_at // slot != kept[-1].last_at // slot:
            kept.append(results)
        elif changes < _CHANGES_KEPT and not _are_alike(results, kept[-1]):
            kept.append(results)
            changes += 1
        elif edges < _OUTAGE_EDGES_KEPT and _is_edge_of_outage(results, kept[-1]):
            kept.append(results)
            edges += 1
        else:
            _add(kept[-1], results)
    return kept[::-1]


def _is_edge_of_outage(one: Results, other: Results) -> bool:
    failed, worked = (other, one) if one.done else (one, other)
    is_outage = not failed.done and sum(failed.failed.values()) >= _FEWEST_IN_AN_OUTAGE
    return is_outage and worked.done > 0


def _are_alike(one: Results, other: Results) -> bool:
    has_failures = one.failed or one.waiting or other.failed or other.waiting
    return not (has_failures and (one.done or other.done))


def _add(results: Results, older: Results) -> None:
    results.first_at = min(results.first_at, older.first_at)
    results.done += older.done
    results.retried += older.retried
    results.failed = _sum_by_group(results.failed, older.failed)
    results.waiting = _sum_by_group(results.waiting, older.waiting)


def _sum_by_group(counts: dict[str, int], more: dict[str, int]) -> dict[str, int]:
    for group_id, number in more.items():
        counts[group_id] = counts.get(group_id, 0) + number
    if len(counts) <= _GROUPS_IN_A_SUM + 1:
        return counts
    total = Counter(counts)
    named = dict(total.most_common(_GROUPS_IN_A_SUM))
    if rest := total.total() - sum(named.values()):
        named[OTHER_ERRORS] = named.get(OTHER_ERRORS, 0) + rest
    return named
