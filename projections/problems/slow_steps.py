"""Steps that got slower."""

from collections.abc import Iterator

from domain.errors import counted, quoted
from domain.times import duration_text
from projections.counts.model import workflow_of
from projections.counts.slow_steps import RECENT_MS, SlowStep, noted_slow_steps
from projections.problems.problem import Problem, command
from projections.sql import Session

_MOST_OF_A_WORKFLOW = 5  # More than that have one cause, such as a slow machine.


def slow_step_problems(session: Session, now: float) -> Iterator[Problem]:
    for key, noted in noted_slow_steps(session).items():
        steps = [step for step in noted if step.since > now - RECENT_MS]
        for step in steps[:_MOST_OF_A_WORKFLOW]:
            yield _problem(workflow_of(key), step, len(steps) - _MOST_OF_A_WORKFLOW)


def _problem(workflow: str, step: SlowStep, unlisted: int) -> Problem:
    message = (
        f"The step {quoted(step.node)} of {workflow} now takes "
        f"{duration_text(step.after_ms)}{'' if step.is_median else ' in its slower calls'}, "
        f"and took {duration_text(step.before_ms)} before"
    )
    if unlisted > 0:
        message += f". The list leaves out {counted(unlisted, 'more slowed step')} of this workflow"
    return Problem(
        "step_slower",
        step.since,
        message,
        command("steps", workflow),
        workflow,
        about={"node": step.node},
        weight=step.lost_ms,
        since_is_rough=True,
    )
