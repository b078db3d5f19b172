"""Storing summaries, and keeping the counts in step: what a run added before is taken back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from domain.log.attempts import EARLIER_ATTEMPTS_KEPT
from domain.log.failing import RETRY_WAIT_MS
from domain.log.failures.error_groups import ErrorGroup
from domain.log.results import OTHER_ERRORS, Result, time_of_result
from domain.times import LAST_MS
from projections.counts import model
from projections.counts.contributions import (
    WHILE_KEPT,
    ByRun,
    Contribution,
    Increment,
    attempts_in,
    difference,
    encode,
    load_contributions,
)
from projections.counts.errors import GroupTotal
from projections.counts.model import (
    ALL_TIME,
    ALL_WORKFLOWS,
    DAY_SPAN,
    MOST_NAMES,
    OTHER,
    OUTCOMES,
    Counts,
    RowKey,
    Series,
    origin_name,
    trigger_key,
    workflow_key,
)
from projections.counts.results import HistoryChanges, WorkflowResult, history_changes
from projections.counts.table import (
    RowChanges,
    counts_at,
    row_changes,
)
from projections.projector.attempt import Attempt, increments_of
from projections.projector.erased_names import erase_names_of_runs
from projections.projector.fencing import FencedDatabase
from projections.projector.fingerprints import (
    Fingerprint,
    add_fingerprints,
    fingerprints_of,
)
from projections.projector.last_runs import add_last_runs, last_runs_of
from projections.projector.returns import find_returns
from projections.projector.summaries import Summary
from projections.sql import Row, Session

_ATTEMPTS_KEPT = 1 + EARLIER_ATTEMPTS_KEPT


class FailureRow(NamedTuple):
    """A group in which some attempt of a run failed. A cancelled run's group is empty."""

    run_id: str
    start: float  # This is the latest attempt's start, since lists are in that order.
    error_group: str
    failed_at: float
    is_latest: int
    handled: int
    node: str | None
    pattern: str | None  # None unless the failure began in this run.


def store_summaries(
    database: FencedDatabase, summaries: Sequence[Summary], commit_ids: list[int], now: float
) -> None:
    """All is worked out before the one transaction, in which those commits stop being pending."""
    with database.snapshot() as session:
        before = load_contributions(session, [summary.run_id for summary in summaries])
        keys = {workflow_key(attempt.workflow) for s in summaries for attempt in s.attempts}
        has_metric = _admit_workflows(session, keys)
        origins = _origin_names(session, summaries, has_metric)
        after = {
            s.run_id: _contributions(s, before.get(s.run_id, []), has_metric, origins)
            for s in summaries
        }
        _limit_names(session, attempts_in(after))
        oldest = {i: own[_ATTEMPTS_KEPT:] for i, own in after.items() if own[_ATTEMPTS_KEPT:]}
        taken = chain(attempts_in(before), _taken_on_deletion(oldest))
        changes = difference(attempts_in(after), taken)
        counts = row_changes(session, changes, now)
        groups = _group_totals(session, summaries, changes)
        last_runs = last_runs_of(session, summaries)
        histories = history_changes(session, _results_in_order(summaries, after), _results(before))
        returns = find_returns(session, (a for summary in summaries for a in summary.attempts))
    rows = [_summary_row(s, _kept(after[s.run_id], before.get(s.run_id, []))) for s in summaries]
    labels = [(label, s.attempts[0].start, s.run_id) for s in summaries for label in s.labels]
    topics = [(s.attempts[0].start, s.run_id, s.topic) for s in summaries if s.topic]
    failures = [row for summary in summaries for row in _failure_rows(summary)]
    ended = _ended(summaries, before, has_metric)
    handled = _handled(after, has_metric)
    handled.subtract(_handled(before, has_metric))

    with database.write() as session:
        _delete_summaries(session, list(before))
        _add_summaries(session, rows, labels, topics, failures)
        counts.write(session)
        add_to_groups(session, groups, now)
        _delete_empty_groups(session, [group.id for group in groups if group.failures <= 0])
        histories.write(session)
        returns.write(session)
        _add_to_workflows(session, ended, handled, now)
        add_last_runs(session, last_runs)
        add_fingerprints(session, fingerprints_of(oldest), now)
        for run_id in oldest:
            sql = "DELETE FROM earlier_entries WHERE run_id = :run_id AND started_at < :before"
            session.rows(sql, run_id=run_id, before=after[run_id][_ATTEMPTS_KEPT - 1].start)
        session.rows("DELETE FROM pending_runs WHERE id IN :ids", ids=commit_ids)


