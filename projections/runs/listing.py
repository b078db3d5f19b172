"""Lists of runs, and single entries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.errors import InvalidError, NotFoundError, quoted, unknown_run
from domain.log.keys import MAX_SEQ, RUN_RECORD, is_execution_id
from domain.log.optional_fields import OUTCOME, RUN_DETAILS
from projections.cursors import read_cursor, write_cursor
from projections.projector.lag import Lag
from projections.runs import previews
from projections.runs.node_search import NodeSearch, Progress
from projections.runs.ports import OpenRunView, RunQuery, RunView
from projections.tree.facts.silence import Facts, Silence
from projections.tree.payloads import bare_run
from projections.tree.ports import RunHead
from projections.tree.shape.relatives import Ancestor, ancestors_of
from projections.tree.stored_bytes import (
    PAGE_BYTES,
    array_of,
    fetch_records,
    whole_node,
    with_derived,
)
from projections.tree.whole import MAX_WHOLE_BYTES

# For a read that lacks only error groups while the projector is behind.
_BRIEF_WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class RunPageRequest:
    cursor: str | None
    limit: int
    payloads: bool
    in_nodes: bool
    count: bool


class _Place(NamedTuple):
    """A cursor: the last run of a page, or the run whose nodes were being searched."""

    started_at: float | None  # None for a run without a record.
    id: str
    progress: Progress | None = None


class Runs:
    def __init__(self, open_view: OpenRunView, lag: Lag, silence: Silence) -> None:
        self._lag = lag
        self._open_view = open_view
        self._silence = silence

    def page(self, query: RunQuery, request: RunPageRequest) -> dict[str, object]:
        place = read_cursor(request.cursor, _Place) if request.cursor else None
        in_nodes = request.in_nodes and bool(query.words)
        if place and place.progress and not (in_nodes and place.progress.fits(query.words)):
            raise InvalidError("cursor is not a nextCursor of this search", "cursor")
        before = (place.started_at, place.id) if place and place.started_at is not None else None
        rest = replace(query, before=before, words=() if in_nodes else query.words)
        behind = self._lag.wait(None if rest.needs_summaries else _BRIEF_WAIT_SECONDS)
        with self._open_view() as view:
            if query.caused_by:
                ids = _caused_by(view, query.caused_by)
                query, rest = replace(query, ids=ids), replace(rest, ids=ids)
            search = NodeSearch(view, query.words)
            found = self._listed(view, rest, request.limit + 1)
            if in_nodes:
                resumed = {place.id: place.progress} if place and place.progress else {}
                unfinished = self._listed(view, RunQuery(ids=list(resumed) if before else []), 2)
                # No filter can match these. They come first, so that one whose record arrives
                # between two pages is not passed over.
                strays = _without_record(view, place) if rest == RunQuery() else ()
                found = search.matches(chain(strays, unfinished, found), resumed)
            listed = list(islice(found, request.limit + 1))
            shown = dict(listed[: request.limit])
            lost = [{"id": run.id} | shown.pop(run) for run in list(shown) if not run.status]
            items = _items(view, shown, request.payloads)
            total = self._count(view, query) if request.count and not in_nodes else None
        taken = len(lost) + len(items)
        stop = (listed[taken - 1][0], None) if taken < len(listed) else search.stopped_at
        cursor = stop and write_cursor(_Place(stop[0].started_at, stop[0].id, stop[1]))
        page: dict[str, object] = {"items": array_of(items), "nextCursor": cursor, **behind}
        if in_nodes:
            page["stoppedEarly"] = stop is not None and stop is search.stopped_at
            page |= {"withoutRecord": lost} if lost else {}
        return {**page, "totalCount": total} if request.count else page

    def silent_count(self) -> int:
        with self._open_view() as view:
            return self._count(view, RunQuery(statuses=frozenset(["silent"])))

    def facts_of(self, run_ids: list[str]) -> dict[str, Facts]:
        """Those that are kept, each with what says that it is silent."""
        with self._open_view() as view:
            listed = self._listed(view, RunQuery(ids=run_ids), len(run_ids) + 1)
            return {run.id: facts for run, facts in listed}

    def slice(self, query: RunQuery, offset: int, limit: int) -> tuple[msgspec.Raw, int]:
        """Runs by offset, with the number that match."""
        items, size = [], 0
        with self._open_view() as view:
            for _, record in fetch_records(view, view.list_runs(query, offset, limit)):
                items.append(record)
                size += len(record)
                if size > MAX_WHOLE_BYTES:
                    limit_mib = MAX_WHOLE_BYTES // 2**20
                    raise InvalidError(f"These runs pass {limit_mib} MiB; lower the limit", "limit")
            return array_of(items), view.count_runs(query)

    def run(self, run_id: str) -> tuple[bytes, Facts]:
        """The run's record, and what is derived about it."""
        if is_execution_id(run_id):
            behind = self._lag.wait(_BRIEF_WAIT_SECONDS)
            with self._open_view() as view:
                for run, facts in self._listed(view, RunQuery(ids=[run_id]), 2):
                    record, above = view.records([run_id])[run_id], ancestors_of(view, run_id)
                    failure = _failure_facts(run, record, view.error_groups_of([run_id]))
                    chain_facts = _chain_facts(view, run_id, record, above)
                    facts |= failure | chain_facts | _attempt_facts(view, run) | behind
                    if view.is_set_aside(run_id):
                        facts["setAside"] = True
                    return record, facts | {"ancestors": above}
        raise unknown_run(run_id)

    def node(self, run_id: str, seq: int) -> bytes:
        if is_execution_id(run_id) and 1 <= seq <= MAX_SEQ:
            with self._open_view() as view:
                if not view.is_hidden(run_id) and (entry := whole_node(view, run_id, seq)):
                    return entry
        raise NotFoundError(f"Run {quoted(run_id)} has no node with that seq")

    def _count(self, view: RunView, query: RunQuery) -> int:
        statuses = query.statuses or frozenset()
        if "silent" not in statuses or "running" in statuses:
            return view.count_runs(replace(query, silent_before=self._silence.cutoff()))
        silent = self._listed(view, replace(query, statuses=frozenset(["silent"])), 1000)
        others = statuses - {"silent"}
        return sum(1 for _ in silent) + (
            view.count_runs(replace(query, statuses=others)) if others else 0
        )

    def _listed(self, view: RunView, query: RunQuery, step: int) -> Iterator[tuple[RunHead, Facts]]:
        """The runs that match, fetched `step` at a time and then in growing steps.

        SQL can tell that a run itself is quiet. It is silent only if its descendants are too,
        which is checked here.
        """
        cutoff = self._silence.cutoff()
        query = replace(query, silent_before=cutoff)
        only_silent = query.statuses and "running" not in query.statuses
        while True:
            runs = view.list_runs(query, 0, step)
            quiet_ids = [
                run.id for run in runs if run.status == "running" and run.heard_at < cutoff
            ]
            silent = self._silence.among(view, quiet_ids, cutoff)
            yield from (
                (run, silent.get(run.id, {}))
                for run in runs
                if not (only_silent and run.status == "running") or run.id in silent
            )
            if len(runs) < step:
                return
            query, step = replace(query, before=(runs[-1].started_at or 0, runs[-1].id)), step * 2


