"""Reading and writing the table of counts. Only the projector writes, so a change needs no lock.

A read gives only the counts of the workflows in the request's scope.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from domain import histogram
from projections.counts import model
from projections.counts.contributions import changed, into_merged_days
from projections.counts.model import ALL_WORKFLOWS, Counts, Quarters, RowKey, Series
from projections.scope import is_scoped, request_scope
from projections.sql import Row, Session

_KEY_COLUMNS = len(RowKey._fields)


class CompleteSince(NamedTuple):
    """The time since which nothing of each kind is missing from the counts, or 0 for always."""

    runs: float
    errors: float
    steps: float


def complete_since(session: Session) -> CompleteSince:
    sql = """
        SELECT activity_since, groups_since, greatest(steps_since, activity_since)
        FROM counts_complete
    """
    return CompleteSince._make(session.rows(sql)[0])


def workflow_keys(session: Session) -> list[str]:
    """The keys of the workflows that have counts of their own."""
    rows = session.rows("SELECT key FROM workflow_counts WHERE key <> ''")
    return [key for (key,) in rows if is_in_scope(key)]


def is_in_scope(key: str) -> bool:
    return request_scope.get().has_workflow(model.workflow_of(key)) if key else not is_scoped()


def has_room(session: Session) -> bool:
    """False if some workflow may have come when there was no room to count it apart."""
    [(counted,)] = session.rows("SELECT count(*) FROM workflow_counts WHERE key <> ''")
    return bool(counted < model.MAX_WORKFLOWS)


def is_counted(session: Session, key: str) -> bool:
    """False for a workflow that came when there was no room to count it apart."""
    if key == ALL_WORKFLOWS:  # A scope's total is made from its workflows' own counts.
        return is_in_scope(key) or has_room(session)
    return has_room(session) or key in workflow_keys(session)


def read_counts(
    session: Session, series: Series, keys: Collection[str], times: Sequence[Quarters]
) -> list[tuple[RowKey, Counts]]:
    sql = """
        WITH wanted (of_series, of_key, of_span, first, last)
        AS (ROWS(text, text, integer, bigint, bigint))
        SELECT series, key, span, quarter, name,
            done, failed, cancelled, handled, running, kept, kept_failed, durations
        FROM wanted CROSS JOIN counts
        WHERE series = of_series AND key = of_key AND span = of_span AND quarter BETWEEN first AND
            last
    """
    is_by_group = series in ("errors", "errors_by_origin")
    shown = keys if is_by_group else filter(is_in_scope, keys)
    rows = session.start(sql, [(series, key, *quarters) for key in shown for quarters in times])()
    if is_by_group and is_scoped():
        ids = [row[_KEY_COLUMNS - 1].partition(" ")[0] for row in rows]
        groups = groups_in_scope(session, set(ids))
        rows = [row for row, group_id in zip(rows, ids, strict=True) if group_id in groups]
    return list(map(_from_row, rows))


def groups_in_scope(session: Session, group_ids: Collection[str]) -> set[str]:
    """Those of these error groups that began in one of the scope's workflows."""
    if not is_scoped():
        return set(group_ids)
    sql = "SELECT id, workflow FROM error_groups WHERE id IN :ids"
    rows = session.rows(sql, ids=list(group_ids))
    own = set(filter(request_scope.get().has_workflow, {workflow for _, workflow in rows}))
    return {group_id for group_id, workflow in rows if workflow in own}


def keys_behind(session: Session, key: str) -> list[str]:
    """The keys whose counts add up to what the request may see of this one's."""
    return [key] if is_in_scope(key) else workflow_keys(session) if key == ALL_WORKFLOWS else []


def read_run_totals(
    session: Session, series: Series, key: str, times: Sequence[Quarters]
) -> list[tuple[RowKey, Counts]]:
    """The runs under a key, without durations. For a scope, ALL_WORKFLOWS adds up its workflows."""
    sql = """
        WITH wanted (of_series, of_key, of_span, first, last)
        AS (ROWS(text, text, integer, bigint, bigint))
        SELECT span, quarter, name,
            sum(done), sum(failed), sum(cancelled), sum(handled), sum(running), sum(kept)
        FROM wanted CROSS JOIN counts
        WHERE series = of_series AND key = of_key AND span = of_span AND quarter BETWEEN first AND
            last
        GROUP BY span, quarter, name
    """
    keys = keys_behind(session, key)
    rows = session.start(sql, [(series, own, *quarters) for own in keys for quarters in times])()
    return [(RowKey(series, key, *row[:3]), Counts(*map(int, row[3:]))) for row in rows]


