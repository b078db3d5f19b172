"""The service's own read models or retention falling behind."""

from collections.abc import Iterator

from domain.errors import counted
from domain.log.retention import Limits
from domain.times import duration_text
from projections.problems.problem import Problem, command
from projections.runs.stats import Kept

_BEHIND_AFTER_MS = 30_000
_LIVE_PRUNED_LISTED_FOR_MS = 3_600_000


def service_problems(
    behind: dict[str, int], kept: Kept, set_aside: int, limits: Limits, now: float
) -> Iterator[Problem]:
    look, reasons, since = command("stats"), [], None
    if behind["ms"] > _BEHIND_AFTER_MS:
        message = (
            f"Summaries, counts and pruning are {duration_text(behind['ms'])} behind, "
            "so other problems may be missing from this list"
        )
        yield Problem("projector_behind", now - behind["ms"], message, look)
    elif kept.runs > limits.cap and kept.unjudged > max(limits.cap, 4 * limits.flood_from):
        reasons.append(f"Runs arrive faster than they are pruned: {kept.runs:,} are kept")
    if now - kept.live_pruned_at < _LIVE_PRUNED_LISTED_FOR_MS:
        reasons.append("Live work passed ten times RP_DAG_MAX_RUNS, and some of it was pruned")
        since = kept.live_pruned_at
    elif limits.max_bytes is not None and kept.size > limits.max_bytes:
        reasons.append("Pinned and live trees alone hold more than RP_DAG_MAX_BYTES")
    if reasons:
        yield Problem("retention_behind", since, ". ".join(reasons), look)
    if set_aside:
        message = f"{counted(set_aside, 'kept run')} could not be summarised: see the service's log"
        yield Problem("runs_set_aside", None, message, command("errors"))
