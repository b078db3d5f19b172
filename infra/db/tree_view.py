"""The queries behind trees."""

from collections.abc import Collection, Sequence

import msgspec

from domain.text import folded
from infra.db.database import Session
from projections.tree.ports import Lineage, Link, NodeHead, RunHead


class SqlTreeView:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tree_version(self, run_id: str) -> str | None:
        rows = self._session.rows("tree_version", run_id=run_id)
        return "{}.{}.{}".format(*rows[0]) if rows else None

    def tree_ids(self, run_ids: Collection[str]) -> dict[str, str]:
        return dict(self._session.rows("trees_of_runs", ids=list(run_ids)))

    def descendants(self, run_ids: Collection[str]) -> list[RunHead]:
        return list(map(RunHead._make, self._session.rows("descendants", ids=list(run_ids))))

    def heads(self, run_ids: Collection[str]) -> list[RunHead]:
        return list(map(RunHead._make, self._session.rows("run_heads", ids=list(run_ids))))

    def workflows(self, run_ids: Collection[str]) -> dict[str, str]:
        return dict(self._session.rows("workflows_of_runs", ids=list(run_ids)))

    def error_groups_of(self, run_ids: Collection[str]) -> dict[str, str]:
        return dict(self._session.rows("error_groups_of", ids=list(run_ids)))

    def changes_between(self, old: str, new: str) -> dict[str, set[int]] | None:
        (old_id, after, old_stamp), (tree_id, through, _) = old.split("."), new.split(".")
        bounds = {"after": int(after), "through": int(through)}
        rows = self._session.rows("tree_changes", tree_id=tree_id, **bounds)
        # The first is the commit that made the old version, unless a failover has lost that.
        if old_id != tree_id or not rows or rows[0][:2] != (int(after), int(old_stamp)):
            return None
        if sum(row[2] for row in rows[1:]) != int(through) - int(after):
            return None
        changes: dict[str, set[int]] = {}
        for *_, written in rows[1:]:
            for run_id, seqs in msgspec.json.decode(written).items():
                changes.setdefault(run_id, set()).update(seqs)
        return changes

    def nodes_at(self, keys: Sequence[tuple[str, int]]) -> list[NodeHead]:
        return list(map(NodeHead._make, self._session.start("nodes_at", keys)()))

    def lineage(self, run_id: str) -> list[Lineage]:
        return list(map(Lineage._make, self._session.rows("lineage", run_id=run_id)))

    def links(self, run_ids: Collection[str]) -> list[Link]:
        return self._session.rows("links", ids=list(run_ids))

    def parent_seqs(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        return self._session.rows("parent_seqs", ids=list(run_ids))

    def nested_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        return list(map(NodeHead._make, self._session.rows("nested_nodes", ids=list(run_ids))))

    def child_ids(self, run_ids: Collection[str]) -> set[str]:
        return {child_id for (child_id,) in self._session.rows("child_ids", ids=list(run_ids))}

    def closed_parents(self, run_ids: Collection[str]) -> list[tuple[str, str]]:
        return self._session.rows("closed_parents", ids=list(run_ids))

    def earlier_heads(self, run_ids: Collection[str]) -> list[NodeHead]:
        return list(map(NodeHead._make, self._session.rows("earlier_heads", ids=list(run_ids))))

    def earlier_entries(self, heads: Sequence[NodeHead]) -> list[bytes]:
        keys = [(head.run_id, head.seq, head.started_at) for head in heads]
        found = {row[:3]: row[3] for row in self._session.start("earlier_entries_at", keys)()}
        return [found[key] for key in keys]

    def childless_nodes(self, run_ids: Collection[str], names: Collection[str]) -> list[NodeHead]:
        rows = self._session.rows("childless_nodes", ids=list(run_ids), names=list(names))
        return list(map(NodeHead._make, rows))

    def notable_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        return list(map(NodeHead._make, self._session.rows("notable_nodes", ids=list(run_ids))))

    def done_nodes(self, run_id: str, names: Collection[str], after: int) -> list[int]:
        rows = self._session.rows("done_nodes", run_id=run_id, names=list(names), after=after)
        return [seq for (seq,) in rows]

    def nodes_started_before(
        self, instants: Sequence[tuple[str, float]]
    ) -> list[tuple[str, int, float]]:
        return self._session.start("nodes_started_before", instants)()

    def last_nodes(self, instants: Sequence[tuple[str, float]]) -> dict[str, tuple[int, float]]:
        rows = self._session.start("last_nodes", instants)()
        return {run_id: (seq, started_at) for run_id, seq, started_at in rows}

    def named_nodes(self, run_ids: Collection[str], part: str) -> list[tuple[str, int]]:
        # SQL folds only A to Z, so it also returns every name with other letters in it.
        part = folded(part)
        rows = self._session.rows("nodes_maybe_named", ids=list(run_ids), part=part)
        return [(run_id, seq) for run_id, seq, name in rows if part in folded(name)]

    def pruned_children(self, run_ids: Collection[str]) -> dict[str, int]:
        return dict(self._session.rows("pruned_children", ids=list(run_ids)))

    def node_counts(self, run_ids: Collection[str]) -> dict[str, int]:
        return dict(self._session.rows("node_counts", ids=list(run_ids)))

    def gaps(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        return self._session.rows("gaps", ids=list(run_ids))

    def entries_in(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        return self._joined("entries_in_ranges", ranges)

    def small_entries_in(self, ranges: Sequence[tuple[str, int, int]], largest: int) -> list[bytes]:
        return self._joined("small_entries_in_ranges", [(*bounds, largest) for bounds in ranges])

    def entry_sizes(self, ranges: Sequence[tuple[str, int, int]]) -> list[tuple[int, int, int]]:
        numbered = [(position, *bounds) for position, bounds in enumerate(ranges)]
        return sorted(self._session.start("entry_sizes", numbered)())

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]:
        return dict(self._session.rows("records", ids=list(run_ids)))

    def _joined(self, query: str, ranges: Sequence[tuple[object, ...]]) -> list[bytes]:
        numbered = [(position, *bounds) for position, bounds in enumerate(ranges)]
        found: dict[int, bytes | None] = dict(self._session.start(query, numbered)())
        return [found[position] or b"" for position in range(len(ranges))]
