"""Who erased, pinned, resolved, muted or snoozed what, as far as the caller's scope reaches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple, get_args

import msgspec

from domain.actions import ActionKind, Detail, DetailKind
from domain.parameters import Param, Since, Until
from domain.scope import UNSCOPED, Scope
from domain.text import column_text
from domain.times import from_ms, iso
from projections.cursors import read_cursor, write_cursor
from projections.scope import request_scope
from projections.spreadsheets import csv_lines
from projections.sql import Database, Row, Session

_ACTIONS_A_READ = 1000

_Place = tuple[Annotated[int, msgspec.Meta(ge=0, le=2**53)], str]


class ActionFilter(NamedTuple):
    kinds: Annotated[
        frozenset[str], Param(name="kind", choices=get_args(ActionKind), repeatable=True)
    ] = frozenset()
    actor: Annotated[str | None, Param()] = None
    workflow: Annotated[str | None, Param("The script's path.")] = None
    about: Annotated[
        str | None, Param("The id of a pinned run, an error group, a problem or a trigger.")
    ] = None
    since: Since = None
    until: Until = None
    newest_first: Annotated[
        bool, Param(name="order", choices={"oldest": False, "newest": True})
    ] = True


class ShownAction(msgspec.Struct, rename="camel"):
    id: str
    at: str
    actor: str
    kind: ActionKind
    reason: str | None
    runs: int | None
    planned_runs: int | None
    names: int | None
    until: str | None
    workflows: list[str]
    execution_id: str | None
    error_group: str | None
    problem_id: str | None
    problem_kind: str | None
    trigger_id: str | None
    ended_at: str  # When the last request of an erasure came. For the other kinds it is `at`.
    partial: bool  # It also concerned workflows outside the caller's scope, which are left out.


class ActionPage(msgspec.Struct, rename="camel"):
    items: list[ShownAction]
    next_cursor: str | None


class Actions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, wanted: ActionFilter, cursor: str | None, limit: int) -> ActionPage:
        return self._page(wanted, cursor, limit, request_scope.get())

    def every(self, wanted: ActionFilter) -> Iterator[ShownAction]:
        # The scope is read now, since a stream goes on after its request's scope has ended.
        scope = request_scope.get()

        def pages() -> Iterator[ShownAction]:
            cursor = None
            while True:
                page = self._page(wanted, cursor, _ACTIONS_A_READ, scope)
                yield from page.items
                if not (cursor := page.next_cursor):
                    return

        return pages()

    def _page(
        self, wanted: ActionFilter, cursor: str | None, limit: int, scope: Scope
    ) -> ActionPage:
        after = read_cursor(cursor, _Place) if cursor else None  # type: ignore[arg-type]
        with self._database.session() as session:
            places = _find(session, wanted, scope, after, limit + 1)
            items = _load(session, [action_id for _, action_id in places[:limit]], scope)
        return ActionPage(items, write_cursor(places[limit - 1]) if len(places) > limit else None)


def actions_csv(actions: Iterable[ShownAction]) -> Iterator[bytes]:
    columns = [field.encode_name for field in msgspec.structs.fields(ShownAction)]
    rows = (
        (msgspec.structs.asdict(action) | {"workflows": "\n".join(action.workflows)}).values()
        for action in actions
    )
    return csv_lines(columns, rows)


def _has(condition: str) -> str:
    return f"EXISTS (SELECT 1 FROM action_details d WHERE d.action_id = actions.id AND {condition})"


_CONDITIONS = {
    "kinds": "kind IN :kinds",
    "actor": "actor = :actor",
    "workflow": _has("d.kind = 'workflow' AND d.text = :workflow"),
    "about": _has("d.kind IN ('run', 'error_group', 'problem', 'trigger') AND d.text = :about"),
    "since": "at_ms >= :since",
    "until": "at_ms <= :until",
}


def _find(
    session: Session, wanted: ActionFilter, scope: Scope, after: _Place | None, limit: int
) -> list[Row]:
    """The time and id of each action that matches."""
    if wanted.workflow is not None and not scope.has_workflow(wanted.workflow):
        return []
    given = wanted._asdict() | {"kinds": sorted(wanted.kinds) or None}
    values = {
        name: column_text(value) if isinstance(value, str) else value
        for name in _CONDITIONS
        if (value := given[name]) is not None
    }
    conditions = ["part = 0", *(_CONDITIONS[name] for name in values)]
    if scope != UNSCOPED:
        conditions.append(_in_scope(scope))
        values |= {"workflows": _workflows_in(session, scope), "owners": sorted(scope.owners or ())}
    beyond, order = ("<", "DESC") if wanted.newest_first else (">", "ASC")
    if after:
        conditions.append(f"(at_ms, id) {beyond} (:at, :id)")
        values |= {"at": after[0], "id": column_text(after[1])}
    sql = f"""
        SELECT at_ms, id FROM actions WHERE {" AND ".join(conditions)}
        ORDER BY at_ms {order}, id {order} LIMIT :limit
    """
    return session.rows_unprepared(sql, limit=limit, **values)


def _in_scope(scope: Scope) -> str:
    """An action on a trigger must be on the caller's own, and so must one on a workflow."""
    own_workflow = _has("d.kind = 'workflow' AND d.text IN :workflows")
    own_trigger = _has("d.kind = 'owner' AND d.text IN :owners")
    any_workflow, any_trigger = _has("d.kind = 'workflow'"), _has("d.kind = 'trigger'")
    condition = f"({own_workflow} OR ({own_trigger} AND NOT {any_workflow}))"
    if scope.owners is not None:
        condition += f" AND ({own_trigger} OR NOT {any_trigger})"
    return condition


