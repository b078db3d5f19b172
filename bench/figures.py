"""Timing alternatives in turn, and formatting the results."""

import time
from collections.abc import Callable, Sequence
from statistics import median, quantiles
from typing import NamedTuple

# Does a piece of work, and gives the seconds that it took.
Trial = Callable[[], float]


class Figure(NamedTuple):
    measure: str
    target: str  # Such as "≥ 0.75" or "≤ 2.0 / 1.5"; empty for none.
    value: str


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


def ratio(numerators: Sequence[float], denominators: Sequence[float], note: str = "") -> str:
    """The median of the rounds' ratios, with their quartiles."""
    low, middle, high = quantiles(
        (a / b for a, b in zip(numerators, denominators, strict=True)), n=4, method="inclusive"
    )
    text = f"{_rounded(middle)} ({_rounded(low)} to {_rounded(high)})"
    return f"{text}; {note}" if note else text


def milliseconds(times: Sequence[float]) -> str:
    return f"{_rounded(median(times) * 1000)} ms"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 20 else f"{number:.1f}" if number >= 5 else f"{number:.2f}"
