"""What holds of any tree. Each seed gives a log with cycles, lost records and reused ids."""

from collections import Counter
from functools import cache
from itertools import pairwise
from random import Random

from domain.log.tree.failures import find_failures
from domain.log.tree.folds import ShownRows, Subset
from domain.log.tree.why import find_ending
from tests.support.entries import T0, node, run
from tests.support.trees import Log, derived

SEEDS = range(150)
IDS = "rabcde"
STATES = ("done", "done", "failed", "failed", "running")


def attempt(rng, run_id, start, children, **parent):
    """A record, and nodes that lead to these children. A few nodes are lost."""

    def ending(state, began):
        error = rng.choice(["no stock", "disk full", None]) if state == "failed" else None
        ended = None if state == "running" else began + rng.choice([-1, 5, 50, 600])
        return {"endedAt": ended, "error": error, "cancelled": rng.random() < 0.1}

    status = rng.choice(STATES)
    stated = {
        name: rng.choice([None, None, rng.randint(0, 5)]) for name in ("nodeCount", "failedSeq")
    }
    yield run(run_id, status, start, **ending(status, start), **stated, **parent)
    for seq, child_id in enumerate(children, 1):
        state, began = rng.choice(STATES), start + rng.randint(0, 20 * seq)
        fields = {"node": rng.choice("xy"), "parentSeq": rng.choice([None, rng.randint(0, seq)])}
        if child_id or rng.random() < 0.9:
            fields |= ending(state, began)
            yield node(run_id, seq, state, began, childExecutionId=child_id, **fields)


