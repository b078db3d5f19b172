"""What the record of a snooze says of its problem. The sentence is left out, as it quotes runs."""

from domain.actions import Detail
from projections.problems.listing import Problems


def problem_details(problems: Problems, problem_id: str) -> list[Detail] | None:
    """None unless that problem stands now, snoozed or not."""
    problems.lag.wait()
    if not (problem := next((p for p in problems.all() if p.id == problem_id), None)):
        return None
    details = [
        Detail("problem", problem.id),
        Detail("problem_kind", problem.kind),
        Detail("workflow", problem.workflow or ""),
        Detail("trigger", problem.about.get("triggerId", "")),
        *(Detail("owner", owner) for owner in sorted(problem.owners)),
    ]
    return [detail for detail in details if detail.text]
