"""Why a run took longer than a baseline, which is another run or what is usual.

A step's time on the critical path is the number of its calls there, times their length. So its
growth splits into longer calls, more calls, and calls that no longer run beside others. Over all
steps, those parts add up to the delay. docs/performance.md says how often the rule is right.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from domain.log.tree.time_profile import ROOT, Profile, Step, StepTime

MOST = 0.6  # A cause must explain this share of the delay, so that noise cannot tip an even split.
_MANY = 3  # With fewer calls, none can be told from the rest as a straggler.
_NO_CALLS = StepTime(None, 0, 0.0, 0.0, 0.0, None, 0.0, 0.0)

CauseKind = Literal["slower_step", "straggler", "more_calls", "less_overlap", "outside_steps"]


class Cause(NamedTuple):
    kind: CauseKind
    ms: float  # How much of the delay it explains.
    # The largest first. More calls can have several, and less overlap several or, if unknown, none.
    steps: list[Step]


class UsualStep(NamedTuple):
    """What the counts know of a step, also after its runs are pruned."""

    calls: float | None  # How many a run makes. None if steps were not counted for all of the runs.
    median_ms: float  # How long one call takes.
    longest_ms: float  # How long a run's longest call takes.


class _Growth(NamedTuple):
    """A step's extra time on the path, in parts. Each may be negative."""

    longer_calls: float
    more_calls: float
    less_overlap: float


def cause_of_delay(run: Profile, baseline: Profile) -> Cause | None:
    """The one thing that explains most of the delay, if there is one."""
    if (delay := run.ms - baseline.ms) <= 0:
        return None
    # A straggler comes first: whatever went on inside it, the other calls show that it is alone.
    found = [cause for cause in _stragglers(run, baseline) if cause.ms >= delay * MOST]
    if found:
        cause = min(reversed(found), key=lambda cause: run.steps[cause.steps[0]].longest_ms)
    else:
        cause = max(_causes(run, baseline), key=lambda cause: cause.ms)
    # A lost node looks like time outside any step, or like a call that was never made.
    is_doubtful = (cause.kind == "outside_steps" and not run.is_complete) or (
        cause.kind == "more_calls" and not baseline.is_complete
    )
    if is_doubtful or cause.ms < delay * MOST:
        return None
    return cause._replace(ms=min(cause.ms, delay))


def _stragglers(run: Profile, baseline: Profile) -> Iterator[Cause]:
    """Each step's longest call, with the time that it took beyond any other, then or now."""
    for step, now in run.steps.items():
        then = baseline.steps.get(step, _NO_CALLS)
        if step.node is None or now.calls < _MANY or not now.longest or then.median_ms is None:
            continue
        # Where the other calls are slower too, the longest is expected to grow with them.
        slowed = max((now.median_ms or 0) / then.median_ms, 1.0) if then.median_ms else 1.0
        expected = max(now.second_ms, then.longest_ms * slowed)
        alone = min(now.longest_ms - expected, now.longest.path_ms)
        if alone >= (now.longest_ms - then.longest_ms) * MOST:
            yield Cause("straggler", alone, [step])


def _causes(run: Profile, baseline: Profile) -> Iterator[Cause]:
    growths = {
        step: _growth(run.steps.get(step, _NO_CALLS), baseline.steps.get(step, _NO_CALLS))
        for step in {**run.steps, **baseline.steps}
    }
    step = max(run.steps, key=lambda step: growths[step].longer_calls)
    longer = growths[step].longer_calls - _still_late(step, run, baseline)
    yield Cause("outside_steps" if step.node is None else "slower_step", longer, [step])

    # Another step's calls may have taken the place of these, so both causes are net sums.
    more = {step: growth.more_calls for step, growth in growths.items()}
    steps = _outermost(more, run, baseline, lambda time: time.calls)
    yield Cause("more_calls", sum(more.values()) if steps else 0.0, steps)
    exposed = {step: growth.less_overlap for step, growth in growths.items()}
    steps = _outermost(exposed, run, baseline, lambda time: time.calls_on_path)
    ms = sum(exposed.values()) if steps else 0.0
    yield Cause("less_overlap", ms, steps if baseline.knows_overlap else [])


def _growth(now: StepTime, then: StepTime) -> _Growth:
    if not now.calls or not then.calls:
        return _Growth(0.0, now.path_ms - then.path_ms, 0.0)
    each = min(_length_on_path(now), _length_on_path(then))
    added = now.calls_on_path - then.calls_on_path
    # Of the calls that joined or left the path, these are due to the change in their number.
    if now.calls >= then.calls:
        by_number = min(max(added, 0.0), now.calls_on_path * (1 - then.calls / now.calls))
    else:
        by_number = max(min(added, 0.0), then.calls_on_path * (now.calls / then.calls - 1))
    longer = now.path_ms - then.path_ms - added * each
    return _Growth(longer, by_number * each, (added - by_number) * each)


def _length_on_path(time: StepTime) -> float:
    """A sliver says little about its call, so then the mean of all calls stands in."""
    return time.path_ms / time.calls_on_path if time.calls_on_path >= 0.5 else time.own_ms


