"""Taking erased names out of the tables that outlive runs."""

from collections.abc import Collection, Iterator

import msgspec

from domain.log.names import ERASED, NameKind
from projections.counts.model import ALL_TIME, SPANS, RowKey, trigger_key, workflow_key
from projections.counts.slow_steps import noted_slow_steps
from projections.counts.table import counts_at
from projections.projector.fencing import FencedDatabase
from projections.sql import Session

_NAMES_A_WRITE = 20


def erase_queued_names(database: FencedDatabase) -> Iterator[None]:
    """Each request is deleted with its name, so that it leaves no word behind."""
    sql = """
        DELETE FROM names_to_erase WHERE id IN (SELECT id FROM names_to_erase LIMIT :limit)
        RETURNING kind, workflow, name
    """
    while True:
        with database.write() as session:
            names = session.rows(sql, limit=_NAMES_A_WRITE)
            for kind, workflow, name in names:
                _erase(session, kind, workflow, name)
            _drop_uncounted_slow_steps(session)
            session.rows("UPDATE projector SET journal_due = 1")
        if len(names) < _NAMES_A_WRITE:
            return
        yield


def erase_names_of_runs(session: Session, run_ids: list[str], dropped: Collection[RowKey]) -> None:
    """Finish an erasure whose counts have just been taken back.

    `dropped` are the all-time rows to which these runs' oldest attempts had added. If such a row
    has gone, no other run had that name.
    """
    session.rows("UPDATE last_runs SET run_id = '' WHERE run_id IN :ids", ids=run_ids)
    sql = "UPDATE action_details SET text = :erased WHERE kind = 'run' AND text IN :ids"
    session.rows(sql, erased=ERASED, ids=run_ids)
    sql = "DELETE FROM counts WHERE series = :series AND key = :key AND name = :name"
    for unused in set(dropped) - counts_at(session, list(dropped)).keys():
        session.rows(sql, series=unused.series, key=unused.key, name=unused.name)
    _drop_uncounted_slow_steps(session)


def _erase(session: Session, kind: NameKind, workflow: str, name: str) -> None:
    key = workflow_key(workflow)
    in_series = "DELETE FROM counts WHERE series IN :series AND key = :key"
    match kind:
        case "workflow":
            _erase_workflow(session, name)
        case "step":
            sql = f"{in_series} AND name = :name"
            session.rows(sql, series=["steps", "failing"], key=key, name=name)
        case "release":
            session.rows(f"{in_series} AND name = :name", series=["releases"], key=key, name=name)
            sql = f"{in_series} AND substr(name, strpos(name, ' ') + 1) = :name"
            session.rows(sql, series=["error_releases"], key=key, name=name)
        case "trigger":
            session.rows("DELETE FROM last_runs WHERE key = :key", key=trigger_key(name))
            sql = (
                "UPDATE error_groups SET first_trigger = NULL WHERE strpos(first_trigger, :id) > 0"
            )
            session.rows(sql, id=msgspec.json.encode(name).decode())
        case "run":
            session.rows("UPDATE last_runs SET run_id = '' WHERE run_id = :name", name=name)
        case "reason" if not workflow:
            for table in ("snoozes", "error_marks", "pins", "erasures"):
                sql = f"UPDATE {table} SET reason = :erased WHERE reason = :name"
                session.rows(sql, erased=ERASED, name=name)
    if kind in ("workflow", "run", "reason"):
        _erase_from_actions(session, kind, workflow, name)


def _erase_from_actions(session: Session, kind: NameKind, workflow: str, name: str) -> None:
    sql = "UPDATE action_details SET text = :erased WHERE kind = :kind AND text = :name"
    if not workflow:
        session.rows(sql, erased=ERASED, kind=kind, name=name)
        return
    sql += """ AND action_id IN (
        SELECT action_id FROM action_details WHERE kind = 'workflow' AND text = :workflow
    )"""
    session.rows(sql, erased=ERASED, kind=kind, name=name, workflow=workflow)


def _erase_workflow(session: Session, workflow: str) -> None:
    """Its runs stay in the totals of all workflows, and its failures in their groups."""
    key = workflow_key(workflow)
    sql = "DELETE FROM counts WHERE series IN :series AND key = :key"
    session.rows(sql, series=list(SPANS), key=key)
    for table in ("workflow_counts", "last_runs"):
        session.rows(f"DELETE FROM {table} WHERE key = :key", key=key)
    for table in ("results", "suspect_clocks"):
        session.rows(f"DELETE FROM {table} WHERE workflow = :workflow", workflow=workflow)
    sql = "UPDATE error_groups SET workflow = :erased WHERE workflow = :workflow"
    session.rows(sql, erased=ERASED, workflow=workflow)


def _drop_uncounted_slow_steps(session: Session) -> None:
    noted = {
        key: {RowKey("steps", key, ALL_TIME, 0, step.node): step for step in steps}
        for key, steps in noted_slow_steps(session).items()
    }
    counted = counts_at(session, [row_key for steps in noted.values() for row_key in steps])
    sql = "UPDATE workflow_counts SET slow_steps = nullif(:steps, '[]') WHERE key = :key"
    for key, steps in noted.items():
        left = [step for row_key, step in steps.items() if row_key in counted]
        if len(left) < len(steps):
            session.rows(sql, key=key, steps=msgspec.json.encode(left).decode())
