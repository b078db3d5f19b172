"""Which running runs are silent, for lists that do not load their trees."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import starmap

from domain.log.tree.facts import Facts
from domain.log.tree.run import Node, Run, RunHead
from domain.log.tree.silence import last_heard, silent_facts, stuck_node
from domain.times import Clock
from projections.sql import Session
from projections.tree.loading import NODE_COLUMNS, load_calls, load_descendants


@dataclass(frozen=True)
class Silence:
    clock: Clock
    after_ms: int

    def cutoff(self) -> float:
        """What was last heard from before this is silent."""
        return self.clock() - self.after_ms


def silent_among(session: Session, quiet_ids: Collection[str], cutoff: float) -> dict[str, float]:
    """Of running runs that are themselves quiet: the silent ones, and when each was last heard."""
    if not (heads := load_descendants(session, quiet_ids)):
        return {}
    heard = last_heard(heads, load_calls(session, heads))
    return {run_id: heard[run_id] for run_id in quiet_ids if heard[run_id] < cutoff}


def facts_of_silent(
    session: Session, runs: Collection[RunHead], silence: Silence
) -> Mapping[str, Facts]:
    """For those of the runs that are silent, with the node in which each is stuck."""
    cutoff = silence.cutoff()
    quiet = {run.id: run for run in runs if run.status == "running" and run.heard_at < cutoff}
    facts = {i: silent_facts(heard) for i, heard in silent_among(session, quiet, cutoff).items()}
    sql = (
        f"SELECT {NODE_COLUMNS} FROM nodes WHERE run_id IN :ids AND state = 'running' ORDER BY 1, 2"
    )
    open_nodes = defaultdict(list)
    for node in starmap(Node, session.rows(sql, ids=list(facts)) if facts else ()):
        open_nodes[node.run_id].append(node)
    for run_id, nodes in open_nodes.items():
        run = Run(quiet[run_id], nodes)
        if innermost := set(run.own).difference(run.enclosing.values()):
            node = stuck_node(innermost, silence.clock())
            facts[run_id]["openNode"] = {"seq": node.seq, "node": node.name}
    return facts