def _still_late(step: Step, run: Profile, baseline: Profile) -> float:
    """The delay that would be left without this step's, since one beside it is slower too."""
    usual = baseline.steps.get(step, _NO_CALLS).longest_ms if step.node else 0.0
    late = [0.0]
    for other, now in run.steps.items():
        if other != step and now.above == run.steps[step].above and now.longest:
            hidden = now.longest_ms - now.longest.path_ms
            late.append(hidden - max(baseline.steps.get(other, _NO_CALLS).longest_ms, usual))
    return max(late)


def _outermost(
    parts: Mapping[Step, float],
    run: Profile,
    baseline: Profile,
    count: Callable[[StepTime], float],
) -> list[Step]:
    """The steps to name. One whose count only grew with that of the step above it gives way."""

    def ratio(step: Step) -> float:
        return count(run.steps[step]) / max(count(baseline.steps.get(step, _NO_CALLS)), 0.01)

    named: dict[Step | None, Step] = {}
    totals = defaultdict[Step, float](float)
    for step, now in run.steps.items():
        follows = now.above and (step.node is None or ratio(now.above) ** 2 >= ratio(step) > 1)
        named[step] = named[now.above] if follows else step
        totals[named[step]] += max(parts[step], 0.0)
    steps = sorted((s for s in totals if s.node and totals[s] > 0), key=lambda s: -totals[s])
    if steps and totals[steps[0]] >= sum(totals.values()) * MOST:
        return steps[:1]
    return [step for step in steps if totals[step] >= totals[steps[0]] / 10]


def usual_of_run(ordinary: Profile, usual_ms: float) -> Profile:
    """A baseline from an ordinary run, whose path is stretched to add up to the usual duration."""
    factor = usual_ms / ordinary.ms if ordinary.ms else 1.0
    steps = {
        step: replace(time, path_ms=time.path_ms * factor, own_ms=time.own_ms * factor)
        for step, time in ordinary.steps.items()
    }
    return Profile(usual_ms, steps)


def usual_of_counts(run: Profile, usual_ms: float, usual: Mapping[Step, UsualStep]) -> Profile:
    """A baseline for when no ordinary run is kept: this run, with the usual calls and lengths.

    Counts do not say how steps overlap, or what time lies outside them. Both are taken to be as in
    this run, as far as that fits in the usual duration. So they are blamed only for what does not.
    """
    steps: dict[Step, StepTime] = {}
    room: dict[Step | None, float] = {None: usual_ms}  # The most path time that its calls can hold.
    for step, now in run.steps.items():
        known, calls = usual.get(step), now.calls
        if known and known.calls is not None:
            calls = known.calls * steps[Step(step.workflow, None)].calls
        elif now.above:
            calls *= steps[now.above].calls / run.steps[now.above].calls
        on_path = now.calls_on_path
        if calls < now.calls:
            on_path = max(on_path * calls / now.calls, min(on_path, calls, 1.0))
        then = _with_calls_on_path(replace(now, calls=calls, median_ms=None, longest=None), on_path)
        room[step] = room[now.above]
        if known:
            room[step] = max(on_path * known.median_ms, min(on_path, 1.0) * known.longest_ms)
            then = replace(then, median_ms=known.median_ms, longest_ms=known.longest_ms)
        if known and not now.encloses and now.median_ms:
            path_ms = then.path_ms * known.median_ms / now.median_ms
            then = replace(then, own_ms=known.median_ms, path_ms=path_ms)
        steps[step] = replace(then, path_ms=min(then.path_ms, room[step]))
    return Profile(usual_ms, _overlapped_to_fit(steps, room), knows_overlap=False)


def _overlapped_to_fit(
    steps: Mapping[Step, StepTime], room: Mapping[Step | None, float]
) -> dict[Step, StepTime]:
    """Calls whose usual lengths add up to more than there is room for must usually overlap."""
    needed = defaultdict[Step | None, float](float)
    for step, time in reversed(list(steps.items())):
        is_known = time.median_ms is not None
        needed[time.above] += (
            time.calls_on_path * (time.median_ms or 0) if is_known else needed[step]
        )
    fitted: dict[Step, StepTime] = {}
    kept: dict[Step | None, float] = {None: 1.0}  # Of a step's calls on the path.
    kept_inside = dict(kept)
    for step, time in steps.items():
        # A child run is on the path as much as the node that waits for it.
        kept[step] = (kept_inside if step.node else kept)[time.above]
        fitted[step] = _with_calls_on_path(time, time.calls_on_path * kept[step])
        is_tight = needed[step] > room[step] and (step == ROOT or time.median_ms is not None)
        fits = room[step] / needed[step] if is_tight else 1.0
        kept_inside[step] = kept_inside[time.above] * fits
    return fitted


def _with_calls_on_path(time: StepTime, calls: float) -> StepTime:
    path_ms = time.path_ms * calls / time.calls_on_path if time.calls_on_path else 0.0
    return replace(time, calls_on_path=calls, path_ms=path_ms)