def counts_at(session: Session, row_keys: Sequence[RowKey]) -> dict[RowKey, Counts]:
    sql = """
        WITH wanted (of_series, of_key, of_span, of_quarter, of_name)
            AS (ROWS(text, text, integer, bigint, text))
        SELECT series, key, span, quarter, name,
            done, failed, cancelled, handled, running, kept, kept_failed, durations
        FROM wanted CROSS JOIN counts
        WHERE series = of_series AND key = of_key AND span = of_span AND quarter = of_quarter
            AND name = of_name
    """
    return dict(map(_from_row, session.start(sql, row_keys)()))


def counts_of_groups(session: Session, group_ids: Collection[str]) -> dict[RowKey, Counts]:
    sql = """
        SELECT series, key, span, quarter, name,
            done, failed, cancelled, handled, running, kept, kept_failed, durations
        FROM counts WHERE series IN ('errors', 'errors_by_origin') AND key = ''
            AND substr(name, 1, strpos(name || ' ', ' ') - 1) IN :ids
    """
    return dict(map(_from_row, session.rows(sql, ids=list(group_ids))))


def counts_named(session: Session, names: Collection[tuple[Series, str]]) -> dict[RowKey, Counts]:
    """Every row of these names. No index leads to them, so this reads their whole series."""
    sql = """
        SELECT series, key, span, quarter, name,
            done, failed, cancelled, handled, running, kept, kept_failed, durations
        FROM counts WHERE series IN :series AND name IN :names
    """
    rows = session.rows(sql, series=list({s for s, _ in names}), names=[n for _, n in names])
    return {key: own for key, own in map(_from_row, rows) if (key.series, key.name) in names}


class RowChanges(NamedTuple):
    """Rows to store and to delete. They are worked out first, to keep the transaction short."""

    stored: list[Row]
    deleted: list[RowKey]

    def write(self, session: Session) -> None:
        sql = f"""
            INSERT INTO counts (
                series, key, span, quarter, name,
                done, failed, cancelled, handled, running, kept, kept_failed, durations, touched_at
            )
            ROWS(text, text, integer, bigint, text, {"bigint, " * 7}bytea, float8)
            ON CONFLICT (series, key, span, quarter, name) DO UPDATE SET
                done = excluded.done, failed = excluded.failed, cancelled = excluded.cancelled,
                handled = excluded.handled, running = excluded.running, kept = excluded.kept,
                kept_failed = excluded.kept_failed, durations = excluded.durations,
                touched_at = greatest(counts.touched_at, excluded.touched_at)
        """
        session.start(sql, self.stored)
        sql = """
            WITH wanted (series, key, span, quarter, name)
            AS (ROWS(text, text, integer, bigint, text))
            DELETE FROM counts WHERE (series, key, span, quarter, name) IN (SELECT * FROM wanted)
        """
        session.start(sql, self.deleted)


def row_changes(session: Session, changes: Mapping[RowKey, Counts], now: float) -> RowChanges:
    """Work out what the stored rows become when these amounts are added to them."""
    days = {model.day_of(row_key) for row_key in changes if row_key.span == model.HOUR_SPAN}
    stored, found = counts_at(session, [*changes, *days]), RowChanges([], [])
    for row_key, change in into_merged_days(changes, stored).items():
        if any(after := changed(stored.get(row_key, Counts()), change)):
            grew_at = float(now if max(change) > 0 else 0)  # Pruning makes no count last longer.
            found.stored.append(to_row(row_key, after, grew_at))
        else:
            found.deleted.append(row_key)
    return found


def to_row(row_key: RowKey, counts: Counts, grew_at: float) -> Row:
    return *row_key, *counts[:-1], histogram.pack(counts.durations), grew_at


def _from_row(row: Row) -> tuple[RowKey, Counts]:
    numbers = *row[_KEY_COLUMNS:-1], histogram.unpack(row[-1])
    return RowKey._make(row[:_KEY_COLUMNS]), Counts._make(numbers)