def _workflows_in(session: Session, scope: Scope) -> list[str]:
    rows = session.rows("SELECT DISTINCT text FROM action_details WHERE kind = 'workflow'")
    return [workflow for (workflow,) in rows if scope.has_workflow(workflow)]


def _load(session: Session, ids: list[str], scope: Scope) -> list[ShownAction]:
    sql = """
        SELECT id, kind, actor, min(at_ms), max(at_ms), CAST(sum(runs) AS bigint),
            CAST(sum(names) AS bigint), max(planned_runs), max(until_ms)
        FROM actions WHERE id IN :ids GROUP BY id, kind, actor
    """
    totals = {row[0]: row for row in session.rows(sql, ids=ids)}
    sql = """
        SELECT action_id, kind, text, runs FROM action_details WHERE action_id IN :ids
        ORDER BY part, number
    """
    details = defaultdict(list)
    for action_id, *detail in session.rows(sql, ids=ids):
        details[action_id].append(Detail(*detail))
    return [_shown(totals[action_id], details[action_id], scope) for action_id in ids]


def _shown(totals: Row, details: Sequence[Detail], scope: Scope) -> ShownAction:
    action_id, kind, actor, at, ended_at, runs, names, planned_runs, until = totals
    workflows = [detail for detail in details if detail.kind == "workflow"]
    own = [detail for detail in workflows if scope.has_workflow(detail.text)]
    if partial := len(own) < len(workflows):
        # The reason and the run may be another's.
        details = []
        runs, names, planned_runs = sum(detail.runs or 0 for detail in own), None, None

    def text(wanted: DetailKind) -> str | None:
        return "; ".join(dict.fromkeys(d.text for d in details if d.kind == wanted)) or None

    return ShownAction(
        id=action_id,
        at=iso(from_ms(at)),
        actor=actor,
        kind=kind,
        reason=text("reason"),
        runs=runs,
        planned_runs=planned_runs,
        names=names,
        until=until and iso(from_ms(until)),
        workflows=sorted({detail.text for detail in own}),
        execution_id=text("run"),
        error_group=text("error_group"),
        problem_id=text("problem"),
        problem_kind=text("problem_kind"),
        trigger_id=text("trigger"),
        ended_at=iso(from_ms(ended_at)),
        partial=partial,
    )