class SummaryRemoval(NamedTuple):
    """What taking some runs out of the log does to their summaries and to the counts."""

    run_ids: list[str]
    counts: RowChanges
    histories: HistoryChanges
    fingerprints: list[Fingerprint]
    erased: list[str]
    dropped: set[RowKey]  # The all-time rows of the erased runs' `Contribution.dropped`.

    def write(self, session: Session, now: float) -> None:
        _delete_summaries(session, self.run_ids)
        self.counts.write(session)
        self.histories.write(session)
        add_fingerprints(session, self.fingerprints, now)
        if self.erased:
            erase_names_of_runs(session, self.erased, self.dropped)


def summary_removal(
    session: Session, run_ids: Collection[str], now: float, erased: Collection[str] = ()
) -> SummaryRemoval:
    runs = load_contributions(session, run_ids)
    counts = row_changes(session, difference((), _taken_on_deletion(runs, erased)), now)
    histories = history_changes(session, (), _results({i: runs[i] for i in erased if i in runs}))
    dropped = {
        RowKey(count.series, key, ALL_TIME, 0, count.name)
        for run_id in erased
        for attempt in runs.get(run_id, ())
        for key, count in attempt.dropped
    }
    fingerprints = fingerprints_of(runs)
    return SummaryRemoval(list(runs), counts, histories, fingerprints, list(erased), dropped)


def _taken_on_deletion(runs: ByRun, erased: Collection[str] = ()) -> Iterator[Contribution]:
    """A pruned run stays in the totals. Erasing a run also removes the names that only it used."""
    for run_id, attempts in runs.items():
        named = MOST_NAMES if run_id in erased else ()
        for attempt in attempts:
            taken = [c for c in attempt.increments if c.field in WHILE_KEPT or c.series in named]
            yield attempt._replace(increments=taken)
            for key, count in attempt.dropped if run_id in erased else ():
                yield attempt._replace(key=key, increments=[count])


def _kept(attempts: list[Contribution], before: list[Contribution]) -> list[Contribution]:
    """The attempts that a summary keeps. The latest remembers the names that the others gave."""
    counts = [pair for attempt in before for pair in attempt.dropped] + [
        (attempt.key, count)
        for attempt in attempts[_ATTEMPTS_KEPT:]
        for count in attempt.increments
        if count.series in MOST_NAMES
    ]
    totals = Counter[tuple[str, Increment]]()
    for key, count in counts:
        totals[key, count._replace(quarter=0, bucket=None, times=0)] += count.times
    dropped = tuple((key, count._replace(times=times)) for (key, count), times in totals.items())
    return [attempts[0]._replace(dropped=dropped), *attempts[1:_ATTEMPTS_KEPT]]


def _summary_row(s: Summary, contributions: list[Contribution]) -> Row:
    start, stored = contributions[0].start, encode(contributions).decode()
    return s.run_id, start, int(s.set_aside), stored, s.error, s.text, s.publisher_id


def _failure_rows(summary: Summary) -> Iterable[FailureRow]:
    rows: dict[str, FailureRow] = {}
    for number, attempt in enumerate(summary.attempts[:_ATTEMPTS_KEPT]):
        group = attempt.group
        if group or (attempt.outcome == "cancelled" and not number):
            text = (group.node, group.pattern) if group and attempt.began_here else (None, None)
            place = summary.run_id, summary.attempts[0].start, group.id if group else ""
            flags = int(not number), int(attempt.handled)
            rows.setdefault(place[-1], FailureRow(*place, attempt.counted_end, *flags, *text))
    return rows.values()


