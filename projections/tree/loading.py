"""Loading runs and their nodes, without payloads, as the request's scope lets it see them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import groupby, starmap
from operator import attrgetter
from typing import NamedTuple

import msgspec

from domain.batching import batches
from domain.errors import UnknownRunError
from domain.log.keys import RUN_RECORD, is_execution_id
from domain.log.tree.run import Node, Run, RunHead, earlier_attempts
from domain.log.tree.scoping import seen_entries, seen_head, seen_tree
from domain.log.tree.silence import last_heard
from projections.scope import is_scoped, request_scope
from projections.sql import Row, Session

# A RunHead's fields, from `members` and `runs`.
HEAD_COLUMNS = """run_id, heard_at, first_heard_at, last_seq, largest_entry, pruned_children,
    workflow, status, started_at, ended_at, parent_id, parent_node, node_count, reused"""
NODE_COLUMNS = "run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, length(entry)"

NODES_A_QUERY = 50_000  # So that no query nears the database's time limit.

SeqRange = tuple[str, int, int]  # A run's id, and the first and last of some of its seqs.


class Version(NamedTuple):
    """Of all the runs that are linked with each other. A commit to any of them changes it."""

    tree_id: str
    number: int
    stamp: int


def version_of(session: Session, run_id: str) -> Version:
    """Raises NotFoundError unless the run's record is stored, and is in the scope."""
    sql = """
        SELECT id, version, stamp FROM members JOIN trees ON trees.id = members.tree_id
        WHERE run_id = :run_id AND record_commits > 0
    """
    if not is_execution_id(run_id) or not (rows := session.rows(sql, run_id=run_id)):
        raise UnknownRunError(run_id)
    if not ids_in_scope(session, [run_id]):
        raise UnknownRunError(run_id)
    return Version(*rows[0])


def ids_in_scope(session: Session, run_ids: Collection[str]) -> set[str]:
    """Those of the ids that the request may know of. An unscoped one keeps them all."""
    if not is_scoped():
        return set(run_ids)
    return {
        head.id for head in load_heads(session, run_ids) if head.status and not head.out_of_scope
    }


def _heads(rows: list[Row]) -> list[RunHead]:
    heads, scope = list(starmap(RunHead, rows)), request_scope.get()
    return [seen_head(head, scope) for head in heads] if is_scoped() else heads


def load_heads(session: Session, run_ids: Collection[str]) -> list[RunHead]:
    sql = f"SELECT {HEAD_COLUMNS} FROM members LEFT JOIN runs ON id = run_id WHERE run_id IN :ids"
    return _heads(session.rows(sql, ids=list(run_ids))) if run_ids else []


_DESCENDANTS = {
    # CROSS JOIN fixes the join order, which keeps SQLite from building an index for each call.
    "sqlite": f"""
        WITH RECURSIVE reached (id) AS (
            SELECT value FROM json_each(:ids)
            UNION
            SELECT child_id FROM reached CROSS JOIN nodes INDEXED BY nodes_with_child
            ON nodes.run_id = reached.id AND child_id IS NOT NULL
            UNION
            SELECT runs.id FROM reached CROSS JOIN runs INDEXED BY runs_by_parent
            ON runs.parent_id = reached.id
        )
        SELECT {HEAD_COLUMNS} FROM reached CROSS JOIN members ON members.run_id = reached.id
        LEFT JOIN runs ON runs.id = reached.id
    """,
    # OFFSET 0 forces index lookups: the planner expects too many rows, and would scan both tables.
    "postgresql": f"""
        WITH RECURSIVE reached (id) AS (
            SELECT run_id FROM members WHERE run_id IN :ids
            UNION
            SELECT child.id FROM reached, LATERAL (
                SELECT child_id FROM nodes WHERE nodes.run_id = reached.id AND child_id IS NOT NULL
                UNION ALL
                SELECT runs.id FROM runs WHERE runs.parent_id = reached.id
            ) AS child (id)
        )
        SELECT {HEAD_COLUMNS}
        FROM reached, LATERAL (SELECT * FROM members WHERE run_id = reached.id OFFSET 0) AS member
        LEFT JOIN LATERAL (
            SELECT workflow, status, started_at, ended_at, parent_id, parent_node, node_count,
                reused
            FROM runs WHERE id = member.run_id OFFSET 0
        ) AS run ON true
    """,
}


