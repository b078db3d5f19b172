"""The log's features together: Hypothesis interleaves them, and an oracle checks every step."""

from collections import Counter
from contextlib import ExitStack
from itertools import count, cycle, islice
from typing import NamedTuple

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from infra.db import log_store
from rp_dag.settings import Settings
from tests.support.callers import run_path
from tests.support.entries import T0, node, run
from tests.support.log_oracle import BLOCKED_FOR_MS, LogOracle, is_open, place_of
from tests.support.openapi import DOCUMENT
from tests.support.stepped_service import ignore_real_time, stepped_service

HOUR = 3_600_000
IDS = "abcde"  # They are few, so that they are reused and their trees meet.
WORKFLOWS = ("first.js", "second.js")
CAP = 30  # The runs with those ids always fit, so only other traffic makes the log prune them.
PINNED_RUNS = CAP // 10
SILENT_AFTER_HOURS = 1
LAST_MOMENT = T0 + 20 * 24 * HOUR  # Counts, replays and erasures are remembered for 30 days.
SINCE = "2026-09-01"  # It is before any start, even by a slow clock.

READS = {path: item for path, item in DOCUMENT["paths"].items() if "get" in item}
RUN_READS = [path for path in READS if path.startswith("/v1/executions/{id}")]
LOG_READS = [
    path
    for path, item in READS.items()
    if path not in RUN_READS
    and ("log" in item["get"]["tags"] or path in ("/v1/problems", "/metrics"))
]


class Step(NamedTuple):
    state: str
    payload: int
    child: "Attempt | None"
    # Which entries state the link: "both", "node", "child", or "closing node" and the child.
    named_by: str
    is_nested: bool  # It ran inside the step before it.


class Attempt(NamedTuple):
    id: str
    workflow: str
    status: str
    payload: int
    clock_hours: int  # How far the runtime's clock is off.
    steps: list[Step]
    lost_nodes: int | None = None  # At its end. None if its record has no `nodeCount`.


ids = st.sampled_from(IDS)
endings = st.sampled_from(["done"] * 3 + ["failed"] * 4 + ["running"])
# A record of over 4 KB is read apart from the others, and a run of over 1 MB is deleted in parts.
payloads = st.sampled_from([0] * 12 + [5000] * 10 + [400_000])


def attempts(children, most_steps):
    named_by = st.sampled_from(["both", "node", "child", "closing node"])
    step = st.builds(Step, endings, payloads, children, named_by, st.booleans())
    workflows, steps = st.sampled_from(WORKFLOWS), st.lists(step, max_size=most_steps)
    clocks = st.sampled_from([0] * 7 + [-48, 24, 24 * 365])
    lost_nodes = st.sampled_from([None, 0, 1])
    return st.builds(Attempt, ids, workflows, endings, payloads, clocks, steps, lost_nodes)


grandchildren = attempts(st.none(), most_steps=1)
families = attempts(attempts(st.none() | grandchildren, most_steps=2) | st.none(), most_steps=3)
# Positions in a list of entries, whose length is not known yet.
positions = st.lists(st.integers(0, 40), min_size=1, max_size=6)


def entries_of(attempt, now, ticks, **parent):
    """What a runtime writes for an attempt and its children, in the order of writing."""

    def read_clock():
        return now + attempt.clock_hours * HOUR + next(ticks)

    def ending(how):
        return {"endedAt": read_clock(), "error": "No stock" if how == "failed" else None}

    started = read_clock()
    fields = {"workflow": attempt.workflow, "params": "p" * attempt.payload, **parent}
    yield run(attempt.id, "running", started, **fields)
    for seq, step in enumerate(attempt.steps, 1):
        began = read_clock()
        inside = {"parentSeq": seq - 1} if step.is_nested else {}
        opening = closing = {"node": f"step-{began}", "input": "i" * step.payload, **inside}
        if step.child:
            link = {"kind": "sub", "childExecutionId": step.child.id}
            opening = opening | (link if step.named_by in ("both", "node") else {"kind": "sub"})
            closing = opening | (link if step.named_by == "closing node" else {})
        yield node(attempt.id, seq, "running", began, **opening)
        if step.child:
            above = {"parentExecutionId": attempt.id, "parentNode": opening["node"]}
            yield from entries_of(
                step.child, now, ticks, **({} if step.named_by == "node" else above)
            )
        if step.state != "running":
            yield node(attempt.id, seq, step.state, began, **closing, **ending(step.state))
    if attempt.status != "running":
        if attempt.lost_nodes is not None:
            fields["nodeCount"] = len(attempt.steps) + attempt.lost_nodes
        yield run(attempt.id, attempt.status, started, **fields, **ending(attempt.status))


