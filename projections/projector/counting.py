"""Storing summaries, and keeping the counts in step: what a run added before is taken back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from domain.log.attempts import EARLIER_ATTEMPTS_KEPT
from domain.text import column_text
from domain.times import LAST_MS
from projections.counts import tally
from projections.counts.counted import WHILE_KEPT, Counted, changed, difference
from projections.counts.ports import GroupTotal, LastRun, trigger_key
from projections.counts.tally import ALL_WORKFLOWS, OUTCOMES, Cell, Tally, workflow_key
from projections.projector.attempt import counts_of, fingerprint
from projections.projector.former_groups import succeed_former_groups
from projections.projector.ports import CountStore, FailureRow, SummaryRow, Transaction
from projections.projector.summarise import Summary

_NEVER = 0.0
_ATTEMPTS_KEPT = 1 + EARLIER_ATTEMPTS_KEPT


def store_summaries(store: Transaction, summaries: Sequence[Summary], now: float) -> None:
    began = [summary.run_id for summary in summaries if summary.attempts[0].began_here]
    grouped_before = store.groups_of(began) if began else {}
    before = store.take_summaries([summary.run_id for summary in summaries])
    has_metric = _admit(store.counts, {workflow_key(summary.workflow) for summary in summaries})
    after = {summary.run_id: _counted(summary, has_metric) for summary in summaries}
    changes = difference(_flat(after), _flat(before))
    _change_cells(store.counts, changes, now)
    _add_to_groups(store.counts, summaries, changes)
    _add_to_metrics(store.counts, summaries, before, has_metric)
    store.counts.add_last_runs(_last_runs(summaries, has_metric))

    rows, failures = [], list[FailureRow]()
    for s in summaries:
        counted, oldest = after[s.run_id][:_ATTEMPTS_KEPT], after[s.run_id][_ATTEMPTS_KEPT:]
        if oldest:
            store.forget_attempts(s.run_id, started_before=counted[-1].start)
            count_as_deleted(store.counts, {s.run_id: oldest}, (), now)
        start = counted[0].start
        rows.append(SummaryRow(s.run_id, start, s.set_aside, counted, s.error, s.text, [*s.labels]))
        failures += _failure_rows(s)
    store.add_summaries(rows, failures)
    # A summary that an earlier release made has counted nothing here.
    former = {i: group_id for i, group_id in grouped_before.items() if not before[i][0].counts}
    _change_cells(store.counts, succeed_former_groups(store.counts, summaries, former), now)


def count_as_deleted(
    counts: CountStore, runs: Mapping[str, list[Counted]], erased: Collection[str], now: float
) -> None:
    """They stay counted, though no longer as kept. An erased run takes its nodes' names along."""
    taken = (
        attempt._replace(
            counts=[
                count
                for count in attempt.counts
                if count.field in WHILE_KEPT or (run_id in erased and count.series == "failing")
            ]
        )
        for run_id, attempts in runs.items()
        for attempt in attempts
    )
    _change_cells(counts, difference((), taken), now)
    counts.add_fingerprints(
        {
            fingerprint(run_id, attempt.start): attempt.start
            for run_id, attempts in runs.items()
            for attempt in attempts
            if attempt.outcome in OUTCOMES
        }
    )


def _flat(runs: Mapping[str, list[Counted]]) -> Iterator[Counted]:
    return (attempt for attempts in runs.values() for attempt in attempts)


def _counted(summary: Summary, admitted: Collection[str]) -> list[Counted]:
    key = own if (own := workflow_key(summary.workflow)) in admitted else ALL_WORKFLOWS
    return [
        Counted(attempt.start, attempt.outcome, key, list(counts_of(attempt, not number)))
        for number, attempt in enumerate(summary.attempts)
    ]


def _change_cells(counts: CountStore, changes: Mapping[Cell, Tally], now: float) -> None:
    stored, filled, emptied = counts.cells_at(list(changes)), [], []
    for cell, change in changes.items():
        if any(after := changed(stored.get(cell, Tally()), change)):
            # Pruning its runs does not make a count last longer.
            filled.append((cell, after, now if max(change) > 0 else _NEVER))
        else:
            emptied.append(cell)
    counts.put_cells(filled)
    counts.delete_cells(emptied)


def _admit(counts: CountStore, keys: set[str]) -> dict[str, bool]:
    """The workflows that are counted apart, and whether each has a metric."""
    known = counts.counted_workflows(keys)
    if newcomers := sorted(keys - known.keys()):
        apart, with_metric = counts.workflow_totals()
        for number, key in enumerate(newcomers[: max(tally.MAX_WORKFLOWS - apart, 0)]):
            known[key] = with_metric + number < tally.MAX_WORKFLOWS_IN_METRICS
    return known


def _add_to_metrics(
    counts: CountStore,
    summaries: Iterable[Summary],
    before: Mapping[str, list[Counted]],
    has_metric: Mapping[str, bool],
) -> None:
    """Nothing is taken back here: Prometheus would read a fall as a restart."""
    ended: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for summary in summaries:
        known, key = (
            {old[:2] for old in before.get(summary.run_id, ())},
            workflow_key(summary.workflow),
        )
        for attempt in summary.attempts:
            if attempt.outcome in OUTCOMES and attempt[:2] not in known and not attempt.is_replay:
                ended[key if has_metric.get(key) else ALL_WORKFLOWS][
                    OUTCOMES.index(attempt.outcome)
                ] += 1
    touched = {**has_metric, ALL_WORKFLOWS: True}
    counts.add_to_workflows([(key, metric, ended[key]) for key, metric in touched.items()])


def _add_to_groups(
    counts: CountStore, summaries: Iterable[Summary], changes: Mapping[Cell, Tally]
) -> None:
    added: defaultdict[str, int] = defaultdict(int)
    for cell, change in changes.items():
        if cell.series == "errors" and cell.span == tally.DAY_SPAN:
            added[cell.name] += change.failed
    seen = defaultdict(list)
    for summary in summaries:
        for attempt in summary.attempts:
            if attempt.group and attempt.began_here and not attempt.is_replay:
                seen[attempt.group.id].append((attempt.counted_end, summary))
    totals = [GroupTotal(i, "", LAST_MS, _NEVER, None, added[i]) for i in added.keys() - seen]
    for group_id, failures in seen.items():
        first, summary = min(failures, key=lambda failure: failure[0])
        last, trigger = max(at for at, _ in failures), summary.trigger_behind
        totals.append(GroupTotal(group_id, summary.workflow, first, last, trigger, added[group_id]))
    counts.add_to_groups(totals)


def _last_runs(summaries: Iterable[Summary], admitted: Collection[str]) -> list[LastRun]:
    runs = []
    for summary in summaries:
        latest = summary.attempts[0]
        keys = [key] if (key := workflow_key(summary.workflow)) in admitted else []
        keys += [trigger_key(column_text(summary.trigger.id))] if summary.trigger else []
        runs += [LastRun(k, latest.counted_start, summary.run_id, latest.outcome) for k in keys]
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