def load_descendants(session: Session, run_ids: Collection[str]) -> list[RunHead]:
    """The runs, and every run that a chain of links, of either kind, leads down to."""
    rows = session.rows(_DESCENDANTS[session.dialect], ids=list(run_ids)) if run_ids else []
    return _heads(rows)


def load_calls(session: Session, heads: Iterable[RunHead]) -> list[tuple[str, str]]:
    """(parent, child), for each node of these runs that names a child."""
    sql = "SELECT run_id, child_id FROM nodes WHERE run_id IN :ids AND child_id IS NOT NULL"
    return session.rows(sql, ids=[head.id for head in heads])


def load_tree(session: Session, root_id: str) -> dict[str, Run]:
    """The run and its descendants, down to the first that are outside the scope."""
    heads = load_descendants(session, [root_id])
    runs = load_runs(session, heads)
    if not any(head.out_of_scope for head in heads):
        return runs
    return seen_tree(runs, root_id, last_heard(heads, load_calls(session, heads)))


def load_nodes(session: Session, ranges: Iterable[SeqRange]) -> Mapping[str, list[Node]]:
    """By run, in order of seq."""
    sql = f"""
        WITH wanted (id, first_seq, last_seq) AS (ROWS(text, integer, integer))
        SELECT {NODE_COLUMNS} FROM wanted CROSS JOIN nodes
        WHERE run_id = wanted.id AND seq BETWEEN first_seq AND last_seq
    """
    pieces = (
        (run_id, start, min(start + NODES_A_QUERY - 1, last))
        for run_id, first, last in ranges
        for start in range(first, last + 1, NODES_A_QUERY)
    )
    found = defaultdict[str, list[Node]](list)
    for batch in batches(pieces, lambda piece: piece[2] - piece[1] + 1, NODES_A_QUERY):
        for run_id, own in groupby(
            starmap(Node, session.start(sql, batch)()), attrgetter("run_id")
        ):
            found[run_id] += own
    for nodes in found.values():
        nodes.sort(key=attrgetter("seq"))
    return _in_scope(session, found)


def load_replaced(session: Session, run_ids: Collection[str]) -> Mapping[str, list[Node]]:
    """By run, the entries that later ones have replaced. A record has the form of a node."""
    sql = f"SELECT {NODE_COLUMNS} FROM earlier_entries WHERE run_id IN :ids"
    found = defaultdict[str, list[Node]](list)
    for row in session.rows(sql, ids=list(run_ids)) if run_ids else ():
        found[row[0]].append(msgspec.structs.replace(Node(*row), replaced=True))
    return _in_scope(session, found)


def _in_scope(session: Session, found: dict[str, list[Node]]) -> Mapping[str, list[Node]]:
    if not is_scoped() or not found:
        return found
    heads = [h for h in load_heads(session, found) if h.out_of_scope or h.attempt_start]
    sql = f"SELECT {NODE_COLUMNS} FROM earlier_entries WHERE run_id IN :ids AND seq = :seq"
    records = defaultdict[str, list[Node]](list)
    for record in starmap(Node, session.rows(sql, ids=[h.id for h in heads], seq=RUN_RECORD)):
        records[record.run_id].append(record)
    for head in heads:
        found[head.id] = seen_entries(head, found[head.id], records[head.id], request_scope.get())
    return found


def load_runs(session: Session, heads: Collection[RunHead]) -> dict[str, Run]:
    nodes = load_nodes(
        session, [(head.id, 1, head.last_seq) for head in heads if not head.out_of_scope]
    )
    return {head.id: Run(head, nodes[head.id]) for head in heads}


def load_with_attempts(session: Session, heads: Collection[RunHead]) -> dict[str, Run]:
    """With their earlier attempts, which are counted but are no part of a tree."""
    runs = load_runs(session, heads)
    for run_id, replaced in load_replaced(session, [h.id for h in heads if h.reused]).items():
        head, nodes = runs[run_id].head, runs[run_id].nodes
        runs[run_id] = Run(head, nodes, earlier_attempts(head, replaced + nodes))
    return runs


