"""The error groups of a period."""

from collections import Counter, defaultdict

import msgspec

from domain.log.entries import TriggerReference
from domain.text import column_text
from domain.times import LAST_MS
from projections.counts import tally
from projections.counts.counted import changed
from projections.counts.ports import CountView
from projections.counts.tally import ALL_WORKFLOWS, QUARTER_MS, Period, Quarters, Tally

TREND_POINTS = 24
LISTED_RELEASES = 20


class ShownGroup(msgspec.Struct, rename="camel", omit_defaults=True):
    id: str
    workflow: str
    node: str | None
    pattern: str | None  # None once no run of the group is kept.
    count: int
    handled: int
    kept: int
    first_seen_at: int
    last_seen_at: int
    new: bool
    runs: list[str]
    first_trigger: TriggerReference | None
    resolved: dict[str, object] | None = None
    muted: dict[str, object] | None = None
    releases: list[dict[str, object]] | None = None
    trend: list[int] | None = None
    trigger_edit: object = None


def error_groups(
    view: CountView,
    period: Period,
    workflow: str | None,
    limit: int | None,
    with_trends: bool,
    now: float,
) -> tuple[list[ShownGroup], dict[str, object]]:
    """The most frequent first, and what is known of the list."""
    since, until = period[0] or 0, LAST_MS if period[1] is None else period[1]
    counts = counts_by_group(view, since, until)
    seen = [
        group
        for group in view.groups_seen(since, until + 0.999)
        if counts.get(group.id, Tally()).failed > 0
        and (workflow is None or group.workflow == column_text(workflow))
    ]
    listed = sorted(seen, key=lambda g: (-counts[g.id].failed, -g.last_seen_at, g.id))[:limit]

    kept, nodes, patterns = defaultdict(list), {}, {}
    latest = view.latest_failures([group.id for group in listed])
    for group_id, run_id, _, node, pattern in sorted(
        latest, key=lambda row: row[2:0:-1], reverse=True
    ):
        kept[group_id].append(run_id)
        nodes[group_id], patterns[group_id] = node, pattern
    groups = [
        ShownGroup(
            group.id,
            group.workflow,
            nodes.get(group.id),
            patterns.get(group.id),
            counts[group.id].failed,
            counts[group.id].handled,
            counts[group.id].kept,
            int(group.first_seen_at),
            int(group.last_seen_at),
            group.first_seen_at >= since,
            kept[group.id],
            msgspec.json.decode(group.first_trigger or "null", type=TriggerReference | None),
        )
        for group in listed
    ]
    _add_marks(view, groups, now)
    _add_releases(view, groups, (since, until))
    if with_trends and groups:
        start = since or min(group.first_seen_at for group in groups)
        _add_trends(view, groups, start // QUARTER_MS, int(min(until, now)) // QUARTER_MS)
    about = {"totalCount": len(seen), **tally.coverage(period[0], view.complete_since().errors)}
    if set_aside := view.runs_set_aside():
        about |= {"partial": True, "setAside": set_aside}
    return groups, about


def counts_by_group(view: CountView, since: int, until: int) -> dict[str, Tally]:
    cells = view.cells("errors", [ALL_WORKFLOWS], tally.fewest_cells((since, until)))
    counts = {group_id: own for (_, group_id), own in tally.totals(cells).items()}
    # Counts are by the quarter of an hour. Kept runs show which of them lie outside the period.
    for ends in tally.margins((since, until)):
        for group_id, failures, handled in view.kept_failures(*ends):
            outside = Tally(failed=-failures, handled=-handled, kept=-failures)
            counts[group_id] = changed(counts.get(group_id, Tally()), outside)
    return counts


def _add_marks(view: CountView, groups: list[ShownGroup], now: float) -> None:
    by_id = {group.id: group for group in groups}
    for mark in (mark for mark in view.error_marks() if mark.group_id in by_id):
        shown: dict[str, object] = {"by": mark.by, "at": mark.at, "reason": mark.reason}
        if mark.kind == "resolved":
            returned_at = mark.returned_at and int(mark.returned_at)
            by_id[mark.group_id].resolved = shown | {"returnedAt": returned_at}
        elif mark.until > now:
            by_id[mark.group_id].muted = shown | {"until": int(mark.until)}


def _add_releases(view: CountView, groups: list[ShownGroup], period: Period) -> None:
    """The latest few in which each group failed, in the order of their appearance."""
    keys = {tally.workflow_key(group.workflow) for group in groups}
    cells = view.cells("error_releases", keys, [tally.quarters_of(period)])
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, own in sorted(cells):
        group_id, _, release = cell.name.partition(" ")
        counts[group_id][release] += own.failed
    for group in groups:
        latest = list(counts[group.id].items())[-LISTED_RELEASES:]
        group.releases = [{"release": name, "count": count} for name, count in latest] or None


def _add_trends(view: CountView, groups: list[ShownGroup], first: int, last: int) -> None:
    """Counts in equal parts of the period, which are whole quarters of an hour and end with it."""
    quarters = max(last - first + 1, 1)
    width = -(-quarters // TREND_POINTS)
    trends = {group.id: [0] * -(-quarters // width) for group in groups}
    for cell, own in view.cells(
        "errors", [ALL_WORKFLOWS], [Quarters(tally.QUARTER_SPAN, first, last)]
    ):
        if cell.name in trends:
            trends[cell.name][-1 - (last - cell.quarter) // width] += own.failed
    for group in groups:
        group.trend = trends[group.id]
