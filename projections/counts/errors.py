"""The error groups of a period. A group is in a scope if the workflow in which it began is."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from domain.log.entries import TriggerReference
from domain.log.error_marks import MarkKind
from domain.text import column_text
from domain.times import LAST_MS
from projections.counts import model
from projections.counts.contributions import changed
from projections.counts.model import ALL_WORKFLOWS, QUARTER_MS, Counts, Period, Quarters, RowKey
from projections.counts.origins import Origins, rows_from, unknown_owners
from projections.counts.table import complete_since, groups_in_scope, read_counts
from projections.scope import request_scope
from projections.sql import Row, Session
from projections.tree.origins import origins_of_runs

TREND_POINTS = 24
LISTED_RELEASES = 20

_EXAMPLES = 3
_EXAMPLES_SEARCHED = 100  # For an owner who shares the group with others.


class GroupTotal(NamedTuple):
    id: str
    workflow: str
    first_seen_at: float
    last_seen_at: float
    first_trigger: str | None  # As JSON.
    failures: int

    @property
    def first_trigger_id(self) -> str | None:
        trigger = self.first_trigger
        return msgspec.json.decode(trigger, type=TriggerReference).id if trigger else None


class ErrorMark(NamedTuple):
    group_id: str
    kind: MarkKind
    by: str
    at: int
    reason: str | None
    until: float  # When the mute ends, or the last failure that is resolved.
    returned_at: float | None


class KeptFailure(NamedTuple):
    group_id: str
    run_id: str
    start: float
    node: str | None
    pattern: str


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
    other_runs: int = 0  # Failures that are not the owner's. Only `releases` counts them.


def error_groups(
    session: Session,
    period: Period,
    workflow: str | None,
    origins: Origins | None,
    limit: int | None,
    with_trends: bool,
    now: float,
) -> tuple[list[ShownGroup], dict[str, object]]:
    """Return the groups, the most frequent first, and how complete the list is."""
    since, until = period[0] or 0, LAST_MS if period[1] is None else period[1]
    everyones = counts_by_group(session, since, until)
    counts = counts_by_group(session, since, until, origins) if origins else everyones
    candidates = [
        group
        for group in groups_seen(session, since, until + 0.999)
        if workflow is None or group.workflow == column_text(workflow)
    ]
    seen = [group for group in candidates if counts.get(group.id, Counts()).failed > 0]
    listed = sorted(seen, key=lambda g: (-counts[g.id].failed, -g.last_seen_at, g.id))[:limit]

    kept, nodes, patterns = defaultdict[str, list[str]](list), {}, {}
    ids = [group.id for group in listed]
    latest = latest_failures(session, ids, _EXAMPLES_SEARCHED if origins else _EXAMPLES)
    examples = _runs_from(session, origins, [failure.run_id for failure in latest])
    for group_id, run_id, _, node, pattern in sorted(
        latest, key=lambda failure: (failure.start, failure.run_id), reverse=True
    ):
        if run_id in examples and len(kept[group_id]) < _EXAMPLES:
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
            other_runs=max(everyones.get(group.id, Counts()).failed - counts[group.id].failed, 0),
        )
        for group in listed
    ]
    _add_marks(session, groups, now)
    _add_releases(session, groups, (since, until))
    if with_trends and groups:
        start = since or min(group.first_seen_at for group in groups)
        end = int(min(until, now))
        _add_trends(session, groups, origins, start // QUARTER_MS, end // QUARTER_MS)
    about = {"totalCount": len(seen), **model.coverage(period[0], complete_since(session).errors)}
    if set_aside := runs_set_aside(session):
        about |= {"partial": True, "setAside": set_aside}
    if origins:
        about |= _failures_without_origin(session, {g.id for g in candidates}, (since, until))
    return groups, about


def _runs_from(session: Session, origins: Origins | None, run_ids: list[str]) -> set[str]:
    if not origins or not run_ids:
        return set(run_ids)
    wanted, found = origins.names, origins_of_runs(session, run_ids)
    return {run_id for run_id, key in found.items() if model.origin_name(key) in wanted}


def _failures_without_origin(session: Session, ids: set[str], period: Period) -> dict[str, object]:
    def failures(series: model.Series) -> int:
        rows = read_counts(session, series, [ALL_WORKFLOWS], model.fewest_rows(period))
        return sum(own.failed for row_key, own in rows if row_key.name.partition(" ")[0] in ids)

    return unknown_owners(failures("errors"), failures("errors_by_origin"))


def _read_errors(
    session: Session, origins: Origins | None, times: list[Quarters]
) -> list[tuple[RowKey, Counts]]:
    if origins:
        return rows_from(origins, read_counts(session, "errors_by_origin", [ALL_WORKFLOWS], times))
    return read_counts(session, "errors", [ALL_WORKFLOWS], times)


def _in_scope(rows: list[Row]) -> list[GroupTotal]:
    scope = request_scope.get()
    return [group for group in map(GroupTotal._make, rows) if scope.has_workflow(group.workflow)]


def groups_seen(session: Session, since: float, until: float) -> list[GroupTotal]:
    sql = """
        SELECT id, workflow, first_seen_at, last_seen_at, first_trigger, failures FROM error_groups
        WHERE last_seen_at >= :since AND first_seen_at <= :until
    """
    return _in_scope(session.rows(sql, since=since, until=until))


def groups_with_ids(session: Session, group_ids: Collection[str]) -> list[GroupTotal]:
    sql = """
        SELECT id, workflow, first_seen_at, last_seen_at, first_trigger, failures FROM error_groups
        WHERE id IN :ids
    """
    return _in_scope(session.rows(sql, ids=list(group_ids))) if group_ids else []


def latest_failures(
    session: Session, group_ids: Collection[str], most: int = _EXAMPLES
) -> list[KeptFailure]:
    """The last few kept runs of each group."""
    latest = f"""
        FROM failures AS own WHERE error_group = wanted.id AND pattern IS NOT NULL
            AND (SELECT state FROM members WHERE members.run_id = own.run_id) = 'kept'
        ORDER BY start DESC, run_id DESC LIMIT {most}
    """
    if session.dialect == "postgresql":
        joined = f", LATERAL (SELECT * {latest}) AS latest"
    else:  # SQLite has no LATERAL.
        joined = f"""
            CROSS JOIN failures
            WHERE error_group || '' = wanted.id AND run_id IN (SELECT run_id {latest})
        """
    sql = f"""
        WITH wanted (id) AS (ROWS(text))
        SELECT wanted.id, run_id, start, node, pattern FROM wanted {joined}
    """
    return list(map(KeptFailure._make, session.start(sql, [(i,) for i in group_ids])()))


def error_marks(session: Session) -> list[ErrorMark]:
    sql = "SELECT group_id, kind, actor, at_ms, reason, until_ms, returned_at FROM error_marks"
    marks = list(map(ErrorMark._make, session.rows(sql)))
    groups = groups_in_scope(session, {mark.group_id for mark in marks})
    return [mark for mark in marks if mark.group_id in groups]


def runs_set_aside(session: Session) -> int:
    """Count the kept runs that could not be summarised, and so are in no error group."""
    sql = """
        SELECT (SELECT workflow FROM runs WHERE id = run_id), count(*) FROM summaries
        WHERE set_aside = 1 GROUP BY 1
    """
    scope = request_scope.get()
    return sum(runs for workflow, runs in session.rows(sql) if scope.has_workflow(workflow or ""))


def counts_by_group(
    session: Session, since: int, until: int, origins: Origins | None = None
) -> dict[str, Counts]:
    rows = _read_errors(session, origins, model.fewest_rows((since, until)))
    counts = {group_id: own for (_, group_id), own in model.totals(rows).items()}
    # Counts are by the quarter of an hour. Kept runs show which of them lie outside the period.
    sql = """
        SELECT error_group, handled, run_id FROM failures
        WHERE failed_at >= :since AND failed_at < :before AND pattern IS NOT NULL
    """
    for start, end in model.margins((since, until)):
        failed = [row for row in session.rows(sql, since=start, before=end) if row[0] in counts]
        own = _runs_from(session, origins, [run_id for *_, run_id in failed])
        alike = Counter((group_id, handled) for group_id, handled, i in failed if i in own)
        for (group_id, handled), failures in alike.items():
            outside = Counts(failed=-failures, handled=-handled * failures, kept=-failures)
            counts[group_id] = changed(counts[group_id], outside)
    return counts


def _add_marks(session: Session, groups: list[ShownGroup], now: float) -> None:
    by_id = {group.id: group for group in groups}
    for mark in (mark for mark in error_marks(session) if mark.group_id in by_id):
        shown: dict[str, object] = {"by": mark.by, "at": mark.at, "reason": mark.reason}
        if mark.kind == "resolved":
            returned_at = mark.returned_at and int(mark.returned_at)
            by_id[mark.group_id].resolved = shown | {"returnedAt": returned_at}
        elif mark.until > now:
            by_id[mark.group_id].muted = shown | {"until": int(mark.until)}


def _add_releases(session: Session, groups: list[ShownGroup], period: Period) -> None:
    """Add the last few releases in which each group failed, in the order of their appearance."""
    keys = {model.workflow_key(group.workflow) for group in groups}
    rows = read_counts(session, "error_releases", keys, [model.quarters_of(period)])
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row_key, own in sorted(rows):
        group_id, _, release = row_key.name.partition(" ")
        counts[group_id][release] += own.failed
    for group in groups:
        latest = list(counts[group.id].items())[-LISTED_RELEASES:]
        group.releases = [{"release": name, "count": count} for name, count in latest] or None


def _add_trends(
    session: Session, groups: list[ShownGroup], origins: Origins | None, first: int, last: int
) -> None:
    """Count each group in equal parts of the period, each made of whole quarters of an hour."""
    quarters = max(last - first + 1, 1)
    width = -(-quarters // TREND_POINTS)
    trends = {group.id: [0] * -(-quarters // width) for group in groups}
    for row_key, own in _read_errors(session, origins, [Quarters(model.QUARTER_SPAN, first, last)]):
        if row_key.name in trends:
            trends[row_key.name][-1 - (last - row_key.quarter) // width] += own.failed
    for group in groups:
        group.trend = trends[group.id]
