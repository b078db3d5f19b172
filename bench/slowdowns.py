"""How often `slowerSince` is wrong, on seeded simulations: python -m bench.slowdowns [TRIALS]"""

import math
import random
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from domain import histogram
from domain.slowdown import slower_since

DAYS = 7
HOURS_OFF = 3  # An answer further than this from the change counts as a miss.

# Given a random source, the hour, and whether the change has come: a factor on a call's duration.
Effect = Callable[[random.Random, int, bool], float]


def _rhythm(hour: int) -> float:
    return 2.5 if 8 <= hour % 24 < 18 else 1.0


QUIET: dict[str, Effect] = {
    "Noise alone": lambda rng, hour, changed: 1,
    "One call in 50 is 30 times as slow": lambda rng, hour, _: 30 if rng.random() < 0.02 else 1,
    "Office hours are 2.5 times as slow": lambda rng, hour, changed: _rhythm(hour),
    "Three slow hours, two days ago": lambda rng, hour, _: 4 if 0 <= hour - 24 * 5 < 3 else 1,
}
SLOWER: dict[str, Effect] = {
    "Every call doubles": lambda rng, hour, changed: 2 if changed else 1,
    "Every call doubles, with that rhythm": lambda rng, hour, c: _rhythm(hour) * (2 if c else 1),
    "A third of the calls take 5 times as long": lambda r, _, c: (
        5 if c and r.random() < 1 / 3 else 1
    ),
}


class Trial(NamedTuple):
    changed_at: int
    found: int | None

    @property
    def is_caught(self) -> bool:
        return self.found is not None and abs(self.found - self.changed_at) <= HOURS_OFF


def trials(effect: Effect, calls_an_hour: int, number: int) -> Iterator[Trial]:
    """A week of calls. The change comes 6 to 48 hours before its end."""
    for seed in range(number):
        rng = random.Random(seed)
        end = DAYS * 24 + rng.randrange(24)
        changed_at, spread = end - rng.randint(6, 48), rng.choice([0.1, 0.3, 0.6])
        durations = {}
        for hour in range(end - DAYS * 24, end):
            luck = math.exp(rng.gauss(0, 0.08))  # What all of an hour's calls share.
            durations[hour] = sum(
                histogram.holding(
                    histogram.bucket_of(
                        400
                        * luck
                        * rng.lognormvariate(0, spread)
                        * effect(rng, hour, hour >= changed_at)
                    )
                )
                for _ in range(rng.randint(calls_an_hour // 2, calls_an_hour * 3 // 2))
            )
        yield Trial(changed_at, slower_since(durations))


def main(number: int) -> None:
    print("| Simulation | 4 calls an hour | 40 calls an hour |\n|---|---|---|")
    for name, effect in (QUIET | SLOWER).items():
        cells = []
        for calls in (4, 40):
            results = list(trials(effect, calls, number))
            alarms = sum(trial.found is not None for trial in results) / number
            caught = sum(trial.is_caught for trial in results) / number
            found = f"{1 - alarms:.1%} missed, {alarms - caught:.1%} mistimed"
            cells.append(f"{alarms:.1%} false alarms" if name in QUIET else found)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
