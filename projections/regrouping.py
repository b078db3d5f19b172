"""The migration that carries error groups across a change in how patterns are made.

A group's id is a hash of its pattern, so after such a change the same error has another id, and
would read as new. The SQL migration that comes with the change says:

    UPDATE projector SET regroup_due = 1;

`regroup_if_due` then runs once, before the service starts. It finds each kept failure's new group,
and gives that group the old one's first sighting, marks and counts of pruned runs. The projector
moves the kept runs' own counts when it summarises them again. A group with no kept run has no text
left to make a pattern of, so it stays as it is.

A change in what is masked changes the names of steps and releases too, so their counts are renamed
in the same transaction.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator

from domain.batching import batches
from domain.log.failures.error_groups import ErrorGroup
from projections.counts.contributions import attempts_in, changed, difference, load_contributions
from projections.counts.errors import GroupTotal
from projections.counts.model import DAY_SPAN, Counts, RowKey, total
from projections.counts.renaming import rename_counts
from projections.counts.table import counts_of_groups, row_changes
from projections.projector.attempt import Attempt
from projections.projector.scheduling import RUNS_A_STEP
from projections.projector.storing import add_to_groups
from projections.projector.summaries import summarise
from projections.sql import Access, Database, Session

log = logging.getLogger(__name__)

# For each old group's id, the groups in which its kept failures now begin.
Successors = dict[str, set[ErrorGroup]]


def regroup_if_due(database: Database) -> None:
    with database.session() as session:
        if not session.rows("SELECT 1 FROM projector WHERE regroup_due = 1"):
            return
    log.info("Regrouping the errors of the kept runs")
    successors: Successors = defaultdict(set)
    moved_runs = set[str]()
    for run_id, old_id, group in _kept_failures(database):
        successors[old_id].add(group)
        if group.id != old_id:
            moved_runs.add(run_id)
    changing = {i: own for i, own in successors.items() if any(group.id != i for group in own)}
    sql = """
        UPDATE projector SET regroup_due = 0, fencing_token = fencing_token + 1
        WHERE regroup_due = 1 RETURNING id
    """
    with database.session(Access.WRITE) as session:
        # Another replica may have done this meanwhile.
        if not session.rows(sql):
            return
        [(now,)] = session.rows("SELECT coalesce(max(heard_at), 0) FROM members")
        new_ids = _hand_over(session, changing, moved_runs) if changing else {}
        _summarise_again(session, moved_runs | rename_counts(session, new_ids), now)


def _kept_failures(database: Database) -> Iterator[tuple[str, str, ErrorGroup]]:
    """Yield each failure's run, the id of its stored group, and its group by today's rules."""
    sql = """
        SELECT failures.run_id, error_group, is_latest, failed_at FROM failures CROSS JOIN members
        WHERE members.run_id = failures.run_id AND state = 'kept' AND error_group <> ''
        ORDER BY tree_id
    """
    with database.session() as session:
        failures = session.rows(sql)
    attempts: dict[str, list[Attempt]] = {}
    for part in batches(failures, lambda _: 1, RUNS_A_STEP):
        run_ids = {row[0] for row in part} - attempts.keys()
        try:
            with database.session() as session:
                for summary in summarise(session, run_ids, set()):
                    attempts[summary.run_id] = [a._replace(steps=()) for a in summary.attempts]
        except Exception:  # A tree that cannot be read must not keep the service from starting.
            log.exception("Some runs could not be regrouped, so their errors may show as new")
    for run_id, old_id, is_latest, failed_at in failures:
        own = attempts.get(run_id, [])
        for attempt in own[:1] if is_latest else (a for a in own if a.counted_end == failed_at):
            if attempt.group and attempt.began_here:
                yield run_id, old_id, attempt.group


def _hand_over(session: Session, successors: Successors, run_ids: set[str]) -> dict[str, str]:
    """Return the new id of each group whose pruned failures moved."""
    new_ids = {}
    [(now,)] = session.rows("SELECT coalesce(max(touched_at), 0) FROM error_groups")
    kept = difference((), attempts_in(load_contributions(session, run_ids)))
    pruned = defaultdict(list)
    for row_key, own in counts_of_groups(session, successors).items():
        rest = changed(own, kept.get(row_key, Counts()))
        old_id = row_key.name.partition(" ")[0]
        pruned[old_id].append((row_key, Counts(failed=rest.failed, handled=rest.handled)))

    moves: defaultdict[RowKey, list[Counts]] = defaultdict(list)
    sql = """
        SELECT id, workflow, first_seen_at, last_seen_at, first_trigger, failures, former
        FROM error_groups WHERE id IN :ids
    """
    for *columns, masked_codes in session.rows(sql, ids=list(successors)):
        old = GroupTotal._make(columns)
        group, *others = successors[old.id]
        failures = 0
        # The pruned failures of a group that splits cannot be shared out, so they stay with it.
        if not others and not (masked_codes and group != group.without_codes()):
            new_ids[old.id] = group.id
            for row_key, own in pruned[old.id]:
                moves[row_key].append(Counts(failed=-own.failed, handled=-own.handled))
                moves[row_key._replace(name=group.id + row_key.name[len(old.id) :])].append(own)
                if (row_key.series, row_key.span) == ("errors", DAY_SPAN):
                    failures += own.failed
        add_to_groups(session, [old._replace(failures=-failures)], now)
        for each in (group, *others):
            add_to_groups(session, [old._replace(id=each.id, failures=failures)], now)
            _copy_marks(session, old.id, each.id)
    row_changes(session, {row_key: total(own) for row_key, own in moves.items()}, now).write(
        session
    )
    return new_ids


def _copy_marks(session: Session, old_id: str, new_id: str) -> None:
    sql = """
        INSERT INTO error_marks (group_id, kind, actor, at_ms, reason, until_ms, returned_at)
        SELECT :new, kind, actor, at_ms, reason, until_ms, returned_at FROM error_marks
        WHERE group_id = :old ON CONFLICT DO NOTHING
    """
    session.rows(sql, old=old_id, new=new_id)


def _summarise_again(session: Session, run_ids: set[str], now: float) -> None:
    sql = "INSERT INTO pending_runs (record_ids, node_ids, at) ROWS(text, text, float8)"
    parts = batches(sorted(run_ids), lambda _: 1, RUNS_A_STEP)
    session.start(sql, [("\n".join(ids), "", now) for ids in parts])
