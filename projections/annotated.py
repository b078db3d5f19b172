"""A tree's rows and runs as the REST API shows them: the entry, and beside it `derived`."""

from collections.abc import Iterable, Iterator

from projections.known_trees import KnownTree
from projections.outline import Span
from projections.payloads import bare_nodes, bare_run
from projections.ports import SEPARATOR, LogView
from projections.silence import Facts, silent_facts
from projections.stored_bytes import (
    derived_field,
    fetch_records,
    fetch_spans,
    place_fields,
    with_derived,
    with_fields,
)
from projections.survey import LISTED_HOLES, Hole

_NOTHING_DERIVED = derived_field({})


class AnnotatedTree:
    """One tree at one moment."""

    def __init__(self, view: LogView, tree: KnownTree, cutoff: float) -> None:
        self.tree, self.outline, self.survey = tree, tree.outline, tree.survey(view)
        self.cutoff = cutoff

    def rows(
        self, view: LogView, spans: Iterable[Span], payloads: bool
    ) -> Iterator[tuple[Span, bytes]]:
        """Each span's rows, as array items."""
        # Most rows have nothing derived, and are spliced a whole span at a time.
        for span, entries in fetch_spans(view, spans, self.outline.runs):
            entries, place = entries if payloads else bare_nodes(entries), place_fields(span)
            if not (noted := self._facts_within(span)):
                yield span, with_fields(entries, place + _NOTHING_DERIVED)
                continue
            derived = {seq: derived_field(facts) for seq, facts in noted.items()}
            rows = [
                b"%b%b%b}" % (entry, place, derived.get(seq, _NOTHING_DERIVED))
                for seq, entry in enumerate(entries.split(SEPARATOR), span.first)
            ]
            yield span, b",".join(rows)

    def runs(self, view: LogView, run_ids: Iterable[str], payloads: bool) -> Iterator[bytes]:
        for run_id, record in fetch_records(view, (self.outline.runs[known] for known in run_ids)):
            facts = self.survey.run_facts.get(run_id, {})
            if self.tree.is_silent(run_id, self.cutoff):
                facts = facts | silent_facts(self.tree.heard[run_id])
            yield with_derived(record if payloads else bare_run(record), facts)

    def summary(self) -> Facts:
        tree, survey = self.tree, self.survey
        silent = tree.silent_count(self.cutoff)
        holes = survey.holes + [
            Hole("silent", run_id, None, "Nothing has been heard from the run for a while")
            for _, run_id in tree.running[: min(silent, LISTED_HOLES)]
        ]
        in_flight = len(tree.running) > silent
        return {
            "verdict": "in_flight" if in_flight else "incomplete" if holes else "complete",
            "holes": holes,
            "holeCounts": dict(survey.hole_counts) | ({"silent": silent} if silent else {}),
            "rows": survey.order.total,
            "runs": len(self.outline.runs),
            "failedNodes": len(survey.failed),
            "firstAt": tree.extent[0],
            "lastAt": tree.extent[1],
            "lastHeardAt": int(tree.heard[self.outline.root_id]),
        }

    def _facts_within(self, span: Span) -> dict[int, Facts]:
        run_id, first, last, _ = span
        noted = self.survey.row_facts.get(run_id)
        found = {seq: noted[seq] for seq in range(first, last + 1) if seq in noted} if noted else {}
        if self.tree.is_silent(run_id, self.cutoff):
            for seq in range(first, last + 1):
                if (run_id, seq) in self.survey.open:
                    found[seq] = found.get(seq, {}) | silent_facts(self.tree.heard[run_id])
        return found
