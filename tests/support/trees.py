"""Trees made from entries in memory, so that their rules are tested with no server."""

import json
from collections import defaultdict

from msgspec.structs import replace

from domain.log.entries import read_node, read_run
from domain.log.keys import RUN_RECORD, locate
from domain.log.tree.facts import Findings, TreeFacts
from domain.log.tree.failures import find_failures
from domain.log.tree.folds import ShownRows, Subset
from domain.log.tree.handled import LinkedFailures
from domain.log.tree.links import find_callers, find_children
from domain.log.tree.run import Node, Run, RunHead, earlier_attempts
from domain.log.tree.tree import Tree
from domain.log.tree.why import find_ending, sources_of
from tests.support.entries import T0, node


class Log:
    """An entry replaces one with the same key and start. The latest start is the one shown."""

    def __init__(self, *entries):
        self._stored = defaultdict(dict)  # By run, then by seq and start.
        self._heard_at = {}
        self._runs = {}  # As in a worker's cache, a run stays the same object until it is written.
        self.store(*entries)

    def store(self, *entries, heard_at=T0):
        for key, entry in entries:
            run_id, seq = locate([key])[key]
            text = entry if isinstance(entry, bytes) else json.dumps(entry).encode()
            self._stored[run_id][seq, json.loads(text)["startedAt"]] = text
            self._heard_at[run_id] = heard_at
            self._runs.pop(run_id, None)

    def records(self, runs):
        return [self._stored[run.id][RUN_RECORD, run.started_at] for run in runs]

    def nodes(self, nodes):
        return [self._stored[node.run_id][node.seq, node.started_at] for node in nodes]

    def entry(self, of):
        """Of a node or a run. It is empty for a run whose record is lost."""
        if isinstance(of, Node):
            return json.loads(*self.nodes([of]))
        return json.loads(*self.records([of])) if of.status else {}

    def run(self, run_id):
        """With its earlier attempts."""
        if run_id not in self._runs:
            self._runs[run_id] = self._read(run_id)
        return self._runs[run_id]

    def tree(self, root_id):
        claimed = defaultdict(list)
        for run_id in list(self._stored):
            claimed[self.run(run_id).head.parent_id].append(run_id)
        runs, waiting = {}, [root_id]
        for run_id in waiting:
            if run_id not in runs:
                run = self.run(run_id)
                runs[run_id] = Run(run.head, run.nodes) if run.earlier else run
                waiting += [node.child_id for node in run.calls] + claimed[run_id]
        return Tree(runs, root_id)

    def facts(self, root_id, silent_before=0):
        tree = self.tree(root_id)
        failures = find_failures(tree.current_runs, tree.children, self)
        return TreeFacts(Findings(tree, failures), silent_before)

    def shown(self, root_id, **subset):
        findings = self.facts(root_id).findings
        return ShownRows(findings.tree, Subset(**subset), findings.failed_rows)

    def why(self, root_id="r", now=T0):
        """The path to the node that explains the run, the basis, and the error to show."""
        findings = self.facts(root_id).findings
        tree, ending = findings.tree, find_ending(findings, now)
        errors = (self.entry(source).get("error") for source in sources_of(tree, ending))
        return keys_of(tree.path_to(ending.node)), ending.basis, next(filter(None, errors), None)

    def counted_failures(self):
        """As the projector finds them: in every attempt of every run, and with no tree."""
        runs = [self.run(run_id) for run_id in list(self._stored)]
        attempts = [attempt for run in runs for attempt in (run, *run.earlier)]
        named = {node.child_id for attempt in attempts for node in attempt.calls}
        children = find_children(runs, {i: self.run(i).head for i in {*self._stored, *named}})
        failures = find_failures(attempts, children, self)
        open_ids = {run.head.id for run in runs if not run.head.has_closed}
        return LinkedFailures(failures, find_callers(children), reused=runs, open_ids=open_ids)

    def _read(self, run_id):
        records, nodes, replaced = [], {}, []
        for (seq, _), text in sorted(self._stored.get(run_id, {}).items()):
            if seq == RUN_RECORD:
                records.append(read_run(run_id, text))
                continue
            if seq in nodes:
                replaced.append(replace(nodes[seq], replaced=True))
            nodes[seq] = Node(*read_node(run_id, seq, text)[:-1], len(text))
        fields = [None] * 8
        if records:
            *before, record = records
            fields = [*record[1:7], record.node_count, int(bool(before))]
            replaced += (
                Node(run_id, RUN_RECORD, *earlier[1:5], None, None, 0, replaced=True)
                for earlier in before
                if earlier.status != "running"
            )
        heard_at = self._heard_at.get(run_id, 0)
        head = RunHead(run_id, heard_at, heard_at, max(nodes, default=0), 0, 0, *fields)
        rows = list(nodes.values())
        return Run(head, rows, earlier_attempts(head, replaced + rows))


def step(seq, name, at=0, until=100, error=None, run_id="r", **fields):
    """A closed node, whose times count from T0. It failed if it has an error."""
    state = fields.pop("state", "failed" if error else "done")
    return node(run_id, seq, state, T0 + at, node=name, endedAt=T0 + until, error=error, **fields)


def keys_of(nodes):
    return [(node.run_id, node.seq) for node in nodes]


def places_in(tree):
    return [(node.run_id, node.seq, tree.places[node.run_id].depth) for node in tree.rows]


def derived(facts, node):
    return facts.of_rows([node]).get(node, {})


def marked(facts, mark):
    """The rows that have this fact."""
    return keys_of(node for node in facts.tree.rows if derived(facts, node).get(mark))
