"""Storing summaries, and keeping the counts in step: what a run added before is taken back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from domain.log.attempts import EARLIER_ATTEMPTS_KEPT
from domain.text import column_text
from domain.times import LAST_MS
from projections.counts.counted import Counted, difference, encode
from projections.counts.ports import GroupTotal, LastRun, trigger_key
from projections.counts.tally import ALL_WORKFLOWS, DAY_SPAN, OUTCOMES, Cell, Tally, workflow_key
from projections.projector import cells
from projections.projector.attempt import counts_of
from projections.projector.former_groups import succeed_former_groups
from projections.projector.ports import FailureRow, ProjectorStore, SummaryRow
from projections.projector.summarise import Summary
from projections.runs.listing import error_groups_of

_ATTEMPTS_KEPT = 1 + EARLIER_ATTEMPTS_KEPT


def store_summaries(
    store: ProjectorStore, summaries: Sequence[Summary], commit_ids: list[int], now: float
) -> None:
    """All is worked out before the one transaction, in which those commits stop being pending."""
    with store.snapshot() as view:
        before = view.counted([summary.run_id for summary in summaries])
        keys = {workflow_key(attempt.workflow) for s in summaries for attempt in s.attempts}
        has_metric = cells.admit_workflows(view, keys)
        after = {summary.run_id: _counted(summary, has_metric) for summary in summaries}
        cells.bound_names(view, cells.attempts_in(after))
        oldest = {i: own[_ATTEMPTS_KEPT:] for i, own in after.items() if own[_ATTEMPTS_KEPT:]}
        taken = chain(cells.attempts_in(before), cells.taken_on_deletion(oldest))
        changes = difference(cells.attempts_in(after), taken)
        changed_cells = cells.cell_changes(view, changes, now)
        # A summary that an earlier release made has counted nothing here.
        upgraded = [run_id for run_id, own in before.items() if not own[0].counts]
        grouped_before = error_groups_of(view.session, upgraded) if upgraded else {}
    rows = [_row(summary, after[summary.run_id][:_ATTEMPTS_KEPT]) for summary in summaries]
    failures = [row for summary in summaries for row in _failure_rows(summary)]
    groups, ended = _group_totals(summaries, changes), _ended(summaries, before, has_metric)
    last_runs = _last_runs(summaries, has_metric)

    with store.write() as writing:
        counts = writing.counts
        writing.delete_summaries(before)
        writing.add_summaries(rows, failures)
        counts.change_cells(changed_cells)
        counts.add_to_groups(groups)
        counts.note_returns(
            [(row.error_group, row.failed_at) for row in failures if row.pattern is not None]
        )
        counts.add_to_workflows(ended)
        counts.add_last_runs(last_runs)
        counts.add_fingerprints(cells.fingerprints_of(oldest))
        for run_id in oldest:
            writing.forget_attempts(run_id, after[run_id][_ATTEMPTS_KEPT - 1].start)
        if moves := succeed_former_groups(counts, summaries, grouped_before):
            counts.change_cells(cells.cell_changes(counts, moves, now))
        writing.delete_pending(commit_ids)


def _row(s: Summary, counted: list[Counted]) -> SummaryRow:
    found_by = s.error, s.text, s.publisher_id, [*s.labels]
    return SummaryRow(
        s.run_id, counted[0].start, int(s.set_aside), encode(counted).decode(), *found_by
    )


def _counted(summary: Summary, admitted: Collection[str]) -> list[Counted]:
    counted = []
    for number, attempt in enumerate(summary.attempts):
        key = own if (own := workflow_key(attempt.workflow)) in admitted else ALL_WORKFLOWS
        counts = list(counts_of(attempt, is_latest=not number))
        counted.append(Counted(attempt.start, attempt.outcome, key, counts))
    return counted


def _ended(
    summaries: Iterable[Summary], before: cells.ByRun, has_metric: Mapping[str, bool]
) -> list[tuple[str, bool, list[int]]]:
    """For the metrics. Nothing is taken back: Prometheus would read a fall as a restart."""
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


def _group_totals(summaries: Iterable[Summary], changes: Mapping[Cell, Tally]) -> list[GroupTotal]:
    added: defaultdict[str, int] = defaultdict(int)
    for cell, change in changes.items():
        if cell.series == "errors" and cell.span == DAY_SPAN:
            added[cell.name] += change.failed
    seen = defaultdict(list)
    for summary in summaries:
        for attempt in summary.attempts:
            if attempt.group and attempt.began_here and not attempt.is_replay:
                seen[attempt.group.id].append(attempt)
    totals = [GroupTotal(i, "", LAST_MS, 0.0, None, added[i]) for i in added.keys() - seen]
    for group_id, failures in seen.items():
        first = min(failures, key=lambda attempt: attempt.counted_end)
        times = first.counted_end, max(attempt.counted_end for attempt in failures)
        totals.append(
            GroupTotal(group_id, first.workflow, *times, first.trigger_behind, added[group_id])
        )
    return totals


def _last_runs(summaries: Iterable[Summary], admitted: Collection[str]) -> list[LastRun]:
    runs = []
    for summary in summaries:
        for attempt in summary.attempts:
            key = workflow_key(attempt.workflow)
            if attempt.trigger or key in admitted:
                key = trigger_key(column_text(attempt.trigger.id)) if attempt.trigger else key
                runs.append(LastRun(key, attempt.counted_start, summary.run_id, attempt.outcome))
    return list({run.key: run for run in sorted(runs)}.values())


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
