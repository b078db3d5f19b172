"""Where a run's time went, in the words that the command line and the console both show."""

from functools import partial
from typing import NamedTuple

from domain.log.delay import Cause, cause_of_delay
from domain.log.tree.time_profile import Call, Profile, Step
from domain.masking import masked_name
from domain.times import duration_text
from projections.counts.usual import FEWEST_FOR_USUAL, Usual
from projections.slowness.shares import Share
from projections.slowness.timed_tree import TimedTree, Timing

_MOST_NAMED = 3

_length = partial(duration_text, gap=" ")
_OPENINGS: dict[Timing, str] = {
    "ended": "{}",
    "running": "{} so far",
    "silent": "{} until it went silent",
    "untimed": "At least {} (it logged no end after its start)",
}


class Delay(NamedTuple):
    """A run that took longer than a baseline, and the rule's verdict on why."""

    run: TimedTree
    baseline: Profile
    cause: Cause | None

    @classmethod
    def of(cls, run: TimedTree, baseline: Profile) -> "Delay":
        return cls(run, baseline, cause_of_delay(run.profile, baseline))

    def described_cause(self) -> dict[str, object] | None:
        if not (cause := self.cause):
            return None
        call = self.run.profile.steps[cause.steps[0]].longest if cause.steps else None
        example = None
        if call and call.node:
            node = masked_name(call.node.name)
            example = {"executionId": call.run_id, "seq": call.node.seq, "node": node}
        steps = [step._asdict() for step in cause.steps[:100]]
        return {"kind": cause.kind, "ms": round(cause.ms, 3), "steps": steps, "example": example}

    def sentence(self, against: str) -> str:
        """`against` is the word before each of the baseline's figures, such as "usually"."""
        extra = _length(self.run.ms - self.baseline.ms)
        if not self.cause:
            return f"Nothing explains most of the extra {extra}."
        share = _length(self.cause.ms)
        opening = f"The extra {extra}" if share == extra else f"Of the extra {extra}, {share}"
        return f"{opening} {self._reason(self.cause, against)}."

    def _reason(self, cause: Cause, against: str) -> str:
        if not cause.steps:
            return "comes from less overlap: steps that usually run side by side ran in turn"
        step = cause.steps[0]
        now, then = self.run.profile.steps[step], self.baseline.steps.get(step)
        names = self._names(cause.steps)
        if cause.kind == "less_overlap":
            return f"comes from less overlap: more of the calls of {names} ran one after another"
        if cause.kind == "more_calls" and len(cause.steps) > 1:
            return f"comes from more calls of {names}"
        if cause.kind == "more_calls" or not then:
            usual_calls = f"{round(then.calls, 1):,g}" if then else "none"
            return f"comes from more calls: {now.calls:,} of {names}, {against} {usual_calls}"
        if cause.kind == "straggler" and now.longest:
            return (
                f"comes from one straggler among {now.calls:,} calls: {self._call(now.longest)} "
                f"took {_length(now.longest_ms)}, and the next longest {_length(now.second_ms)}"
            )
        if cause.kind == "outside_steps":
            is_hidden = bool(
                now.longest and self.run.tree.runs[now.longest.run_id].head.out_of_scope
            )
            return f"is {_outside(step.workflow, is_hidden)}"
        if now.encloses:
            return f"comes from a slower step: {names} itself, and not what ran inside it"
        if then.median_ms is None:
            return f"comes from {names}, whose usual time is not known"
        ms, before, which = now.median_ms or 0, then.median_ms, " a call" * (now.calls > 1)
        if now.calls > 1 and ms * then.longest_ms * 2 < before * now.longest_ms:
            # Only some of its calls are slow, so the median would not show it.
            ms, before, which = now.longest_ms, then.longest_ms, " at its longest"
        return (
            f"comes from a slower step: {names} took {_length(ms)}{which}, "
            f"{against} {_length(before)}"
        )

    def _names(self, steps: list[Step]) -> str:
        names = [f"`{step.node}`{_where(step.workflow)}" for step in steps[:_MOST_NAMED]]
        if rest := len(steps) - len(names):
            names.append(f"{rest:,} more")
        return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]

    def _call(self, call: Call | None) -> str:
        """With the nodes around it, since only their names may tell it from the other calls."""
        names = []
        while call:
            if call.node:
                names.append(f"`{masked_name(call.node.name)}`")
            call = call.above
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 : -1] = []
        return " inside ".join(names)


def took(run: TimedTree) -> str:
    return _OPENINGS[run.timing].format(_length(run.ms))


def against_usual_sentence(
    run: TimedTree, usual: Usual, share: Share | None, delay: Delay | None, is_complete: bool
) -> str:
    """A slow run has a `delay`. Of any other, it says only where most of the time went."""
    usually = "" if usual.median_ms is None else f", usually {_length(usual.median_ms)}"
    parts = [f"{took(run)}{usually}."]
    if delay:
        parts.append(delay.sentence("usually"))
    elif share:
        parts.append(f"{_length(share.ms)} of that is {_what(share, run.workflow)}.")
    if usual.median_ms is None:
        parts.append(
            f"Too few other runs to know what is usual: {usual.runs} of {FEWEST_FOR_USUAL}."
        )
    elif usual.slower_since:
        parts.append("A step had got slower, so the usual is from before it did.")
    if not is_complete:
        parts.append(
            "The log lacks some nodes or their ends, so time may be put in the wrong place."
        )
    return " ".join(parts)


def _what(share: Share, workflow: str) -> str:
    child = None if share.workflow == workflow else share.workflow or ""
    if share.node is None:
        return _outside(child, share.out_of_scope)
    calls = f"{share.calls:,} calls of " if share.calls > 1 else ""
    return f"{calls}`{share.node}`{_where(child)}"


def _outside(workflow: str | None, is_hidden: bool) -> str:
    if is_hidden:
        return f"{_where(workflow or '').lstrip()}, which is outside your scope"
    return f"outside any step{_where(workflow)}"


def _where(workflow: str | None) -> str:
    return "" if workflow is None else f" in {masked_name(workflow or 'a child run')}"
