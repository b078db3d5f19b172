"""Trees made from entries in memory, so that their rules are tested with no server."""

import json

from domain.log.entries import read_node, read_run
from domain.log.keys import RUN_RECORD, locate
from domain.log.tree.facts import Findings, TreeFacts
from domain.log.tree.failures import find_failures
from domain.log.tree.run import Node, Run, RunHead
from domain.log.tree.tree import Tree
from tests.support.entries import T0


class Log:
    """Entries in the order of their arrival: each replaces any before it with the same key."""

    def __init__(self, *entries):
        self._stored, self._starts, self._heard_at = {}, {}, {}
        self.store(*entries)

    def store(self, *entries, heard_at=T0):
        for key, entry in entries:
            run_id, seq = locate([key])[key]
            text = entry if isinstance(entry, bytes) else json.dumps(entry).encode()
            self._stored[run_id, seq], self._heard_at[run_id] = text, heard_at
            if seq == RUN_RECORD:
                self._starts.setdefault(run_id, set()).add(read_run(run_id, text).started_at)

    def records(self, runs):
        return [self._stored[run.id, RUN_RECORD] for run in runs]

    def nodes(self, nodes):
        return [self._stored[node.run_id, node.seq] for node in nodes]

    def tree(self, root_id):
        runs, waiting = {}, [root_id]
        parents = {i: self._record(i).parent_id for i in self._starts}
        for run_id in waiting:
            if run_id not in runs:
                runs[run_id] = self._run(run_id)
                waiting += [node.child_id for node in runs[run_id].calls]
                waiting += [i for i, parent_id in parents.items() if parent_id == run_id]
        return Tree(runs, root_id)

    def facts(self, root_id, silent_before=0):
        tree = self.tree(root_id)
        failures = find_failures(tree.current_runs, tree.children, self)
        return TreeFacts(Findings(tree, failures), silent_before)

    def _record(self, run_id):
        return read_run(run_id, self._stored[run_id, RUN_RECORD])

    def _run(self, run_id):
        own = sorted((seq, text) for (i, seq), text in self._stored.items() if i == run_id and seq)
        nodes = [Node(*read_node(run_id, seq, text)[:-1], len(text)) for seq, text in own]
        fields = [None] * 8
        if run_id in self._starts:
            record = self._record(run_id)
            fields = [*record[1:7], record.node_count, int(len(self._starts[run_id]) > 1)]
        last_seq = nodes[-1].seq if nodes else 0
        return Run(RunHead(run_id, self._heard_at.get(run_id, 0), last_seq, 0, 0, *fields), nodes)


def places_in(tree):
    return [(node.run_id, node.seq, tree.places[node.run_id].depth) for node in tree.rows]
