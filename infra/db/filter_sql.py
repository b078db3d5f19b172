"""A RunQuery as SQL. Users' values are always parameters, never SQL."""

from typing import Any

from domain.filters import Condition, Filter
from domain.text import column_text, folded
from projections.runs.ports import RunQuery

# The condition for each field of a RunQuery that the `runs` table answers. Each {} is a parameter.
_CONDITIONS = {
    "ids": "id IN {}",
    "workflow": "workflow = {}",
    "trigger_id": "trigger_id = {}",
    "roots_only": "parent_id IS NULL",
}
# The + 0 and || '' stop the planner from using indexes that are not in start order.
_LASTED = "ended_at - started_at + 0 BETWEEN {} AND {}"
_RUNNING_SINCE = "status || '' = 'running' AND started_at BETWEEN {} AND {}"
# The statuses that are not stored. Each narrows one that is.
_DERIVED_STATUSES = {
    "silent": "status = 'running' AND (SELECT heard_at FROM members WHERE run_id = runs.id) < {}",
    "cancelled": "id IN (SELECT run_id FROM failures WHERE error_group = '')",
}
_PINNED = "id IN (SELECT run_id FROM members WHERE tree_id IN (SELECT tree_id FROM pins))"
# A run that is pruned or erased is gone at once, though its entries are deleted in slices.
_NOT_HIDDEN = "id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))"
# The original's filter language.
_COLUMNS = {"id": "id", "workflow": "workflow", "status": "status", "startedAt": "started_at"}
# Not LIKE: it ignores case in SQLite, and gives % and _ a meaning.
_OPERATORS = {
    "eq": "{column} = {}",
    "notEq": "{column} <> {}",
    "in": "{column} IN {}",
    "notIn": "NOT ({column} IN {})",
    "contains": "strpos({column}, {}) > 0",
    "startsWith": "strpos({column}, {}) = 1",
    "gt": "{column} > {}",
    "gte": "{column} >= {}",
    "lt": "{column} < {}",
    "lte": "{column} <= {}",
    "between": "{column} BETWEEN {} AND {}",
}
_LARGEST_NUMBER = 10**300


def query_sql(query: RunQuery) -> tuple[dict[str, str], dict[str, object]]:
    """The fragments of `list_runs` and `count_runs`, and their parameters."""
    sql = _Binder()
    conditions = [
        sql.bind(template, value)
        for field, template in _CONDITIONS.items()
        if (value := getattr(query, field)) is not None
    ]
    if query.statuses:
        either = (sql.status(status, query.silent_before) for status in sorted(query.statuses))
        conditions.append(f"({' OR '.join(either)})")
    if query.duration:
        running = sql.bind(_RUNNING_SINCE, query.running_since) if query.running_since else "false"
        conditions.append(f"({sql.bind(_LASTED, query.duration)} OR {running})")
    if query.pinned is not None:
        conditions.append(_PINNED if query.pinned else f"NOT ({_PINNED})")
    if query.selection:
        conditions.append(sql.selection(query.selection))

    # The first of these tables is read in order, in place of `runs`. The others are looked up.
    lookups = _summary_lookups(query, sql)
    tables, start, run_id = "runs", "started_at", "id"
    if lookups and query.ids is None:
        table, condition = lookups.pop(0)
        tables, start, run_id = f"{table} AS found CROSS JOIN runs", "found.start", "found.run_id"
        conditions += [condition, "runs.id = found.run_id"]
    conditions += [
        f"EXISTS (SELECT 1 FROM {table} WHERE run_id = runs.id AND {condition})"
        for table, condition in lookups
    ]
    bounds = {
        f"{start} >= {{}}": query.since,
        f"{start} <= {{}}": query.until,
        f"({start}, {run_id}) < ({{}}, {{}})": query.before,
    }
    conditions += [sql.bind(bound, value) for bound, value in bounds.items() if value is not None]
    where = " AND ".join([*conditions, _NOT_HIDDEN])
    return {"tables": tables, "where": where, "start": start, "id": run_id}, sql.parameters


def _summary_lookups(query: RunQuery, sql: "_Binder") -> list[tuple[str, str]]:
    """(table, condition), with those that an index narrows first."""
    lookups = [("labels", sql.bind("label = {}", label)) for label in query.labels]
    if query.error_group is not None:
        lookups.insert(0, ("failures", sql.bind("error_group = {}", query.error_group)))
    texts = [sql.bind("strpos(text, {}) > 0", word) for word in query.words]
    if query.error is not None:
        texts.append(f"strpos(error, {sql.parameter(folded(query.error))}) > 0")
    return [*lookups, ("summaries", " AND ".join(texts))] if texts else lookups


class _Binder:
    def __init__(self) -> None:
        self.parameters: dict[str, object] = {}

    def parameter(self, value: object) -> str:
        self.parameters[name := f"value{len(self.parameters)}"] = value
        return f":{name}"

    def bind(self, template: str, value: Any) -> str:
        """Text is cut as it is in the columns."""
        items = value if template.count("{}") == 2 else [value] * template.count("{}")
        return template.format(*(self.parameter(_as_stored(item)) for item in items))

    def status(self, status: str, silent_before: float | None) -> str:
        if status in _DERIVED_STATUSES:
            return self.bind(_DERIVED_STATUSES[status], silent_before)
        return self.bind("status = {}", status)

    def selection(self, part: Filter) -> str:
        if isinstance(part, Condition):
            template = _OPERATORS[part.operator].replace("{column}", _COLUMNS[part.field])
            return self.bind(template, part.value)
        joiner = " OR " if part.joiner == "OR" else " AND "
        inner = joiner.join(map(self.selection, part.parts)) or "true"
        return f"NOT ({inner})" if part.joiner == "NOT" else f"({inner})"


def _as_stored(value: object) -> object:
    if isinstance(value, list):
        return [_as_stored(item) for item in value]
    if isinstance(value, str):
        return column_text(value)
    if isinstance(value, int):
        return float(max(-_LARGEST_NUMBER, min(value, _LARGEST_NUMBER)))
    return value
