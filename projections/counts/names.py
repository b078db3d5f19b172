"""The names that outlive runs, and which kept runs still have each.

A table that keeps a name needs a line here, and one in projections/projector/erased_names.py.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from domain.batching import batches
from domain.log.erasure import NamePlan
from domain.log.names import ERASED, Name
from projections.counts.contributions import load_contributions
from projections.counts.model import ALL_TIME, MOST_NAMES, OTHER, Quarters, Series, workflow_of
from projections.counts.table import read_counts, workflow_keys
from projections.scope import is_scoped
from projections.sql import Session

_RUNS_READ_AT_ONCE = 500

# A key of `last_runs` or `workflow_counts` is = and a workflow, or ! and a trigger's id. A kept
# run's id goes with that run, and a stored trigger's id is in the history for good.
_OUTSIDE_THE_SERIES = """
    SELECT 'workflow', substr(key, 2) FROM workflow_counts WHERE key <> ''
    UNION ALL SELECT 'workflow', substr(key, 2) FROM last_runs WHERE substr(key, 1, 1) = '='
    UNION ALL SELECT 'workflow', workflow FROM error_groups
    UNION ALL SELECT 'workflow', workflow FROM results
    UNION ALL SELECT 'workflow', workflow FROM suspect_clocks
    UNION ALL SELECT 'trigger', substr(key, 2) FROM last_runs WHERE substr(key, 1, 1) = '!'
        AND substr(key, 2) NOT IN (SELECT trigger_id FROM trigger_events)
    UNION ALL SELECT 'run', run_id FROM last_runs
        WHERE NOT EXISTS (SELECT 1 FROM members WHERE members.run_id = last_runs.run_id)
    UNION ALL SELECT 'reason', reason FROM snoozes WHERE reason IS NOT NULL
    UNION ALL SELECT 'reason', reason FROM error_marks WHERE reason IS NOT NULL
    UNION ALL SELECT kind, text FROM action_details WHERE kind IN ('workflow', 'reason')
    UNION ALL SELECT kind, text FROM action_details WHERE kind = 'run'
        AND NOT EXISTS (SELECT 1 FROM members WHERE members.run_id = text)
"""

# A scoped token can erase only names that belong to its workflows.
_REASONS_BY_WORKFLOW = """
    SELECT own.text, reason.text FROM action_details AS reason JOIN action_details AS own
        ON own.action_id = reason.action_id AND own.kind = 'workflow'
    WHERE reason.kind = 'reason' AND NOT EXISTS (
        SELECT 1 FROM action_details AS other
        WHERE other.action_id = own.action_id AND other.kind = 'workflow' AND other.text <> own.text
    )
"""


def counted_names(session: Session) -> set[Name]:
    names = {Name(kind, "", name) for kind, name in session.rows(_OUTSIDE_THE_SERIES)}
    if is_scoped():
        names.update(Name("reason", *row) for row in session.rows(_REASONS_BY_WORKFLOW))
    keys = workflow_keys(session)
    for series in MOST_NAMES:
        rows = read_counts(session, series, keys, [Quarters(ALL_TIME, 0, 0)])
        names.update(_name_in(series, row_key.key, row_key.name) for row_key, _ in rows)
    return {name for name in names if name.name not in ("", OTHER, ERASED)}


def with_holders(session: Session, names: Collection[Name]) -> list[NamePlan]:
    holders: defaultdict[Name, Counter[str]] = defaultdict(Counter)
    for tree_id, own in _names_of_kept_runs(session, names):
        for name in own:
            holders[name][tree_id] += 1
    return [NamePlan(name, holders[name]) for name in sorted(names)]


def _names_of_kept_runs(
    session: Session, names: Collection[Name]
) -> Iterator[tuple[str, set[Name]]]:
    """The tree of each kept run that may have one of these names, and those that it has."""
    sql = """
        SELECT id, tree_id, workflow, coalesce(trigger_id, '') FROM runs CROSS JOIN members
        WHERE (workflow IN :workflows OR trigger_id IN :triggers) AND run_id = id AND state = 'kept'
    """
    workflows = {name.name if name.kind == "workflow" else name.workflow for name in names}
    triggers = [name.name for name in names if name.kind == "trigger"]
    runs = session.rows(sql, workflows=list(workflows), triggers=triggers) if names else []
    for part in batches(runs, lambda _: 1, _RUNS_READ_AT_ONCE):
        contributions = load_contributions(session, [run[0] for run in part])
        for run_id, tree_id, workflow, trigger_id in part:
            own = {Name("workflow", "", workflow), Name("trigger", "", trigger_id)} | {
                _name_in(count.series, attempt.key, count.name)
                for attempt in contributions.get(run_id, ())
                for count in attempt.increments
                if count.series in MOST_NAMES
            }
            yield tree_id, {name for name in own if name in names}


def _name_in(series: Series, key: str, name: str) -> Name:
    if series == "error_releases":  # The group's id comes first.
        return Name("release", workflow_of(key), name.partition(" ")[2])
    return Name("release" if series == "releases" else "step", workflow_of(key), name)
