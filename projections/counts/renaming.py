"""Renaming the counts of steps and releases, after a change in how their names are made."""

from collections import defaultdict
from collections.abc import Mapping

from projections.counts.contributions import decode, encode
from projections.counts.model import (
    MOST_NAMES,
    Counts,
    RowKey,
    Series,
    counted_kind,
    counted_release,
    total,
)
from projections.counts.table import RowChanges, counts_named, row_changes
from projections.sql import Session
from rp_dag_client.secrets import MASK

# A counted step has * where its name had an id, which may have been all or part of a secret.
_AN_ID = "0123456789" * 4
_SUMMARIES_AT_ONCE = 500

Renames = Mapping[tuple[Series, str], str]


def rename_counts(session: Session, new_group_ids: Mapping[str, str]) -> set[str]:
    """Mask the counted names, and follow regrouped errors. Return the kept runs that have one."""
    sql = "SELECT DISTINCT series, name FROM counts WHERE series IN :series"
    renames = {
        (series, name): new
        for series, name in session.rows(sql, series=list(MOST_NAMES))
        if (new := _new_name(series, name, new_group_ids)) != name
    }
    if not renames:
        return set()
    _move_rows(session, renames)
    # The projector notes the slowed steps again when it starts.
    session.rows("UPDATE workflow_counts SET slow_steps = NULL")
    # The old names may be left in SQLite's files.
    session.rows("UPDATE projector SET journal_due = 1")
    return _rename_contributions(session, renames)


def _new_name(series: Series, name: str, new_group_ids: Mapping[str, str]) -> str:
    if series == "releases":
        return counted_release(name)
    if series == "error_releases":
        group_id, gap, release = name.partition(" ")
        return new_group_ids.get(group_id, group_id) + gap + counted_release(release)
    kind = counted_kind(name.replace("*", _AN_ID))
    return kind if kind.count(MASK) > name.count(MASK) else name


def _move_rows(session: Session, renames: Renames) -> None:
    old = counts_named(session, renames)
    moved: defaultdict[RowKey, list[Counts]] = defaultdict(list)
    for row_key, counts in old.items():
        moved[row_key._replace(name=renames[row_key.series, row_key.name])].append(counts)
    [(now,)] = session.rows("SELECT max(touched_at) FROM counts")
    RowChanges(stored=[], deleted=list(old)).write(session)
    row_changes(session, {key: total(own) for key, own in moved.items()}, now).write(session)


def _rename_contributions(session: Session, renames: Renames) -> set[str]:
    """What a kept run added must be taken back from the rows that now hold it."""
    page = """
        SELECT run_id, contributions FROM summaries WHERE run_id > :after
        ORDER BY run_id LIMIT :most
    """
    update = "UPDATE summaries SET contributions = :text WHERE run_id = :run_id"
    renamed, after = set[str](), ""
    while rows := session.rows(page, after=after, most=_SUMMARIES_AT_ONCE):
        for run_id, text in rows:
            attempts = decode(text)
            for increments in (attempt.increments for attempt in attempts):
                for position, count in enumerate(increments):
                    if name := renames.get((count.series, count.name)):
                        increments[position] = count._replace(name=name)
                        renamed.add(run_id)
            if run_id in renamed:
                session.rows(update, run_id=run_id, text=encode(attempts).decode())
        after = rows[-1][0]
    return renamed
