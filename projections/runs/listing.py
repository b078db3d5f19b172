"""Lists of runs, and single entries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Annotated, NamedTuple

import msgspec

from domain import jsontext
from domain.errors import InvalidError, NotFoundError, UnknownRunError, counted, quoted
from domain.log.keys import MAX_SEQ, is_execution_id
from domain.log.optional_fields import OUTCOME, RUN_DETAILS
from domain.log.tree.facts import Facts
from domain.log.tree.marks import with_shown_state
from domain.log.tree.run import RunHead, earlier_attempts
from domain.parameters import Cursor, Param, Payloads
from domain.text import column_text
from projections.counts.origins import Origins
from projections.counts.table import groups_in_scope
from projections.cursors import read_cursor, write_cursor
from projections.projector.lag import Lag
from projections.runs import previews
from projections.runs.chains import follow_chain
from projections.runs.node_search import NodeSearch, Progress
from projections.runs.query import RunQuery, count_runs, list_runs
from projections.scope import is_scoped
from projections.sql import Database, Session
from projections.tree.entries import (
    PAGE_BYTES,
    array_of,
    fetch_node,
    fetch_record,
    fetch_records,
    with_derived,
)
from projections.tree.loading import (
    HEAD_COLUMNS,
    Ancestor,
    ancestors_of,
    load_descendants,
    load_heads,
    load_replaced,
)
from projections.tree.payloads import bare_run
from projections.tree.silence import Silence, facts_of_silent
from projections.tree.whole import MAX_WHOLE_BYTES

# A read waits only this long for the projector if error groups are all that it would lack.
_BRIEF_WAIT_SECONDS = 0.5
_EVENT_NOT_LOGGED = "This run has no copy of its event: the runtime logged no headers or body."


@dataclass(frozen=True)
class RunPageRequest:
    cursor: Cursor = None
    limit: Annotated[int, Param(least=1, most=1000)] = 50
    payloads: Payloads = True
    in_nodes: Annotated[
        bool,
        Param(
            "With nodes, q looks in all that is stored of each run and its nodes, for about a "
            "second a request. A page may be empty and still have a nextCursor.",
            name="in",
            choices={"runs": False, "nodes": True},
        ),
    ] = False
    count: Annotated[bool, Param("Add totalCount.")] = False


class _Place(NamedTuple):
    """A cursor: the last run of a page, or the run whose nodes were being searched."""

    started_at: float | None  # None for a run without a record.
    id: str
    progress: Progress | None = None


class Runs:
    def __init__(
        self,
        database: Database,
        lag: Lag,
        silence: Silence,
        origins_of: Callable[[str | None], Origins | None],
    ) -> None:
        """`origins_of` says what starts an owner's runs, which only the triggers know."""
        self._origins_of = origins_of
        self._lag = lag
        self._database = database
        self._silence = silence

    def page(self, query: RunQuery, request: RunPageRequest) -> dict[str, object]:
        query = replace(query, origins=self._origins_of(query.owner))
        place = read_cursor(request.cursor, _Place) if request.cursor else None
        in_nodes = request.in_nodes and bool(query.words)
        if place and place.progress and not (in_nodes and place.progress.fits(query.words)):
            raise InvalidError("cursor is not a nextCursor of this search", "cursor")
        before = (place.started_at, place.id) if place and place.started_at is not None else None
        rest = replace(query, before=before, words=() if in_nodes else query.words)
        behind = self._lag.wait(None if rest.needs_summaries else _BRIEF_WAIT_SECONDS)
        with self._database.session() as session:
            if query.caused_by:
                ids = _caused_by(session, query.caused_by)
                query, rest = replace(query, ids=ids), replace(rest, ids=ids)
            search = NodeSearch(session, query.words)
            found = self._listed(session, rest, request.limit + 1)
            if in_nodes:
                resumed = {place.id: place.progress} if place and place.progress else {}
                unfinished = self._listed(session, RunQuery(ids=list(resumed) if before else []), 2)
                # No filter can match a run without a record. Such runs come first, so that one
                # whose record arrives between two pages is not passed over.
                strays = _without_record(session, place) if rest == RunQuery() else ()
                found = search.matches(chain(strays, unfinished, found), resumed)
            listed = list(islice(found, request.limit + 1))
            shown = dict(listed[: request.limit])
            lost = [{"id": run.id} | shown.pop(run) for run in list(shown) if not run.status]
            items = _items(session, shown, request.payloads)
            total = self._count(session, query) if request.count and not in_nodes else None
        taken = len(lost) + len(items)
        stop = (listed[taken - 1][0], None) if taken < len(listed) else search.stopped_at
        cursor = stop and write_cursor(_Place(stop[0].started_at, stop[0].id, stop[1]))
        page: dict[str, object] = {"items": array_of(items), "nextCursor": cursor, **behind}
        if in_nodes:
            page["stoppedEarly"] = stop is not None and stop is search.stopped_at
            page |= {"withoutRecord": lost} if lost else {}
        return {**page, "totalCount": total} if request.count else page

    def silent_count(self) -> int:
        with self._database.session() as session:
            return self._count(session, RunQuery(statuses=frozenset(["silent"])))

    def facts_of(self, run_ids: list[str]) -> dict[str, Facts]:
        """The facts about silence for each of these runs that is still kept."""
        with self._database.session() as session:
            listed = self._listed(session, RunQuery(ids=run_ids), len(run_ids) + 1)
            return {run.id: facts for run, facts in listed}

    def slice(self, query: RunQuery, offset: int, limit: int) -> tuple[msgspec.Raw, int]:
        """Runs by offset, with the number that match."""
        items, size = [], 0
        with self._database.session() as session:
            for _, record in fetch_records(session, list_runs(session, query, limit, offset)):
                items.append(record)
                size += len(record)
                if size > MAX_WHOLE_BYTES:
                    limit_mib = MAX_WHOLE_BYTES // 2**20
                    raise InvalidError(f"These runs pass {limit_mib} MiB; lower the limit", "limit")
            return array_of(items), count_runs(session, query)

    def run(self, run_id: str) -> tuple[bytes, Facts]:
        """The run's record, and what is derived about it."""
        if is_execution_id(run_id):
            behind = self._lag.wait(_BRIEF_WAIT_SECONDS)
            with self._database.session() as session:
                for run, facts in self._listed(session, RunQuery(ids=[run_id]), 2):
                    record, above = fetch_record(session, run), ancestors_of(session, run_id)
                    failure = _failure_facts(run, record, error_groups_of(session, [run_id]))
                    chain_facts = _chain_facts(session, run, record, above, bool(behind))
                    facts |= failure | chain_facts | _attempt_facts(session, run) | behind
                    if event := jsontext.decode(record, RUN_DETAILS).event:
                        facts["event"] = {"notice": event.notice}
                    sql = "SELECT 1 FROM summaries WHERE run_id = :id AND set_aside + 0 = 1"
                    if session.rows(sql, id=run_id):
                        facts["setAside"] = True
                    return record, facts | {"ancestors": above}
        raise UnknownRunError(run_id)

    def chain(self, run_id: str) -> dict[str, object]:
        """What the events of a run that succeeded have led to, as members of `why`."""
        behind = self._lag.wait(_BRIEF_WAIT_SECONDS)
        with self._database.session() as session:
            ids = _caused_by(session, run_id)
            found = follow_chain(session, run_id, ids, bool(behind)) if ids else None
            return {"chain": found, **behind}

    def event(self, run_id: str, earlier: int) -> dict[str, object]:
        """The event of the run's latest attempt, or of one that many before it."""
        with self._database.session() as session:
            runs = list_runs(session, RunQuery(ids=[run_id]), 1) if is_execution_id(run_id) else []
            if not runs:
                raise UnknownRunError(run_id)
            attempts = [*runs, *_earlier_attempts(session, runs[0])]
            if earlier >= len(attempts):
                kept = counted(len(attempts) - 1, "earlier attempt")
                raise NotFoundError(f"Run {quoted(run_id)} has {kept}")
            run = jsontext.decode(fetch_record(session, attempts[earlier]), RUN_DETAILS)
        if event := run.event:
            return {"cause": run.cause, "event": run.raw_event, "notice": event.notice}
        notice = _EVENT_NOT_LOGGED if run.cause else "This run has no event."
        return {"cause": run.cause, "event": None, "notice": notice}

    def node(self, run_id: str, seq: int) -> bytes:
        if is_execution_id(run_id) and 1 <= seq <= MAX_SEQ:
            with self._database.session() as session:
                if entry := fetch_node(session, run_id, seq):
                    return entry
        raise NotFoundError(f"Run {quoted(run_id)} has no node with that seq")

    def _count(self, session: Session, query: RunQuery) -> int:
        statuses = query.statuses or frozenset()
        if "silent" not in statuses or "running" in statuses:
            return count_runs(session, replace(query, silent_before=self._silence.cutoff()))
        silent = self._listed(session, replace(query, statuses=frozenset(["silent"])), 1000)
        others = statuses - {"silent"}
        return sum(1 for _ in silent) + (
            count_runs(session, replace(query, statuses=others)) if others else 0
        )

    def _listed(
        self, session: Session, query: RunQuery, step: int
    ) -> Iterator[tuple[RunHead, Facts]]:
        """The runs that match, fetched `step` at a time and then in growing steps.

        SQL can tell that a run itself is quiet. It is silent only if its descendants are too,
        which is checked here.
        """
        query = replace(query, silent_before=self._silence.cutoff())
        only_silent = query.statuses and "running" not in query.statuses
        while True:
            runs = list_runs(session, query, step)
            silent = facts_of_silent(session, runs, self._silence)
            yield from (
                (run, silent.get(run.id, {}))
                for run in runs
                if not (only_silent and run.status == "running") or run.id in silent
            )
            if len(runs) < step:
                return
            query, step = replace(query, before=(runs[-1].started_at or 0, runs[-1].id)), step * 2