def _add_summaries(
    session: Session,
    rows: list[Row],
    labels: Sequence[Row],
    topics: Sequence[Row],
    failures: list[FailureRow],
) -> None:
    sql = """
        INSERT INTO summaries (run_id, start, set_aside, contributions, error, text, publisher_id)
        ROWS(text, float8, integer, text, text, text, text)
    """
    session.start(sql, rows)
    session.start("INSERT INTO labels (label, start, run_id) ROWS(text, float8, text)", labels)
    session.start("INSERT INTO topics (start, run_id, segments) ROWS(float8, text, text)", topics)
    sql = """
        INSERT INTO failures (run_id, start, error_group, failed_at, is_latest, handled, node,
            pattern)
        ROWS(text, float8, text, float8, integer, integer, text, text)
    """
    session.start(sql, failures)


def _delete_summaries(session: Session, run_ids: list[str]) -> None:
    for table in ("summaries", "labels", "topics", "failures") if run_ids else ():
        session.rows(f"DELETE FROM {table} WHERE run_id IN :ids", ids=run_ids)


def _contributions(
    summary: Summary,
    before: list[Contribution],
    admitted: Collection[str],
    origins: Mapping[str, str],
) -> list[Contribution]:
    # A result keeps its time when the run is summarised again.
    found, times = [], {old[:2]: old.result[1].at for old in before if old.result}
    for number, attempt in enumerate(summary.attempts):
        key = own if (own := workflow_key(attempt.workflow)) in admitted else ALL_WORKFLOWS
        increments = list(increments_of(attempt, is_latest=not number))
        at = times.get(attempt[:2]) or time_of_result(attempt.counted_end, attempt.heard_at)
        result = _result(attempt, at, number == 1 and _is_being_retried(attempt, summary))
        origin = origins.get(attempt.origin or "", "")
        found.append(Contribution(*attempt[:2], key, increments, result, origin=origin))
    return found


def _origin_names(
    session: Session, summaries: Iterable[Summary], admitted: Collection[str]
) -> dict[str, str]:
    """Only stored triggers and counted workflows are counted apart, so that origins stay few."""
    keys = {attempt.origin for s in summaries for attempt in s.attempts if attempt.origin}
    triggers = {key for key in keys if key.startswith(trigger_key(""))}
    sql = """
        SELECT DISTINCT '!' || trigger_id FROM trigger_events WHERE trigger_id IN :ids
        UNION ALL SELECT key FROM workflow_counts WHERE key IN :keys
    """
    rows = session.rows(sql, ids=[key[1:] for key in triggers], keys=list(keys - triggers))
    known = {*admitted, *(key for (key,) in rows)}
    nobody = dict.fromkeys(triggers, origin_name(""))
    return nobody | {key: origin_name(key) for key in keys & known}


def _is_being_retried(attempt: Attempt, summary: Summary) -> bool:
    """A retry that began promptly is awaited however long it runs. A later one is new work."""
    latest = summary.attempts[0]
    gap = latest.start - attempt.start - (attempt.duration or 0)
    return attempt.may_be_retried and latest.outcome == "running" and gap <= RETRY_WAIT_MS


def _result(attempt: Attempt, at: int, is_being_retried: bool) -> WorkflowResult | None:
    if attempt.is_replay or attempt.outcome in ("running", "cancelled"):
        return None
    if attempt.outcome == "done":
        return attempt.workflow, Result(at, "done")
    if attempt.retried or is_being_retried:
        return attempt.workflow, Result(at, "retried")
    if attempt.handled:
        return None
    group_id = attempt.group.id if attempt.group else OTHER_ERRORS
    return attempt.workflow, Result(at, "waiting" if attempt.may_be_retried else "failed", group_id)


def _results(runs: ByRun) -> Iterator[WorkflowResult]:
    return (attempt.result for attempt in attempts_in(runs) if attempt.result)


