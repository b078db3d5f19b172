"""When each of a workflow's releases, as its runs' `release` label names them, first ran."""

from projections.counts.model import OTHER, QUARTER_MS, workflow_key
from projections.sql import Session


def first_runs_of_releases(session: Session, workflow: str) -> dict[str, int]:
    """Each time is the start of a quarter of an hour, since the counts are no finer."""
    sql = """
        SELECT name, min(quarter) FROM counts
        WHERE series = 'releases' AND key = :key AND span = 1 GROUP BY name
    """
    rows = session.rows(sql, key=workflow_key(workflow))
    return {name: quarter * QUARTER_MS for name, quarter in rows if name != OTHER}


def releases_with_error(session: Session, workflow: str, group_id: str) -> set[str]:
    """The releases on which this error has happened."""
    sql = """
        SELECT name FROM counts WHERE series = 'error_releases' AND key = :key AND span = 0
            AND quarter = 0 AND name > :after AND name < :before
    """
    # A name is the group's id, a space and the release. `!` is the character after the space.
    rows = session.rows(sql, key=workflow_key(workflow), after=group_id, before=f"{group_id}!")
    return {name.partition(" ")[2] for (name,) in rows}