def _without_record(session: Session, place: _Place | None) -> Iterator[tuple[RunHead, Facts]]:
    """The runs of which only nodes have arrived. They have no workflow, so no scope holds them."""
    if is_scoped():
        return iter(())
    sql = f"""
        SELECT {HEAD_COLUMNS} FROM members LEFT JOIN runs ON id = run_id
        WHERE record_commits = 0 AND last_seq > 0 AND state = 'kept' AND run_id >= :first
        ORDER BY run_id
    """
    finished = place.id if place and not place.progress else None
    rows = session.rows(sql, first=column_text(place.id) if place else "")
    return ((RunHead(*row), {}) for row in rows if row[0] != finished)


def error_groups_of(session: Session, run_ids: list[str]) -> dict[str, str]:
    sql = """
        SELECT run_id, error_group FROM failures
        WHERE run_id IN :ids AND is_latest = 1 AND error_group || '' <> ''
    """
    groups: dict[str, str] = dict(session.rows(sql, ids=run_ids))
    seen = groups_in_scope(session, groups.values())
    return {run_id: group_id for run_id, group_id in groups.items() if group_id in seen}


def caused_by_tree(session: Session, run_id: str) -> list[tuple[str, str, str | None]]:
    """The runs that this run's tree has fired, each with its publisher and that one's parent."""
    # The run itself is added separately, since a publisher that is not kept has no tree.
    sql = """
        WITH publishers (id) AS (
            SELECT run_id FROM members WHERE run_id <> :run_id AND tree_id = (
                SELECT tree_id FROM members WHERE run_id = :run_id AND state = 'kept'
            )
            UNION ALL SELECT :run_id
        )
        SELECT run_id, publisher_id, (SELECT parent_id FROM runs WHERE runs.id = publisher_id)
        FROM publishers CROSS JOIN summaries WHERE publisher_id = publishers.id
    """
    return session.rows(sql, run_id=column_text(run_id))