def _results_in_order(summaries: Iterable[Summary], after: ByRun) -> list[WorkflowResult]:
    """Results that arrived together are put in the order of their ends."""
    ended = [
        ((attempt.counted_end, attempt.start), own.result)
        for summary in summaries
        for attempt, own in zip(summary.attempts, after[summary.run_id], strict=True)
        if own.result
    ]
    return [result for _, result in sorted(ended, key=lambda pair: pair[0])]


def _admit_workflows(session: Session, keys: set[str]) -> dict[str, bool]:
    """Return which of these workflows are counted apart, and whether each has a metric."""
    sql = "SELECT key, has_metric FROM workflow_counts WHERE key IN :keys"
    known = {key: bool(has_metric) for key, has_metric in session.rows(sql, keys=list(keys))}
    if newcomers := sorted(keys - known.keys()):
        sql = """
            SELECT count(*), count(*) FILTER (WHERE has_metric = 1) FROM workflow_counts
            WHERE key <> ''
        """
        [(apart, with_metric)] = session.rows(sql)
        for number, key in enumerate(newcomers[: max(model.MAX_WORKFLOWS - apart, 0)]):
            known[key] = with_metric + number < model.MAX_WORKFLOWS_IN_METRICS
    return known


def _limit_names(session: Session, attempts: Iterable[Contribution]) -> None:
    """Rename to OTHER, in place, what a workflow has no room to count by name."""
    attempts = list(attempts)
    names = dict.fromkeys(
        (c.series, a.key, c.name) for a in attempts for c in a.increments if c.series in MOST_NAMES
    )
    listed = counts_at(
        session, [RowKey(series, key, ALL_TIME, 0, name) for series, key, name in names]
    )
    known = {(row_key.series, row_key.key, row_key.name) for row_key in listed}
    newcomers: defaultdict[tuple[Series, str], list[str]] = defaultdict(list)
    for series, key, name in (name for name in names if name not in known):
        newcomers[series, key].append(name)
    refused = set[tuple[Series, str, str]]()
    sql = "SELECT count(*) FROM counts WHERE series = :series AND key = :key AND span = 0"
    for (series, key), own in newcomers.items():
        [(used,)] = session.rows(sql, series=series, key=key)
        refused.update((series, key, name) for name in own[max(MOST_NAMES[series] - used, 0) :])
    for attempt in attempts if refused else ():
        merged: defaultdict[Increment, int] = defaultdict(int)
        for count in attempt.increments:
            name = OTHER if (count.series, attempt.key, count.name) in refused else count.name
            merged[count._replace(name=name, times=0)] += count.times
        attempt.increments[:] = [count._replace(times=times) for count, times in merged.items()]


def _ended(
    summaries: Iterable[Summary], before: ByRun, has_metric: Mapping[str, bool]
) -> list[tuple[str, bool, list[int]]]:
    """The metrics only grow, since Prometheus would read a fall as a restart."""
    ended: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for summary in summaries:
        known = {old[:2] for old in before.get(summary.run_id, ())}
        for attempt in summary.attempts:
            if attempt.outcome in OUTCOMES and attempt[:2] not in known and not attempt.is_replay:
                key = workflow_key(attempt.workflow)
                totals = ended[key if has_metric.get(key) else ALL_WORKFLOWS]
                totals[OUTCOMES.index(attempt.outcome)] += 1
    touched = {**has_metric, ALL_WORKFLOWS: True}
    return [(key, metric, ended[key]) for key, metric in touched.items()]


def _handled(runs: ByRun, has_metric: Mapping[str, bool]) -> Counter[str]:
    return Counter(
        attempt.key if has_metric.get(attempt.key) else ALL_WORKFLOWS
        for attempt in attempts_in(runs)
        for count in attempt.increments
        if (count.series, count.field) == ("runs", "handled")
    )


