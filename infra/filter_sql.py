"""Filters as SQL. Values only ever travel as parameters."""

from domain.entries import column_text
from domain.filters import Condition, Filter

_COLUMNS = {
    "id": "id",
    "workflow": "workflow",
    "status": "status",
    "startedAt": "started_at",
    "trigger": "trigger_id",
    "parent": "parent_id",
    "error": "error",
    "duration": "ended_at - started_at + 0",  # The + 0 keeps it off its index.
    "heardAt": "(SELECT heard_at FROM members WHERE run_id = runs.id)",
    "position": "(started_at, id)",
}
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
    "absent": "{column} IS NULL",
    "mentions": "strpos(lower({column}), {}) > 0",
    "before": "{column} < ({}, {})",
}
_FAR = 10**300


def where_clause(selection: Filter) -> tuple[str, dict[str, object]]:
    parameters: dict[str, object] = {}

    def bind(value: object) -> str:
        name = f"value{len(parameters)}"
        parameters[name] = _as_stored(value)
        return f":{name}"

    def sql(part: Filter) -> str:
        if isinstance(part, Condition):
            template = _OPERATORS[part.operator]
            value = folded(part.value) if part.operator == "mentions" else part.value
            values = value if template.count("{}") == 2 else [value] * template.count("{}")
            return template.format(*map(bind, values), column=_COLUMNS[part.field])
        inner = f" {'OR' if part.joiner == 'OR' else 'AND'} ".join(map(sql, part.parts)) or "true"
        return f"NOT ({inner})" if part.joiner == "NOT" else f"({inner})"

    return sql(selection), parameters


def folded(text: str) -> str:
    """As SQL's lower() leaves it in both databases: only A to Z change."""
    return text.encode().lower().decode()


def _as_stored(value: object) -> object:
    if isinstance(value, list):
        return [_as_stored(item) for item in value]
    if isinstance(value, str):
        return column_text(value)
    if isinstance(value, int):
        return float(max(-_FAR, min(value, _FAR)))
    return value
