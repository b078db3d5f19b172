"""Where a run's time went, in the words that the command line and the console both show."""

from functools import partial
from typing import Literal

from domain.masking import masked_name
from domain.times import duration_text
from projections.counts.usual import FEWEST_FOR_USUAL, Usual
from projections.slowness.shares import Share

# How the run's duration is bounded: by its end, by now, by when it was last heard from, or not.
Timing = Literal["ended", "running", "silent", "untimed"]

_length = partial(duration_text, gap=" ")
_OPENINGS: dict[Timing, str] = {
    "ended": "{}",
    "running": "{} so far",
    "silent": "{} until it went silent",
    "untimed": "At least {} (it logged no end after its start)",
}


def sentence(
    timing: Timing, ms: float, usual: Usual, workflow: str, share: Share | None, is_complete: bool
) -> str:
    took = _OPENINGS[timing].format(_length(ms))
    parts = [
        f"{took}." if usual.median_ms is None else f"{took}, usually {_length(usual.median_ms)}."
    ]
    if share:
        parts.append(f"{_length(share.ms)} of that is {_what(share, workflow)}{_usually(share)}.")
        if share.slower_since:
            parts.append("That step had got slower, so the usual is from before it did.")
    if usual.median_ms is None:
        parts.append(
            f"Too few other runs to know what is usual: {usual.runs} of {FEWEST_FOR_USUAL}."
        )
    if not is_complete:
        parts.append(
            "The log lacks some nodes or their ends, so time may be put in the wrong place."
        )
    return " ".join(parts)


def _what(share: Share, workflow: str) -> str:
    if share.out_of_scope:
        return f"in {masked_name(share.workflow or 'a child run')}, which is outside your scope"
    what = "outside any step" if share.node is None else f"`{share.node}`"
    if share.calls > 1:
        what = f"{share.calls:,} calls of {what}"
    if share.workflow == workflow:
        return what
    return f"{what} in {masked_name(share.workflow or 'a child run')}"


def _usually(share: Share) -> str:
    if share.usual_call_ms is None:
        return ""
    each = _length(share.usual_call_ms)
    if share.usual_ms is None:
        return f" alone; a whole call usually takes {each}"
    if share.usual_calls != share.calls:
        return f", usually {share.usual_calls:,} of {each}"
    return f", usually {each}{' each' if share.calls > 1 else ''}"
