"""Which runs to list, and the SQL that finds them."""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import Annotated, Any

from domain.errors import InvalidError, quoted
from domain.log.entries import STATES
from domain.log.optional_fields import MAX_LABELS
from domain.log.search_text import read_phrase, read_words
from domain.log.tree.run import RunHead
from domain.method_filters import Condition, Filter
from domain.parameters import MAX_NUMBER, Param, Since, Until
from domain.text import column_text, folded
from domain.topic_patterns import check_pattern, texts_to_match
from projections.counts.origins import OWNER, Origins
from projections.counts.table import groups_in_scope
from projections.scope import request_scope
from projections.sql import Session
from projections.tree.loading import HEAD_COLUMNS


def _read_labels(given: list[str]) -> tuple[str, ...]:
    labels = tuple(dict.fromkeys(filter(None, given)))
    if len(labels) > MAX_LABELS:
        raise InvalidError(f"A run has at most {MAX_LABELS} labels", "label")
    if wrong := next((label for label in labels if "=" not in label), None):
        raise InvalidError(f"label must be NAME=VALUE, not {quoted(wrong)}", "label")
    return labels


_STATUS = Param(
    "Repeat it for runs of any of several. Silent runs are also running, and cancelled ones are "
    "also failed.",
    name="status",
    choices=(*STATES, "silent", "cancelled"),
    repeatable=True,
)
_MIN_DURATION = Param(
    "Milliseconds, or such as 5m. It includes runs that have been running that long.",
    format="duration",
)
_MAX_DURATION = Param("Without minDuration, only runs that have ended.", format="duration")
_WORDS = Param(
    "Up to 20 words or quoted phrases, each part of the run's id, workflow, error, labels, a "
    "value in its params, or its event's topic, id, headers or body.",
    name="q",
    parse=read_words,
)
_ERROR = Param(
    "A phrase in the error, whatever the case and accents. Quotes around it are dropped.",
    parse=read_phrase,
)
_LABEL = Param(
    "NAME=VALUE, exactly. A run must have them all.",
    name="label",
    repeatable=True,
    parse=_read_labels,
)
_TOPIC = Param(
    "The topic of the event that fired it. * stands for one segment, and a final > for the rest.",
    parse=check_pattern,
)
_CAUSED_BY = Param("A run's id: the runs fired by events that it, or a run below it, published.")

_UNHANDLED = Param(
    "Only runs with a failure that counts in failureRate: one that was not cancelled, handled or "
    "retried. It may be an earlier attempt's."
)
_FAILED_HERE = Param(
    "Only runs in which a failure began, as error groups count them, and not the parents that it "
    "ended. since and until then apply to when the run failed."
)


@dataclass(frozen=True)
class RunQuery:
    """Which runs to list. A run must match every field that is given."""

    statuses: Annotated[frozenset[str] | None, _STATUS] = None
    workflow: Annotated[str | None, Param("The script path.")] = None
    trigger_id: Annotated[str | None, Param("A trigger's id.", name="trigger")] = None
    owner: Annotated[str | None, OWNER] = None  # `Runs` turns it into `origins` first.
    since: Since = None
    until: Until = None
    min_duration: Annotated[int | None, _MIN_DURATION] = None
    max_duration: Annotated[int | None, _MAX_DURATION] = None
    roots_only: Annotated[bool, Param("Only runs that name no parent.", name="roots")] = False
    pinned: Annotated[
        bool | None, Param("Only the runs of pinned trees or, if false, of the others.")
    ] = None
    error: Annotated[str | None, _ERROR] = None
    words: Annotated[tuple[str, ...], _WORDS] = ()
    labels: Annotated[tuple[str, ...], _LABEL] = ()
    topic: Annotated[str | None, _TOPIC] = None
    caused_by: Annotated[str | None, _CAUSED_BY] = None  # `Runs` turns it into `ids` first.
    error_group: Annotated[str | None, Param("A group's id.")] = None
    unhandled: Annotated[bool, _UNHANDLED] = False
    failed_here: Annotated[bool, _FAILED_HERE] = False

    ids: list[str] | None = None
    origins: Origins | None = None
    workflows: list[str] | None = None  # Those in the scope. Listing and counting fill it in.
    running_since: tuple[float, float] | None = None  # Running runs that `duration` lets through.
    silent_before: float | None = None  # What "silent" means: not heard from since then.
    before: tuple[float, str] | None = None  # The start and id of the previous page's last run.
    selection: Filter | None = None  # From the original's methods.

    @property
    def duration(self) -> tuple[int, int] | None:
        """The least and the most, if either is given."""
        if self.min_duration is self.max_duration is None:
            return None
        most = MAX_NUMBER if self.max_duration is None else self.max_duration
        return self.min_duration or 0, most

    def at(self, now: float) -> "RunQuery":
        """A running run has lasted at least so long. Whether it will be short is not yet known."""
        if self.min_duration is None or not (duration := self.duration):
            return self
        return replace(self, running_since=(now - duration[1], now - duration[0]))

    @property
    def needs_summaries(self) -> bool:
        by_summary = (self.error, self.words, self.labels, self.error_group)
        by_event = (self.topic, self.caused_by)
        by_failure = (self.unhandled, self.failed_here)
        return any(by_summary + by_event + by_failure) or "cancelled" in (self.statuses or ())