def _add_to_workflows(
    session: Session, ended: list[tuple[str, bool, list[int]]], handled: Counter[str], now: float
) -> None:
    """A handled failure may come to stand after all, so its metric is the most ever reached."""
    sql = """
        INSERT INTO workflow_counts (
            key, has_metric, done, failed, cancelled, handled, most_handled, touched_at
        )
        ROWS(text, integer, bigint, bigint, bigint, bigint, bigint, float8)
        ON CONFLICT (key) DO UPDATE SET
            done = workflow_counts.done + excluded.done,
            failed = workflow_counts.failed + excluded.failed,
            cancelled = workflow_counts.cancelled + excluded.cancelled,
            handled = workflow_counts.handled + excluded.handled,
            most_handled = greatest(
                workflow_counts.most_handled, workflow_counts.handled + excluded.handled
            ),
            touched_at = excluded.touched_at
    """
    rows = [
        (key, int(metric), *totals, handled[key], max(handled[key], 0), float(now))
        for key, metric, totals in ended
    ]
    session.start(sql, rows)


def _group_totals(
    session: Session, summaries: Iterable[Summary], changes: Mapping[RowKey, Counts]
) -> list[GroupTotal]:
    added: defaultdict[str, int] = defaultdict(int)
    for row_key, change in changes.items():
        if row_key.series == "errors" and row_key.span == DAY_SPAN:
            added[row_key.name] += change.failed
    seen = defaultdict(list)
    for summary in summaries:
        for attempt in summary.attempts:
            if attempt.group and attempt.began_here and not attempt.is_replay:
                seen[attempt.group].append(attempt)
    totals = {i: GroupTotal(i, "", LAST_MS, 0.0, None, more) for i, more in added.items()}
    sightings = _sightings_without_codes(session, seen)
    for group, failures in seen.items():
        first = min(failures, key=lambda attempt: attempt.counted_end)
        at, trigger = first.counted_end, first.trigger_behind
        if group in sightings and sightings[group][0] < at:
            at, trigger = sightings[group]
        last = max(attempt.counted_end for attempt in failures)
        totals[group.id] = GroupTotal(group.id, first.workflow, at, last, trigger, added[group.id])
    return list(totals.values())


def _sightings_without_codes(
    session: Session, groups: Iterable[ErrorGroup]
) -> dict[ErrorGroup, tuple[float, str | None]]:
    """When, and by which trigger, each error was first seen while patterns masked status codes.

    No migration can settle this, since the codes that such a group's pruned runs had are unknown.
    """
    wider = {group: own.id for group in groups if (own := group.without_codes()) != group}
    sql = (
        "SELECT id, first_seen_at, first_trigger FROM error_groups WHERE id IN :ids AND former = 1"
    )
    rows = session.rows(sql, ids=list(wider.values())) if wider else []
    found = {group_id: (at, trigger) for group_id, at, trigger in rows}
    return {group: found[group_id] for group, group_id in wider.items() if group_id in found}


def add_to_groups(session: Session, totals: Iterable[GroupTotal], now: float) -> None:
    sql = """
        INSERT INTO error_groups (
            id, workflow, first_seen_at, last_seen_at, first_trigger, failures, touched_at
        )
        ROWS(text, text, float8, float8, text, bigint, float8)
        ON CONFLICT (id) DO UPDATE SET
            workflow = coalesce(nullif(excluded.workflow, ''), error_groups.workflow),
            failures = error_groups.failures + excluded.failures,
            first_trigger = CASE WHEN excluded.first_seen_at < error_groups.first_seen_at
                THEN excluded.first_trigger ELSE error_groups.first_trigger END,
            first_seen_at = least(error_groups.first_seen_at, excluded.first_seen_at),
            last_seen_at = greatest(error_groups.last_seen_at, excluded.last_seen_at),
            touched_at = excluded.touched_at
    """
    session.start(sql, [(*total, float(now)) for total in totals])


def _delete_empty_groups(session: Session, group_ids: list[str]) -> None:
    """A group that masked codes stays until it expires, for `_sightings_without_codes`."""
    if group_ids:
        sql = "DELETE FROM error_groups WHERE id IN :ids AND failures <= 0 AND former = 0"
        session.rows(sql, ids=group_ids)
