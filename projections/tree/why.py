"""Why a run failed, or where it is now: the path from its root to one node."""

import msgspec

from domain import jsontext
from domain.log.log_lines import last_lines
from domain.log.optional_fields import OUTCOME, Outcome
from domain.log.tree.run import Node, RunHead
from domain.log.tree.why import find_ending, sources_of
from projections.sql import Session
from projections.tree.annotated import annotated_rows, annotated_runs
from projections.tree.entries import StoredEntries, array_of, fetch_records
from projections.tree.loading import ancestors_of
from projections.tree.reader import TreeReader

LAST_LINES = 20


def why(reader: TreeReader, run_id: str) -> dict[str, object]:
    with reader.open(run_id) as (session, cached):
        facts, root = reader.facts(session, cached), cached.tree.root.head
        ending = find_ending(facts.findings, reader.silence.clock())
        path = annotated_rows(session, facts, cached.tree.path_to(ending.node), payloads=False)
        entries = _read_outcomes(session, sources_of(cached.tree, ending))
        errors = (entry.error for entry in entries.values() if entry.error != jsontext.NULL)
        return {
            "execution": msgspec.Raw(next(annotated_runs(session, facts, [root], payloads=False))),
            "outcome": facts.outcome,
            "path": array_of(rows for _, rows in path),
            "basis": ending.basis,
            "error": next(errors, jsontext.NULL),
            "stack": next(filter(None, (entry.stack for entry in entries.values())), None),
            **_nearest_lines(entries),
            "runError": entries[root].error,
            "ancestors": ancestors_of(session, run_id),
            "derived": facts.of_tree(),
        }


def _read_outcomes(
    session: Session, sources: list[Node | RunHead]
) -> dict[Node | RunHead, Outcome]:
    """In the order given, without the runs whose record is lost."""
    nodes = [source for source in sources if isinstance(source, Node)]
    runs = [source for source in sources if isinstance(source, RunHead)]
    stored = dict[Node | RunHead, bytes](fetch_records(session, runs))
    stored.update(zip(nodes, StoredEntries(session).nodes(nodes), strict=True))
    return {each: jsontext.decode(stored[each], OUTCOME) for each in sources if each in stored}


def _nearest_lines(entries: dict[Node | RunHead, Outcome]) -> dict[str, object]:
    for source, entry in entries.items():
        if lines := entry.logs:
            run_id, seq = (
                (source.run_id, source.seq) if isinstance(source, Node) else (source.id, None)
            )
            return {
                "logs": last_lines(lines, LAST_LINES),
                "logsFrom": {"executionId": run_id, "seq": seq},
            }
    return {"logs": [], "logsFrom": None}