_FEW_RUNS = 300

# The condition for each field of a RunQuery that the `runs` table answers. Each {} is a parameter.
_CONDITIONS = {
    "ids": "id IN {}",
    "workflow": "workflow = {}",
    "workflows": "workflow IN {}",
    "trigger_id": "trigger_id = {}",
}
# The + 0 and || '' stop the planner from using indexes that are not in start order.
_LASTED = "ended_at - started_at + 0 BETWEEN {} AND {}"
_RUNNING_SINCE = "status || '' = 'running' AND started_at BETWEEN {} AND {}"
# The statuses that are not stored. Each narrows one that is.
_DERIVED_STATUSES = {
    "silent": "status = 'running' AND (SELECT heard_at FROM members WHERE run_id = runs.id) < {}",
    "cancelled": "id IN (SELECT run_id FROM failures WHERE error_group = '')",
}
_FROM_ORIGINS = """id IN (
    WITH RECURSIVE owned (id) AS (
        SELECT id FROM runs WHERE trigger_id IN {}
        UNION SELECT id FROM runs WHERE workflow IN {} AND trigger_id IS NULL AND parent_id IS NULL
        UNION SELECT child.id FROM owned CROSS JOIN runs AS child
        WHERE child.parent_id = owned.id AND child.trigger_id IS NULL
    )
    SELECT id FROM owned
)"""
_PINNED = "id IN (SELECT run_id FROM members WHERE tree_id IN (SELECT tree_id FROM pins))"
# A run that is pruned or erased is gone at once, though its entries are deleted in slices.
IS_KEPT = "id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))"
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


def list_runs(session: Session, query: RunQuery, limit: int, offset: int = 0) -> list[RunHead]:
    """The latest start first. Runs that started together come in descending order of id."""
    source, order, values = _query_sql(_narrowed(session, _scoped(session, query)))
    sql = f"""
        SELECT {HEAD_COLUMNS} FROM (
            SELECT id, workflow, status, started_at, ended_at, parent_id, parent_node, node_count,
                reused
            FROM {source} ORDER BY {order} LIMIT :limit OFFSET :offset
        ) AS page CROSS JOIN members WHERE members.run_id = page.id
        ORDER BY started_at DESC, id DESC
    """
    return list(
        starmap(RunHead, session.rows_unprepared(sql, limit=limit, offset=offset, **values))
    )


def count_runs(session: Session, query: RunQuery) -> int:
    source, _, values = _query_sql(_narrowed(session, _scoped(session, query)))
    return int(session.rows_unprepared(f"SELECT count(*) FROM {source}", **values)[0][0])


def count_runs_by_workflow(session: Session, query: RunQuery) -> dict[str, int]:
    source, _, values = _query_sql(_narrowed(session, _scoped(session, query)))
    # The || '' stops the planner from reading every run through the workflow index.
    sql = f"SELECT workflow || '', count(*) FROM {source} GROUP BY 1"
    return dict(session.rows_unprepared(sql, **values))


def workflows_in_scope(session: Session) -> list[str] | None:
    """The workflows of stored runs that the request sees, or None if it sees them all."""
    scope = request_scope.get()
    if scope.workflows is None:
        return None
    # It steps from one name to the next in the index, so the number of runs does not matter.
    sql = """
        WITH RECURSIVE wanted (prefix) AS (ROWS(text)), names (prefix, name) AS (
            SELECT prefix, (SELECT min(workflow) FROM runs WHERE workflow >= prefix) FROM wanted
            UNION ALL
            SELECT prefix, (SELECT min(workflow) FROM runs WHERE workflow > name) FROM names
            WHERE strpos(name, prefix) = 1
        )
        SELECT name FROM names WHERE name IS NOT NULL
    """
    prefixes = {(column_text(pattern.partition("*")[0]),) for pattern in scope.workflows}
    rows = session.start(sql, list(prefixes))() if prefixes else []
    return sorted({name for (name,) in rows if scope.has_workflow(name)})


