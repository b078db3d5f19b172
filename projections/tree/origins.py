"""What started each run. The projector counts by it, since a trigger's owner may change."""

from collections.abc import Collection

from projections.counts.model import trigger_key, workflow_key
from projections.sql import Session


def origins_of_runs(session: Session, run_ids: Collection[str]) -> dict[str, str]:
    """The key of the nearest trigger that a run or one above it names, or of its root's workflow.

    A run is left out if the record of one above it is missing.
    """
    sql = """
        WITH RECURSIVE above (id, parent_id, trigger_id, workflow) AS (
            SELECT id, parent_id, trigger_id, workflow FROM runs WHERE id IN :ids
            UNION
            SELECT runs.id, runs.parent_id, runs.trigger_id, runs.workflow
            FROM above CROSS JOIN runs WHERE runs.id = above.parent_id AND above.trigger_id IS NULL
        )
        SELECT id, parent_id, trigger_id, workflow FROM above
    """
    origins: dict[str, str] = {}
    children: dict[str, list[str]] = {}
    for run_id, parent_id, trigger_id, workflow in session.rows(sql, ids=list(run_ids)):
        if trigger_id is not None:
            origins[run_id] = trigger_key(trigger_id)
        elif parent_id is None:
            origins[run_id] = workflow_key(workflow)
        else:
            children.setdefault(parent_id, []).append(run_id)
    parents = list(origins)
    while parents:
        parent_id = parents.pop()
        for child_id in children.get(parent_id, ()):
            origins[child_id] = origins[parent_id]
            parents.append(child_id)
    return {run_id: origins[run_id] for run_id in run_ids if run_id in origins}