def pick(entries, chosen):
    return [entries[position % len(entries)] for position in chosen]


class Log(RuleBasedStateMachine):
    def __init__(self, databases, cache_url, cache, log_reads_a_step):
        super().__init__()
        self.database, self.service = ExitStack(), ExitStack()
        self.options = {
            "database_url": self.database.enter_context(databases.new(migrated=True)),
            "cache_url": cache_url,
            "max_runs": CAP,
            "silent_after": f"{SILENT_AFTER_HOURS}h",
        }
        self.cache, self.oracle = cache, LogOracle()
        self.now, self.ticks = T0, count()
        self.written, self.held_back = [], []
        self.other_runs = self.other_runs_at = 0
        self.last_read = {}
        self.log_reads, self.log_reads_a_step = cycle(LOG_READS), log_reads_a_step

    def teardown(self):
        with self.database, self.service:
            self.cache.flushall()

    def clock(self):
        return self.now

    @initialize(sample_share=st.sampled_from([0, 0, 0, 0.5]), attempt=families)
    def start(self, sample_share, attempt):
        self.options["sample_share"] = sample_share
        self.restart()
        self.run_workflow(attempt, late=[], then_count=False)

    # What runtimes do.

    @rule(attempt=families, late=st.just([]) | positions, then_count=st.booleans())
    def run_workflow(self, attempt, late, then_count):
        entries = list(entries_of(attempt, self.now, self.ticks))
        held_back = pick(entries, late)
        self.written += entries
        self.held_back += held_back
        self.commit([entry for entry in entries if entry not in held_back])
        if then_count:
            self.count_what_is_pending()

    @rule(which=st.integers(0, 4), status=endings, workflow=st.sampled_from(WORKFLOWS))
    def reuse_an_id(self, which, status, workflow):
        used = list(dict.fromkeys(place_of(key)[0] for key, _ in self.written))
        self.run_workflow(Attempt(used[which % len(used)], workflow, status, 0, 0, []), [], False)

    @precondition(lambda self: self.held_back)
    @rule(chosen=positions)
    def commit_late_entries(self, chosen):
        self.commit(entries := pick(self.held_back, chosen))
        self.held_back = [entry for entry in self.held_back if entry not in entries]

    @rule(chosen=positions)
    def replay(self, chosen):
        self.commit(pick(self.written, chosen))

    @rule(after_hours=st.sampled_from([2, 0]))
    def run_a_hundred_others(self, after_hours):
        """This makes pruning due."""
        self.wait(after_hours)
        self.now += 1
        names = (f"other-{self.other_runs + n}" for n in range(100))
        self.api.store(*(run(name, started=self.now, workflow="other.js") for name in names))
        self.other_runs, self.other_runs_at = self.other_runs + 100, self.now

    @precondition(lambda self: self.oracle.trees)
    @rule(stops=st.sampled_from([0, 0, 1, 2, 3]), meanwhile=families | positions | st.none())
    def interrupt_pruning(self, stops, meanwhile):
        """Trees are hidden and not yet deleted when a workflow, a replay or the next step comes."""
        self.run_a_hundred_others(after_hours=2)
        kept = self.kept_runs()
        while self.kept_runs() == kept:
            assert self.projector.advance(), "The log is over its cap, and nothing is pruned"
        self.let_the_projector_work(stops)
        if isinstance(meanwhile, Attempt):
            self.run_workflow(meanwhile, late=[], then_count=False)
        elif meanwhile:
            self.replay(meanwhile)

    # What operators do.

    @precondition(lambda self: self.oracle.records())
    @rule(which=st.integers(0, 4))
    def pin_or_unpin(self, which):
        [run_id], oracle = pick(list(self.oracle.records()), [which]), self.oracle
        tree = oracle.tree_of[run_id]
        wanted = sum(len(oracle.records(t.ids)) for t in oracle.trees if t.pinned or t is tree)
        expected = 204 if tree.pinned else 200 if wanted <= PINNED_RUNS else 409
        answer = self.api.request("DELETE" if tree.pinned else "PUT", run_path(run_id, "/pin"))
        assert answer.status == expected
        tree.pinned = expected == 200

    @precondition(lambda self: self.oracle.records())
    @rule(which=st.integers(0, 4))
    def erase(self, which):
        self.count_what_is_pending()  # The route waits for this, where the projector runs freely.
        if kept := list(self.oracle.records()):
            [run_id] = pick(kept, [which])
            self.now += 1
            self.api.ok("DELETE", run_path(run_id), tree="true")
            self.oracle.erase(self.oracle.tree_of[run_id], self.now)

    # What happens to the service.

    @rule(stops=st.integers(1, 5))
    def let_the_projector_work(self, stops):
        for _ in range(stops):
            self.projector.advance()
        self.notice_pruning()

    @rule()
    def let_the_projector_finish(self):
        assert not all(self.projector.advance() for _ in range(1000)), "It never runs out of work"
        self.notice_pruning()
        assert "behind" not in self.figures()
        assert self.kept_runs() < CAP + 100

    @precondition(lambda self: self.now < LAST_MOMENT)
    @rule(hours=st.sampled_from([5, 25]))
    def wait(self, hours):
        """The projector may stand still for hours, but not for the whole day of an erasure."""
        ages = (self.now - at for at in self.oracle.erased_at.values())
        if any(age < BLOCKED_FOR_MS <= age + hours * HOUR for age in ages):
            self.let_the_projector_finish()
        self.now += hours * HOUR

    @rule()
    def restart(self):
        self.service.close()
        service = stepped_service(Settings(**self.options), self.cache, self.clock)
        self.api, self.projector = self.service.enter_context(service)

    # What must hold after every step.

    @invariant()
    def check(self):
        self.every_entry_is_served_in_its_place()
        self.every_kept_run_is_listed()
        self.no_read_fails()
        self.every_attempt_is_counted_once()

    def every_entry_is_served_in_its_place(self):
        for run_id in IDS:
            own = self.oracle.runs.get(run_id)
            answer = self.api.request("POST", "/services/dag/executionTree", {"id": run_id})
            if own and own.record:
                assert answer.status == 200, f"The tree of {run_id}: {answer.content}"
                tree = answer.json
                assert tree["execution"] == own.record
                assert tree["rows"] == self.oracle.rows(run_id)
                continue
            assert answer.status == (410 if run_id in self.oracle.erased_at else 404)
            for seq in own.seqs if own else ():
                assert self.api.get(run_path(run_id, f"/nodes/{seq}")) == own.entries[seq]

    def every_attempt_is_counted_once(self):
        figures, counted = self.figures(), Counter()
        for item in figures["items"]:
            for status in ("done", "failed", "running"):
                counted[item["workflow"], status] = item[status]
        least, most = self.oracle.ended()
        least["other.js", "done"] = most["other.js", "done"] = self.other_runs
        if "behind" in figures:
            assert Counter({key: n for key, n in counted.items() if key[1] != "running"}) <= most
        else:
            least_running, most_running = self.oracle.running()
            assert least + least_running <= counted <= most + most_running
            self.oracle.note_all_counted()

        errors = self.api.get("/v1/errors", since=SINCE)
        assert not errors.get("setAside")
        if "behind" not in errors:
            failed = sum(n for (_, status), n in counted.items() if status == "failed")
            assert sum(group["count"] for group in errors["items"]) <= failed

    def every_kept_run_is_listed(self):
        only_ours = {"id": {"in": list(IDS)}}
        listed = self.api.call("listExecutions", filter=only_ours, limit=len(IDS))["items"]
        assert {record["id"]: record for record in listed} == self.oracle.records()

        stats = self.api.get("/v1/stats")
        kept = Counter(record["workflow"] for record in self.oracle.records().values())
        assert Counter({name: stats["byWorkflow"].get(name, 0) for name in WORKFLOWS}) == kept
        assert stats["retention"]["keptRuns"] == stats["executions"]["total"]

    def no_read_fails(self):
        """A run's routes are read again whenever its tree has changed, or time has passed."""
        for path in islice(self.log_reads, self.log_reads_a_step):
            self.read(path)
        for run_id in IDS:
            tree = self.oracle.tree_of.get(run_id)
            state = tree and (tree.heard_at, tree.pinned, self.now // HOUR)
            if state != self.last_read.get(run_id):
                self.last_read[run_id] = state
                answers = {path: self.read(path, run_id) for path in RUN_READS}
                if tree and self.oracle.runs[run_id].record:
                    rows = answers["/v1/executions/{id}/tree"].json["rows"]
                    entries = [{k: v for k, v in row.items() if k != "derived"} for row in rows]
                    assert entries == self.oracle.rows(run_id)
                    own = {row["seq"]: row["derived"] for row in rows if not row["depth"]}
                    for seq, facts in self.oracle.runs[run_id].facts().items():
                        assert {name: own[seq].get(name, 0) for name in facts} == facts
                    assert ("pin" in answers["/v1/executions/{id}"].json["derived"]) == tree.pinned

    def read(self, template, run_id=None):
        """A new route whose required parameter has no value here fails with a KeyError."""
        values = {"id": run_id, "seq": 1, "workflow": WORKFLOWS[0]}
        declared = READS[template]["get"].get("parameters", [])
        query = {
            p["name"]: values[p["name"]]
            for p in declared
            if p.get("required") and p["in"] == "query"
        }
        answer = self.api.request("GET", template.format(**values), **query)
        assert answer.status in (200, 404, 410), f"{template} of {run_id}: {answer.content}"
        return answer

    def commit(self, entries):
        """The cache holds one entry for each key, so of those with one key the last is sent."""
        self.now += 1
        entries = list(dict(entries).items())
        self.api.store(*entries)
        self.oracle.commit(entries, self.now)

    def figures(self):
        return self.api.get("/v1/stats/workflows", since=SINCE)

    def kept_runs(self):
        return self.api.get("/v1/stats")["retention"]["keptRuns"]

    def count_what_is_pending(self):
        while "behind" in self.figures():
            assert self.projector.advance(), "The projector is idle, and commits are not counted"
        self.oracle.note_all_counted()
        self.notice_pruning()

    def notice_pruning(self):
        """The oracle does not choose the trees that go. It checks that each was allowed to."""
        for tree in self.oracle.trees:
            run_id = min(i for i in tree.ids if self.oracle.runs[i].entries)
            seq = max(self.oracle.runs[run_id].entries)
            if (
                self.api.request("GET", run_path(run_id, f"/nodes/{seq}" if seq else "")).status
                == 200
            ):
                continue
            is_running = any(map(is_open, self.oracle.records(tree.ids).values()))
            is_silent = self.now - tree.heard_at > SILENT_AFTER_HOURS * HOUR
            assert not tree.pinned, f"The pinned tree of {run_id} is gone"
            assert is_silent or not is_running, f"The live tree of {run_id} is gone"
            assert tree.heard_at < self.other_runs_at, f"The new tree of {run_id} is gone"
            self.oracle.remove(tree)


@pytest.fixture
def search(request, cache_server, cache, monkeypatch):
    ignore_real_time(monkeypatch)
    monkeypatch.setattr(log_store, "FOLLOWED_FROM_ENTRIES", 0)  # Small trees load only changes too.

    def run_examples(database, examples, steps, log_reads_a_step):
        databases = request.getfixturevalue(f"{database}_databases")
        machine = seed(1)(lambda: Log(databases, cache_server.url, cache, log_reads_a_step))
        budget = settings(
            max_examples=examples,
            stateful_step_count=steps,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
        )
        run_state_machine_as_test(machine, settings=budget)

    return run_examples


@pytest.mark.timeout(600)  # Hypothesis takes up to five minutes to shrink a failure.
@pytest.mark.parametrize(("database", "examples"), [("sqlite", 6), ("postgresql", 2)])
def test_the_log_agrees_with_its_oracle(search, database, examples):
    """To be quick, it takes turns among the routes that are about no one run."""
    search(database, examples, steps=25, log_reads_a_step=2)


@pytest.mark.soak
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_log_agrees_with_its_oracle_for_long(search, database, request):
    examples = 10 * request.config.getoption("rounds")
    search(database, examples, steps=50, log_reads_a_step=len(LOG_READS))