def load_changes(
    session: Session, known: Mapping[str, Run], old: Version, new: Version
) -> dict[str, Run] | None:
    """A run's descendants at the `new` version, given them at the `old`. None: load them all."""
    if (written := _written_between(session, old, new)) is None:
        return None
    heads, runs = load_heads(session, written), dict(known)
    # A scope's view depends on more than what was written: on runs below a leaf, and on attempts.
    if is_scoped() and any(
        head.out_of_scope or head.attempt_start
        for head in (*heads, *(run.head for run in known.values()))
    ):
        return None
    fresh = load_nodes(session, [(h.id, *written[h.id]) for h in heads if h.id in known])
    linked = {head.id for head in heads if head.parent_id in known}
    for head in heads:
        if before := known.get(head.id):
            first, last = written[head.id]
            start, stop = before.nodes_before(first), before.nodes_before(last + 1)
            children = {node.child_id for node in fresh[head.id]}
            if before.head.parent_id not in (None, head.parent_id) or any(
                node.child_id and node.child_id not in children for node in before.nodes[start:stop]
            ):
                return None  # A link has gone, so some runs may have left the tree.
            runs[head.id] = Run(head, before.nodes[:start] + fresh[head.id] + before.nodes[stop:])
            linked.update(filter(None, children))
    added = load_descendants(session, [run_id for run_id in linked if run_id not in known])
    if any(head.out_of_scope for head in added):
        return None
    return runs | load_runs(session, [head for head in added if head.id not in known])


def _written_between(
    session: Session, old: Version, new: Version
) -> dict[str, tuple[int, int]] | None:
    """For each run, the first and last seq written. Only a large tree's changes are recorded."""
    sql = """
        SELECT version, stamp, entries, written FROM tree_changes
        WHERE tree_id = :tree_id AND version BETWEEN :old AND :new ORDER BY version
    """
    rows = session.rows(sql, tree_id=new.tree_id, old=old.number, new=new.number)
    # The first is the commit that made the old version, unless a failover has lost that.
    if not rows or Version(new.tree_id, *rows[0][:2]) != old:
        return None
    if sum(row[2] for row in rows[1:]) != new.number - old.number:
        return None
    seqs = defaultdict[str, list[int]](list)
    for *_, written in rows[1:]:
        for run_id, own in msgspec.json.decode(written).items():
            seqs[run_id] += own
    return {run_id: (min(own, default=1), max(own, default=0)) for run_id, own in seqs.items()}


class Ancestor(msgspec.Struct, rename="camel", omit_defaults=True):
    """A run above another. `workflow` and `status` are None if its record is lost."""

    id: str
    workflow: str | None
    status: str | None
    node: str | None  # Its node that leads down.
    out_of_scope: bool = False


def ancestors_of(session: Session, run_id: str) -> list[Ancestor]:
    """The root first. A run's parent is the one that it names, or else one whose node names it."""
    sql = """
        WITH RECURSIVE above (id) AS (
            SELECT run_id FROM members WHERE run_id = :run_id
            UNION
            SELECT coalesce(
                (SELECT parent_id FROM runs WHERE runs.id = above.id),
                (SELECT min(run_id || '') FROM nodes WHERE child_id = above.id)
            ) FROM above WHERE above.id IS NOT NULL
        )
        SELECT above.id, workflow, status,
            coalesce(parent_id, (SELECT min(run_id || '') FROM nodes WHERE child_id = above.id)),
            coalesce(parent_node, (SELECT min(name) FROM nodes WHERE child_id = above.id))
        FROM above LEFT JOIN runs ON runs.id = above.id WHERE above.id IS NOT NULL
    """
    known = {row[0]: row for row in session.rows(sql, run_id=run_id)}
    *_, parent_id, node = known.pop(run_id)
    ancestors = []
    while parent_id in known:
        own_id, workflow, status, parent_id, parent_node = known.pop(parent_id)
        ancestors.append(Ancestor(own_id, workflow, status, node))
        node = parent_node
    seen = ids_in_scope(session, [ancestor.id for ancestor in ancestors])
    return [
        each if each.id in seen else Ancestor(each.id, each.workflow, each.status, None, True)
        for each in reversed(ancestors)
    ]


def tree_ids_of(session: Session, run_ids: Collection[str]) -> dict[str, str]:
    sql = "SELECT run_id, tree_id FROM members WHERE run_id IN :ids"
    return dict(session.rows(sql, ids=list(run_ids)))