def tangled_entries(rng):
    """In any order, but for the root's record, which is first."""
    entries = []
    for run_id in IDS:
        for start in range(T0, T0 + rng.choice([1, 1, 2, 3]) * 1000, 1000):
            children = rng.choices([None] * 9 + [*IDS], k=rng.randint(0, 5))
            parent = {"parentExecutionId": rng.choice([None, *IDS]), "parentNode": rng.choice("xy")}
            entries += attempt(rng, run_id, start, children, **parent)
    return [entries[0], *rng.sample(entries[1:], len(entries) * 9 // 10 - 1)]


def orderly_entries(rng):
    """Each run has one attempt and one caller. A record may be lost."""
    callers = {run_id: rng.choice(IDS[:n]) for n, run_id in enumerate(IDS) if n}
    for run_id in IDS:
        children = [None, None, *(i for i in callers if callers[i] == run_id)]
        rng.shuffle(children)
        record, *nodes = attempt(rng, run_id, T0, children, parentExecutionId=callers.get(run_id))
        yield from nodes if run_id != "r" and rng.random() < 0.1 else [record, *nodes]


@cache
def tangled_log(seed):
    return Log(*tangled_entries(Random(seed)))


def tangled_logs():
    return ((Random(seed), tangled_log(seed)) for seed in SEEDS)


def test_both_orders_hold_each_row_once_and_after_the_rows_above_it():
    for _, log in tangled_logs():
        tree = log.tree("r")
        stored = Counter(row for place in tree.places.values() for row in place.run.nodes)
        assert Counter(tree.rows) == Counter(tree.nested_rows) == stored
        assert all(tree.above(row) in (None, *tree.rows[:n]) for n, row in enumerate(tree.rows))
        path = []
        for row in tree.nested_rows:
            path[tree.level(row) :] = [row]
            assert path == tree.path_to(row)


def test_rows_below_and_rows_inside_count_what_they_say():
    for _, log in tangled_logs():
        facts, below, inside = log.facts("r"), Counter(), Counter()
        for row in facts.tree.rows:
            path = facts.tree.path_to(row)
            for outer, inner in pairwise(path):
                inside[outer] += outer.run_id == inner.run_id
                below[outer] += outer.run_id != inner.run_id
        for row in facts.tree.rows:
            own = derived(facts, row)
            assert (own.get("rowsBelow", 0), own.get("rowsInside", 0)) == (below[row], inside[row])


def test_a_filter_keeps_its_rows_and_their_ancestors_in_the_full_order():
    for rng, log in tangled_logs():
        findings = log.facts("r").findings
        tree, nested = findings.tree, rng.random() < 0.5
        failed_runs = (tree.places[head.id].under for head in findings.failures.origins)
        failed = {*failed_runs} - {None} | {
            row
            for row in tree.rows
            if row.state == "failed" and not (tree.is_left_over(row) or log.entry(row)["cancelled"])
        }
        named = {row for row in tree.rows if row.name == "x"}
        for subset, wanted in [
            ({"failures": True}, failed),
            ({"name_part": "X"}, named),
            ({"failures": True, "name_part": "X"}, failed & named),
        ]:
            kept = {step for row in wanted for step in tree.path_to(row)}
            shown = ShownRows(tree, Subset(**subset, in_nested_order=nested), findings.failed_rows)
            assert shown.rows == [
                r for r in (tree.nested_rows if nested else tree.rows) if r in kept
            ]


def test_a_limit_on_depth_or_level_keeps_exactly_the_rows_within_it():
    for rng, log in tangled_logs():
        tree, depth, level = log.tree("r"), rng.randint(0, 2), rng.randint(0, 4)
        assert ShownRows(tree, Subset(max_depth=depth, max_level=level), ()).rows == [
            row
            for row in tree.rows
            if tree.places[row.run_id].depth <= depth and len(tree.path_to(row)) <= level + 1
        ]


def test_a_fold_hides_exactly_what_is_under_it_and_a_hidden_row_has_a_position():
    for rng, log in tangled_logs():
        tree = log.tree("r")
        rows = [row for row in tree.rows if rng.random() < 0.2]
        runs = [run_id for run_id in IDS[1:] if rng.random() < 0.2]
        folded = frozenset([*runs, *(f"{row.run_id}:{row.seq}" for row in rows)])
        shown, kept = ShownRows(tree, Subset(folded=folded, in_nested_order=True), ()), []
        for row in tree.nested_rows:
            assert shown.rows_before(row, with_itself=False) == len(kept)
            path = tree.path_to(row)
            if not any(step.run_id in runs or (step in rows and step is not row) for step in path):
                kept.append(row)
        assert shown.rows == kept


def test_why_ends_on_a_row_of_this_attempt_and_a_cause_is_never_handled():
    for _, log in tangled_logs():
        facts = log.facts("r")
        if row := find_ending(facts.findings, T0 + 5000).node:
            own = derived(facts, row)
            assert row in facts.tree.rows
            assert "earlierAttempt" not in own
            assert facts.outcome != "failed" or not own.keys() & {"handled", "cancelled"}


def test_failures_found_from_an_earlier_answer_are_those_found_afresh():
    for seed in SEEDS:
        log, known, entries = Log(), {}, tangled_entries(Random(seed))
        for start in range(0, len(entries), 4):
            log.store(*entries[start : start + 4])
            tree = log.tree("r")
            runs = [log.run(run.head.id) for run in tree.current_runs]
            known = find_failures(runs, tree.children, log, known)
            assert known == find_failures(runs, tree.children, log), seed


def test_an_entry_belongs_to_one_attempt_at_most():
    for _, log in tangled_logs():
        for latest in map(log.run, IDS):
            nodes = Counter(row for each in (latest, *latest.earlier) for row in each.own)
            assert set(nodes.values()) <= {1}
            for earlier in latest.earlier:
                assert all(row.started_at >= earlier.head.started_at for row in earlier.nodes)


def test_the_counts_and_the_tree_agree_on_what_was_handled_and_where_it_began():
    def judged(failures):
        handled = {
            row
            for head, own in failures.by_run.items()
            for row in own.failed_nodes
            if failures.is_handled(head, row)
        }
        origins = {head: (own.run.head, own.group) for head, own in failures.origins.items()}
        return handled, failures.caught, origins

    for seed in SEEDS:
        log = Log(*orderly_entries(Random(seed)))
        assert judged(log.counted_failures()) == judged(log.facts("r").findings.failures), seed
