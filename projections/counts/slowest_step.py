"""The step of a workflow whose slowing down costs most time."""

from domain.slowdown import HOURS_COMPARED
from projections.counts.ports import CountView, SlowStep
from projections.counts.steps import slowdown_of, step_histories
from projections.counts.tally import HOUR_MS


def slowest_step(view: CountView, key: str, now: float) -> SlowStep | None:
    found = []
    compared = int(now) - HOURS_COMPARED * HOUR_MS, None
    for node, history in step_histories(view, key, compared).items():
        if slowed := slowdown_of(node, history):
            since, before, after = slowed[0], slowed[1].before, slowed[1].after
            medians = SlowStep(node, since, before.median_ms or 0, after.median_ms or 0, True)
            tails = SlowStep(node, since, before.p95_ms or 0, after.p95_ms or 0, False)
            step = medians if medians.after_ms >= 1.5 * medians.before_ms else tails
            found.append(((step.after_ms - step.before_ms) * after.count, step))
    return max(found)[1] if found else None