def _scoped(session: Session, query: RunQuery) -> RunQuery:
    if query.error_group and not groups_in_scope(session, [column_text(query.error_group)]):
        return replace(query, ids=[])
    return replace(query, workflows=workflows_in_scope(session))


def _narrowed(session: Session, query: RunQuery) -> RunQuery:
    """A scan in start order soon fills a page with a common value, but not with a rare one.

    So if an index finds only a few runs for a duration or a label, the query names those.
    """

    def some(sql: str, **values: object) -> list[str]:
        return [run_id for (run_id,) in session.rows(f"{sql} LIMIT {_FEW_RUNS}", **values)]

    if query.ids is not None:
        return query
    for label in query.labels if len(query.labels) > 1 else ():
        ids = some("SELECT run_id FROM labels WHERE label = :label", label=column_text(label))
        if len(ids) < _FEW_RUNS:
            return replace(query, ids=ids)
    if query.duration:
        sql = """
            SELECT id FROM runs
            WHERE ended_at IS NOT NULL AND ended_at - started_at BETWEEN :least AND :most
            ORDER BY ended_at - started_at
        """
        ids = some(sql, least=float(query.duration[0]), most=float(query.duration[1]))
        if since := query.running_since:
            sql = "SELECT id FROM runs WHERE status = 'running' AND started_at BETWEEN :a AND :b"
            ids += some(sql, a=float(since[0]), b=float(since[1]))
        if len(ids) < _FEW_RUNS:
            return replace(query, ids=ids)
    return query


def _query_sql(query: RunQuery) -> tuple[str, str, dict[str, object]]:
    """What follows FROM, what follows ORDER BY, and the parameters."""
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
    if query.origins:
        conditions.append(sql.bind(_FROM_ORIGINS, query.origins))
    if query.roots_only:
        conditions.append("parent_id IS NULL")
    if query.pinned is not None:
        conditions.append(_PINNED if query.pinned else f"NOT ({_PINNED})")
    if query.selection:
        conditions.append(sql.selection(query.selection))
    if query.unhandled or query.failed_here:
        conditions.append(_failure_condition(query, sql))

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
        f"{start} >= {{}}": None if query.failed_here else query.since,
        f"{start} <= {{}}": None if query.failed_here else query.until,
        f"({start}, {run_id}) < ({{}}, {{}})": query.before,
    }
    conditions += [sql.bind(bound, value) for bound, value in bounds.items() if value is not None]
    where = " AND ".join([*conditions, IS_KEPT])
    return f"{tables} WHERE {where}", f"{start} DESC, {run_id} DESC", sql.parameters


def _failure_condition(query: RunQuery, sql: "_Binder") -> str:
    """One failure must pass every test, since a run's attempts may have failed in several ways."""
    tests = ["handled = 0 AND error_group || '' <> ''"] if query.unhandled else []
    bounds: dict[str, object] = {"error_group = {}": query.error_group}
    if query.failed_here:
        tests.append("pattern IS NOT NULL")
        after_end = None if query.until is None else query.until + 1
        bounds |= {"failed_at >= {}": query.since, "failed_at < {}": after_end}
    tests += [sql.bind(bound, value) for bound, value in bounds.items() if value is not None]
    return f"id IN (SELECT run_id FROM failures WHERE {' AND '.join(tests)})"


def _summary_lookups(query: RunQuery, sql: "_Binder") -> list[tuple[str, str]]:
    """(table, condition), with those that an index narrows first."""
    lookups = [("labels", sql.bind("label = {}", label)) for label in query.labels]
    if query.error_group is not None:
        lookups.insert(0, ("failures", sql.bind("error_group = {}", query.error_group)))
    if query.topic is not None:
        tests = (
            f"strpos(segments, {sql.parameter(text)}) {'>' if is_held else '='} 0"
            for text, is_held in texts_to_match(query.topic).items()
        )
        lookups.append(("topics", " AND ".join(tests)))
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
