"""How often `slowerSince` is wrong, on seeded simulations.

python -m bench.slowdowns [TRIALS [FIRST_SEED]]

The rule was tuned on seeds below 1,000, so the figures come from later ones.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from domain import histogram
from domain.slowdown import HOURS_COMPARED, find_slowdown

DAY, WEEK = 24, 7 * 24  # Hour 0 begins a Monday.
HOURS_OFF = 3  # An answer further than this from the first slow call is mistimed.
CHECKED_EVERY = 5  # Hours.
NIGHTLY = 0  # In place of a number of calls an hour: one call, at two each night.

# Given a random source and the hour: a factor on a call's duration.
Effect = Callable[[random.Random, int], float]
Durations = dict[int, histogram.Histogram]


def _weekday(hour: int) -> int:
    return hour // DAY % 7


def _in_office(hour: int) -> bool:
    return 8 <= hour % DAY < 18


STEPS: dict[str, Effect] = {
    "Steady": lambda rng, hour: 1,
    "One call in 50 is 30 times as slow": lambda rng, hour: 30 if rng.random() < 0.02 else 1,
    "Slow by day": lambda _, hour: 2.5 if _in_office(hour) else 1,
    "Slow on Mondays": lambda _, hour: 2.5 if _weekday(hour) == 0 else 1,
    "Slow at weekends": lambda _, hour: 2.5 if _weekday(hour) >= 5 else 1,
    "Slow on weekdays": lambda _, hour: 2.5 if _weekday(hour) < 5 else 1,
    "Slow in office hours": lambda _, hour: 2.5 if _weekday(hour) < 5 and _in_office(hour) else 1,
}


def doubling(rng: random.Random, hour: int) -> float:
    return 2


def a_third_slower(rng: random.Random, hour: int) -> float:
    return 5 if rng.random() < 1 / 3 else 1


def simulated(rng: random.Random, effect: Effect, calls: int, hours: range) -> Durations:
    spread = rng.choice([0.05, 0.1, 0.2] if calls == NIGHTLY else [0.1, 0.3, 0.6])
    durations = {}
    for hour in hours:
        median = 400 * math.exp(rng.gauss(0, 0.08))  # All of an hour's calls share some luck.
        number = hour % DAY == 2 if calls == NIGHTLY else rng.randint(calls // 2, calls * 3 // 2)
        buckets = Counter(
            histogram.bucket_of(median * rng.lognormvariate(0, spread) * effect(rng, hour))
            for _ in range(number)
        )
        if buckets:
            durations[hour] = sum(histogram.holding(*item) for item in buckets.items())
    return durations


def answer_at(now: int, durations: Durations, by_hour: int = HOURS_COMPARED + DAY) -> int | None:
    """The answer before that hour, with older hours merged into days as the service does."""
    stored, days = Counter[int](), set()
    for hour, own in durations.items():
        day = hour - hour % DAY
        if day + DAY <= now - by_hour and day in durations:
            stored[day] += own
            days.add(day)
        elif hour < now:
            stored[hour] = own
    return found.hour if (found := find_slowdown(stored, days)) else None


def has_false_alarm(effect: Effect, calls: int, seed: int) -> bool:
    """Watch a step's third week."""
    rng = random.Random(seed)
    first = rng.randrange(WEEK)
    durations = simulated(rng, effect, calls, range(first, first + 3 * WEEK))
    checks = range(first + 2 * WEEK, first + 3 * WEEK, CHECKED_EVERY)
    return any(answer_at(now, durations) is not None for now in checks)


class Trial(NamedTuple):
    changed_at: int
    found: int | None

    @property
    def is_caught(self) -> bool:
        return self.found is not None and abs(self.found - self.changed_at) <= HOURS_OFF


def trial(step: Effect, change: Effect, calls: int, seed: int) -> Trial:
    """Ask once, 6 to 48 hours after a change at any time of the week, or after 4 or 5 nights."""
    rng = random.Random(seed)
    end = 3 * WEEK + rng.randrange(WEEK)
    changed_at = end - (rng.randint(4, 5) * DAY if calls == NIGHTLY else rng.randint(6, 48))

    def effect(rng: random.Random, hour: int) -> float:
        return step(rng, hour) * (change(rng, hour) if hour >= changed_at else 1)

    durations = simulated(rng, effect, calls, range(end - 3 * WEEK, end))
    return Trial(min(hour for hour in durations if hour >= changed_at), answer_at(end, durations))


def _misses(step: Effect, change: Effect, calls: int, seeds: range) -> str:
    results = [trial(step, change, calls, seed) for seed in seeds]
    missed = sum(result.found is None for result in results)
    return f"{missed}, {sum(not result.is_caught for result in results) - missed}"


def main(number: int = 30, first_seed: int = 1000) -> None:
    seeds, rates = range(first_seed, first_seed + number), (NIGHTLY, 4, 40)
    print(f"False alarms, misses and mistimed answers, each in {number} trials:\n")
    print("| Step | Nightly | 4 calls an hour | 40 calls an hour |\n|---|---|---|---|")
    rows = [(name, step, doubling) for name, step in STEPS.items()]
    rows.append(("Steady; the change hits a third of the calls", STEPS["Steady"], a_third_slower))
    for name, step, change in rows:
        cells = (
            f"{sum(has_false_alarm(step, calls, seed) for seed in seeds)}, "
            + _misses(step, change, calls, seeds)
            for calls in rates
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