def _items(session: Session, listed: dict[RunHead, Facts], payloads: bool) -> list[bytes]:
    """As many of the runs as fit a page."""
    failed = [run.id for run in listed if run.status == "failed"]
    groups = error_groups_of(session, failed) if failed else {}
    records, facts, candidates, size = [], [], [], 0
    for run, (_, record) in zip(listed, fetch_records(session, listed), strict=True):
        records.append(record if payloads else bare_run(record))
        facts.append(listed[run] | _failure_facts(run, record, groups) | _cause_facts(record))
        if not payloads:
            details = jsontext.decode(record, RUN_DETAILS)
            candidates.append((details.workflow, previews.candidates(details)))
        if (size := size + len(records[-1])) > PAGE_BYTES:
            break
    for own, preview in zip(facts, previews.choose(candidates), strict=False):
        if preview:
            own["preview"] = preview
    return list(map(with_derived, records, map(with_shown_state, facts)))


def _failure_facts(run: RunHead, record: bytes, groups: dict[str, str]) -> Facts:
    if run.status != "failed":
        return {}
    if jsontext.decode(record, OUTCOME).cancelled:
        return {"cancelled": True}
    return {"errorGroup": groups[run.id]} if run.id in groups else {}


def _earlier_attempts(session: Session, run: RunHead) -> list[RunHead]:
    replaced = load_replaced(session, [run.id])[run.id] if run.reused else []
    return [attempt.head for attempt in earlier_attempts(run, replaced)]


def _attempt_facts(session: Session, run: RunHead) -> Facts:
    heads = _earlier_attempts(session, run)
    records = (
        with_derived(bare_run(record), facts)
        if (facts := _cause_facts(record))
        else bare_run(record)
        for _, record in fetch_records(session, heads)
    )
    return {"earlierAttempts": array_of(records)} if heads else {}


def _chain_facts(
    session: Session, run: RunHead, record: bytes, above: list[Ancestor], is_behind: bool
) -> Facts:
    """An event fires a root and any run below it may publish the next, so a chain crosses trees."""
    facts = _cause_facts(record)
    if not facts and (root := next((each.id for each in above if each.status), None)):
        cause = jsontext.decode(
            fetch_record(session, *load_heads(session, [root])), RUN_DETAILS
        ).cause
        facts = {"inheritedCause": cause} if cause else {}
    ids = _caused_by(session, run.id)
    caused = count_runs(session, RunQuery(ids=ids)) if ids else 0
    if ids and run.status == "done":  # The chain also goes through runs outside the scope.
        facts["chain"] = follow_chain(session, run.id, ids, is_behind)
    return facts | ({"causedRuns": caused} if caused else {})


def _caused_by(session: Session, run_id: str) -> list[str]:
    """The runs fired by events that this run, or one below it, published."""
    caused, own = caused_by_tree(session, run_id), {run_id}
    # Walking a huge tree is slow, and most events come from a root or from its children.
    if any(run_id not in links for _, *links in caused):
        own |= {run.id for run in load_descendants(session, [run_id])}
    return [caused_id for caused_id, *links in caused if not own.isdisjoint(links)]


def _cause_facts(record: bytes) -> Facts:
    cause = jsontext.decode(record, RUN_DETAILS).cause
    return {"cause": cause} if cause else {}
