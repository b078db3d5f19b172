"""A tree's rows and runs as the REST API shows them: the entry, and beside it `derived`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from domain import jsontext
from domain.log.entries import NODE
from projections.tree.cache import CachedTree, TreeCache
from projections.tree.facts.findings import LISTED_HOLES, Hole
from projections.tree.facts.handled import is_handed_off, nodes_among
from projections.tree.facts.silence import Facts, Silence, silent_facts
from projections.tree.payloads import bare_nodes, bare_run
from projections.tree.ports import SEPARATOR, OpenTreeView, TreeView
from projections.tree.shape.outline import NodeKey, RowRange
from projections.tree.stored_bytes import (
    ROW_MEMBERS,
    derived_field,
    fetch_ranges,
    fetch_records,
    place_fields,
    with_derived,
    with_fields,
)

_NOTHING_DERIVED = derived_field({})


class AnnotatedTree:
    """One tree at one moment. A running run that was last heard from before `cutoff` is silent."""

    def __init__(self, view: TreeView, tree: CachedTree, cutoff: float) -> None:
        self.cached, self.outline, self.findings = tree, tree.outline, tree.findings(view)
        self.times, self.numbering = tree.times, self.findings.nodes.numbering
        self.nesting, self.cutoff = self.findings.nodes.nesting, cutoff

    def rows(
        self, view: TreeView, ranges: Iterable[RowRange], payloads: bool
    ) -> Iterator[tuple[RowRange, bytes]]:
        """Each range's rows, as array items."""
        # Most rows have nothing derived, and are spliced a whole range at a time.
        repeated = ROW_MEMBERS if payloads else ()
        for row_range, stored in fetch_ranges(view, ranges, self.outline.runs, repeated):
            entries = stored if payloads else bare_nodes(stored)
            place = place_fields(row_range)
            if not (noted := self._facts_within(row_range)):
                yield row_range, with_fields(entries, place + _NOTHING_DERIVED)
                continue
            rows = []
            for seq, entry in enumerate(entries.split(SEPARATOR), row_range.first):
                derived = _NOTHING_DERIVED
                if facts := noted.get(seq):
                    facts = facts | self._hand_off((row_range.run_id, seq), entry)
                    derived = derived_field(dict(sorted(facts.items())))
                rows.append(b"%b%b%b}" % (entry, place, derived))
            yield row_range, b",".join(rows)

    def runs(self, view: TreeView, run_ids: Iterable[str], payloads: bool) -> Iterator[bytes]:
        for run_id, record in fetch_records(view, (self.outline.runs[known] for known in run_ids)):
            facts = self._run_facts(run_id)
            if group := self.findings.error_group(run_id):
                facts = facts | {"errorGroup": group}
            yield with_derived(record if payloads else bare_run(record), facts)

    def summary(self) -> Facts:
        tree, findings = self.times, self.findings
        silent = len(silent_ids := tree.silent(self.cutoff))
        holes = findings.holes + [
            Hole("silent", run_id, None, "Nothing has been heard from the run for a while")
            for run_id in silent_ids[:LISTED_HOLES]
        ]
        in_flight = len(tree.running) > silent
        return {
            "verdict": "in_flight" if in_flight else "incomplete" if holes else "complete",
            "holes": holes,
            "holeCounts": dict(findings.hole_counts) | ({"silent": silent} if silent else {}),
            "rows": self.numbering.total,
            "runs": len(self.outline.runs),
            "failedNodes": len(nodes_among(findings.failed.real)),
            "handledNodes": len(nodes_among(findings.failed.handled)),
            "cancelledNodes": len(nodes_among(findings.failed.cancelled)),
            "firstAt": tree.extent[0],
            "lastAt": tree.extent[1],
            "lastHeardAt": int(tree.heard[self.outline.root_id]),
        }

    def _run_facts(self, run_id: str) -> Facts:
        facts = self.findings.run_facts.get(run_id, {})
        if self.times.is_silent(run_id, self.cutoff):
            return facts | silent_facts(self.times.heard[run_id])
        return facts

    def _hand_off(self, key: NodeKey, entry: bytes) -> Facts:
        """The child's state and times, if the node did not wait for it."""
        child = self.outline.runs.get(self.outline.child_at(key) or "")
        if not child or self.outline.parents.get(child.id) != key or self.outline.is_earlier(key):
            return {}
        if not is_handed_off(jsontext.decode(entry + b"}", NODE), child):
            return {}
        times = {"startedAt": child.started_at, "endedAt": child.ended_at}
        return {
            "handedOff": {"status": child.status, **times, "derived": self._run_facts(child.id)}
        }

    @cached_property
    def _holding_silence(self) -> set[str]:
        """The silent runs, and those above them."""
        found: set[str] = set()
        for run_id in self.times.silent(self.cutoff):
            while run_id not in found:
                found.add(run_id)
                run_id, _ = self.outline.parents.get(run_id, (run_id, 0))
        return found

    def _facts_within(self, row_range: RowRange) -> dict[int, Facts]:
        run_id, first, last, depth = row_range
        noted, outline = self.findings.row_facts.get(run_id), self.outline
        seqs = range(first, last + 1)
        found = {seq: noted[seq] for seq in seqs if seq in noted} if noted else {}

        def add(seq: int, facts: Facts) -> None:
            found[seq] = found.get(seq, {}) | facts

        for seq, child_id in outline.branches_within(row_range):
            add(seq, {"rowsBelow": self.numbering.rows[child_id]})
            if child_id in self._holding_silence:
                add(seq, {"holesBelow": True})
        if run_id in self.nesting.parent_seqs or self.nesting.level((run_id, first)) > depth:
            for seq in seqs:
                if (level := self.nesting.level((run_id, seq))) > depth:
                    add(seq, {"level": level})
                if inside := self.nesting.rows_inside((run_id, seq)):
                    add(seq, {"rowsInside": inside})
        if attached := outline.attached.get(run_id):
            for seq in filter(attached.__contains__, seqs):
                add(seq, {"childExecutionId": attached[seq]})
        if self.times.is_silent(run_id, self.cutoff):
            for seq in filter(self.findings.nodes.open.get(run_id, {}).__contains__, seqs):
                add(seq, silent_facts(self.times.heard[run_id]))
        return found


class TreeReader:
    """What every read of a tree starts from."""

    def __init__(self, open_view: OpenTreeView, silence: Silence) -> None:
        self.open_view = open_view
        self.silence = silence
        self.cache = TreeCache(open_view)

    @contextmanager
    def open(self, run_id: str) -> Iterator[tuple[TreeView, AnnotatedTree]]:
        with self.cache.open(run_id) as (view, tree):
            yield view, AnnotatedTree(view, tree, self.silence.cutoff())

    @contextmanager
    def open_copy(self, run_id: str) -> Iterator[tuple[TreeView, AnnotatedTree]]:
        """A tree that no commit will change, for a reader that needs it for long."""
        with self.open_view() as view:
            yield view, AnnotatedTree(view, CachedTree(view, run_id), self.silence.cutoff())