def _without_record(view: RunView, place: _Place | None) -> Iterator[tuple[RunHead, Facts]]:
    finished = place.id if place and not place.progress else None
    runs = view.runs_without_record(place.id if place else "")
    return ((run, {}) for run in runs if run.id != finished)


def _items(view: RunView, listed: dict[RunHead, Facts], payloads: bool) -> list[bytes]:
    """As many of the runs as fit a page."""
    failed = [run.id for run in listed if run.status == "failed"]
    groups = view.error_groups_of(failed) if failed else {}
    records, facts, candidates, size = [], [], [], 0
    for run, (_, record) in zip(listed, fetch_records(view, listed), strict=True):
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
    return list(map(with_derived, records, facts))


def _failure_facts(run: RunHead, record: bytes, groups: dict[str, str]) -> Facts:
    if run.status != "failed":
        return {}
    if jsontext.decode(record, OUTCOME).cancelled:
        return {"cancelled": True}
    return {"errorGroup": groups[run.id]} if run.id in groups else {}


def _attempt_facts(view: RunView, run: RunHead) -> Facts:
    heads = [h for h in view.earlier_heads([run.id]) if h.seq == RUN_RECORD] if run.reused else []
    heads.sort(key=lambda head: -head.started_at)
    records = (bare_run(record) for head in heads for record in view.earlier_entries([head]))
    return {"earlierAttempts": array_of(records)} if heads else {}


def _chain_facts(view: RunView, run_id: str, record: bytes, above: list[Ancestor]) -> Facts:
    """An event fires a root and any run below it may publish the next, so a chain crosses trees."""
    facts = _cause_facts(record)
    if not facts and (root := next((run.id for run in above if run.status), None)):
        cause = jsontext.decode(view.records([root])[root], RUN_DETAILS).cause
        facts = {"inheritedCause": cause} if cause else {}
    ids = _caused_by(view, run_id)
    caused = view.count_runs(RunQuery(ids=ids)) if ids else 0
    return facts | ({"causedRuns": caused} if caused else {})


def _caused_by(view: RunView, run_id: str) -> list[str]:
    """The runs fired by events that this run, or one below it, published."""
    caused, own = view.caused_by_tree(run_id), {run_id}
    # Walking a huge tree is slow, and most events come from a root or from its children.
    if any(run_id not in links for _, *links in caused):
        own |= {run.id for run in view.descendants([run_id])}
    return [caused_id for caused_id, *links in caused if not own.isdisjoint(links)]


def _cause_facts(record: bytes) -> Facts:
    cause = jsontext.decode(record, RUN_DETAILS).cause
    return {"cause": cause} if cause else {}
