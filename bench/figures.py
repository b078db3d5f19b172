"""Timing alternatives in turn, and formatting the results."""

import time
from collections.abc import Callable, Sequence
from statistics import median, quantiles
from typing import Literal, NamedTuple

# Does a piece of work, and gives the seconds that it took.
Trial = Callable[[], float]


class Target(NamedTuple):
    relation: Literal["at least", "at most"]
    bound: float
    unit: str = "times"

    def __str__(self) -> str:
        return f"{self.relation} {self.bound} {self.unit}"

    def is_met_by(self, number: float) -> bool:
        return number >= self.bound if self.relation == "at least" else number <= self.bound


class Figure(NamedTuple):
    measure: str
    text: str
    target: Target | None = None
    number: float = 0  # What the target judges.

    def cell(self) -> str:
        missed = self.target and not self.target.is_met_by(self.number)
        return f"{self.text}, **missed**" if missed else self.text


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    result = work(*arguments)
    elapsed = time.perf_counter() - began
    del result  # Held until now, so that freeing it is not timed.
    return elapsed


def thread_seconds(work: Callable[..., object], *arguments: object) -> float:
    """The calling thread's CPU time, which other work on the machine does not add to."""
    began = time.thread_time()
    work(*arguments)
    return time.thread_time() - began


def interleaved(rounds: int, *trials: Trial) -> list[list[float]]:
    """Each trial's times, after a round to warm up. The order alternates from round to round."""
    times: list[list[float]] = [[] for _ in trials]
    for number in range(rounds + 1):
        for trial, own in list(zip(trials, times, strict=True))[:: 1 if number % 2 else -1]:
            own.append(trial())
    return [own[1:] for own in times]


def compared(
    measure: str,
    own: str,
    numerators: Sequence[float],
    denominators: Sequence[float],
    target: Target | None = None,
) -> Figure:
    """rp-dag's `own` figure, and then the median of the rounds' ratios with their quartiles."""
    low, middle, high = quantiles(
        (a / b for a, b in zip(numerators, denominators, strict=True)), n=4, method="inclusive"
    )
    return Figure(measure, f"{own}; {middle:.2f} times ({low:.2f} to {high:.2f})", target, middle)


def milliseconds(times: Sequence[float]) -> str:
    return f"{_rounded(median(times) * 1000)} ms"


def microseconds_each(count: int, times: Sequence[float]) -> str:
    return f"{_rounded(median(times) / count * 1e6)} µs"


def rate(count: int, times: Sequence[float]) -> str:
    return f"{_rounded(count / median(times))} a second"


def _rounded(number: float) -> str:
    """To two significant digits, since no figure repeats more closely than that."""
    return f"{float(f'{number:.2g}'):,g}"
