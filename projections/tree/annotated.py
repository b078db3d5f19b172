"""A tree's rows and runs as the REST API shows them: the entry, and beside it `derived`."""

from collections.abc import Iterable, Iterator

from domain.log.tree.facts import TreeFacts
from domain.log.tree.run import Node, RunHead
from projections.sql import SEPARATOR, Session
from projections.tree.entries import (
    ROW_MEMBERS,
    Stretch,
    derived_field,
    fetch_records,
    fetch_stretches,
    place_fields,
    with_derived,
    with_fields,
)
from projections.tree.payloads import bare_nodes, bare_run

_NOTHING_DERIVED = derived_field({})


def annotated_rows(
    session: Session, facts: TreeFacts, nodes: Iterable[Node], payloads: bool
) -> Iterator[tuple[Stretch, bytes]]:
    """Each stretch's rows, as array items."""
    for stretch, stored in fetch_stretches(session, nodes, ROW_MEMBERS if payloads else ()):
        run_id, entries = stretch[0].run_id, stored if payloads else bare_nodes(stored)
        place = place_fields(run_id, facts.tree.places[run_id].depth)
        # Most rows have nothing derived, and are spliced a whole stretch at a time.
        if not (noted := facts.of_rows(stretch)):
            yield stretch, with_fields(entries, place + _NOTHING_DERIVED)
            continue
        derived = {node: derived_field(dict(sorted(own.items()))) for node, own in noted.items()}
        rows = [
            b"%b%b%b}" % (entry, place, derived.get(node, _NOTHING_DERIVED))
            for node, entry in zip(stretch, entries.split(SEPARATOR), strict=True)
        ]
        yield stretch, b",".join(rows)


def annotated_runs(
    session: Session, facts: TreeFacts, runs: Iterable[RunHead], payloads: bool
) -> Iterator[bytes]:
    for run, record in fetch_records(session, runs):
        derived = facts.of_run(run.id)
        origin = facts.findings.failures.origins.get(run)
        if origin and not origin.run.head.out_of_scope:
            derived = derived | {"errorGroup": origin.group.id}
        yield with_derived(record if payloads else bare_run(record), derived)
