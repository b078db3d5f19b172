"""Steps that got slower."""

from collections.abc import Iterator

from domain.errors import quoted
from domain.times import DAY_MS, duration_text
from projections.counts.model import workflow_of
from projections.counts.steps import slowest_steps
from projections.problems.problem import Problem, command
from projections.sql import Session

_SLOWER_LISTED_FOR_MS = 7 * DAY_MS


def slow_step_problems(session: Session, now: float) -> Iterator[Problem]:
    for key, step in slowest_steps(session).items():
        if step.since > now - _SLOWER_LISTED_FOR_MS:
            workflow, which = workflow_of(key), "" if step.is_median else " in its slower calls"
            message = (
                f"The step {quoted(step.node)} of {workflow} now takes "
                f"{duration_text(step.after_ms)}{which}, "
                f"and took {duration_text(step.before_ms)} before"
            )
            look = command("steps", workflow)
            yield Problem(
                "step_slower", step.since, message, look, workflow, about={"node": step.node}
            )
