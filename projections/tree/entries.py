"""Fetching entries in batches of bounded size, and adding fields without re-encoding them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

import msgspec

from domain import jsontext
from domain.batching import batches
from domain.log.keys import RUN_RECORD
from domain.log.tree.run import Node, RunHead
from projections.sql import SEPARATOR, Session
from projections.tree.loading import load_nodes
from projections.tree.payloads import stub_run

# A page of large entries ends early, so that it costs bounded memory.
PAGE_BYTES = 8 * 1024 * 1024

# Small enough to reuse memory, and to let other threads run between batches.
BATCH_BYTES = 1024 * 1024

PLACE_MEMBERS = ("depth", "executionId")
ROW_MEMBERS = (*PLACE_MEMBERS, "derived")
_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")

Stretch = list[Node]  # Nodes of one run, whose seqs follow each other.


def stretch_batches(nodes: Iterable[Node]) -> Iterator[list[Stretch]]:
    """Each batch holds BATCH_BYTES at most, or a single entry."""
    batch: list[Stretch] = []
    room, run_id, seq = BATCH_BYTES, "", 0
    for node in nodes:
        if (room := room - node.size) < 0 and batch:
            yield batch
            batch, room, run_id = [], BATCH_BYTES - node.size, ""
        if node.seq == seq + 1 and node.run_id == run_id:
            batch[-1].append(node)
        else:
            batch.append([node])
            run_id = node.run_id
        seq = node.seq
    if batch:
        yield batch


def fetch_stretches(
    session: Session, nodes: Iterable[Node], without: Collection[str] = ()
) -> Iterator[tuple[Stretch, bytes]]:
    """Each stretch with its entries, joined by SEPARATOR, since a driver's cost goes by the row.

    Each entry lacks its closing brace, so that one replacement adds fields to them all.
    `without` names the members that the caller will add: strict parsers refuse a repeat.
    """
    sql = """
        WITH wanted (position, run_id, first_seq, last_seq) AS (
            ROWS(integer, text, integer, integer)
        )
        SELECT position, (
            SELECT JOINED(entry) FROM (
                SELECT substr(entry, 1, length(entry) - 1) AS entry FROM nodes
                WHERE run_id = wanted.run_id AND seq BETWEEN first_seq AND last_seq ORDER BY seq
            ) AS ordered
        ) FROM wanted
    """
    for batch in stretch_batches(nodes):
        wanted = [(n, own[0].run_id, own[0].seq, own[-1].seq) for n, own in enumerate(batch)]
        fetched = [entries or b"" for _, entries in sorted(session.start(sql, wanted)())]
        # One search of the whole batch costs far less than one of each small stretch.
        if without and _may_hold(b"".join(fetched), without):
            fetched = [_without(entries, without) for entries in fetched]
        yield from (pair for pair in zip(batch, fetched, strict=True) if pair[1])


def fetch_node(session: Session, run_id: str, seq: int) -> bytes | None:
    if not load_nodes(session, [(run_id, seq, seq)])[run_id]:  # It may be outside the scope.
        return None
    sql = """
        SELECT entry FROM nodes WHERE run_id = :run_id AND seq = :seq
            AND (SELECT state FROM members WHERE run_id = :run_id) = 'kept'
    """
    return next((entry for (entry,) in session.rows(sql, run_id=run_id, seq=seq)), None)


def record_batches(runs: Iterable[RunHead]) -> Iterator[list[RunHead]]:
    return batches(runs, attrgetter("largest_entry"), BATCH_BYTES)


def fetch_records(session: Session, runs: Iterable[RunHead]) -> Iterator[tuple[RunHead, bytes]]:
    """The stored record of each run that has one, in the order given.

    A run that is outside the scope gets a stub in its place.
    """
    sql = "SELECT id, entry FROM runs WHERE id IN :ids"
    for batch in record_batches(runs):
        ids = [run.id for run in batch if not run.replaced]
        latest: dict[str, bytes] = dict(session.rows(sql, ids=ids))
        keys = [(run.id, RUN_RECORD, run.started_at or 0.0) for run in batch if run.replaced]
        replaced = iter(_fetch_replaced(session, keys))
        for run in batch:
            if record := next(replaced) if run.replaced else latest.get(run.id):
                yield run, stub_run(record) if run.out_of_scope else record


def fetch_record(session: Session, run: RunHead) -> bytes:
    [(_, record)] = fetch_records(session, [run])
    return record


class StoredEntries:
    """Whole entries, of any attempt, for the rules that read them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def records(self, runs: Sequence[RunHead]) -> Iterator[bytes]:
        return (record for _, record in fetch_records(self._session, runs))

    def nodes(self, nodes: Sequence[Node]) -> Iterator[bytes]:
        for is_replaced, alike in groupby(nodes, attrgetter("replaced")):
            if is_replaced:
                for batch in batches(alike, attrgetter("size"), BATCH_BYTES):
                    keys = [(node.run_id, node.seq, node.started_at) for node in batch]
                    yield from _fetch_replaced(self._session, keys)
            else:
                for _, entries in fetch_stretches(self._session, alike):
                    yield from (entry + b"}" for entry in entries.split(SEPARATOR))


def with_fields(entries: bytes, fields: bytes) -> bytes:
    """Turn joined entries into array items that each end with `fields` (`,"a":1`)."""
    return entries.replace(SEPARATOR, fields + b"},") + (fields + b"}")


def with_derived(record: bytes, facts: Mapping[str, object]) -> bytes:
    return b"%b%b}" % (_without(record[:-1], ("derived",)), derived_field(facts))


def place_fields(run_id: str, depth: int) -> bytes:
    return b',"depth":%d,"executionId":%b' % (depth, msgspec.json.encode(run_id))


def derived_field(facts: Mapping[str, object]) -> bytes:
    return b',"derived":' + msgspec.json.encode(facts)


def array_of(items: Iterable[bytes]) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join(items))


def _fetch_replaced(session: Session, keys: Sequence[tuple[str, int, float]]) -> list[bytes]:
    sql = """
        WITH wanted (id, of_seq, start) AS (ROWS(text, integer, float8))
        SELECT run_id, seq, started_at, entry FROM wanted CROSS JOIN earlier_entries
        WHERE run_id = wanted.id AND seq = of_seq AND started_at = start
    """
    found = {row[:3]: row[3] for row in session.start(sql, keys)()}
    return [found[key] for key in keys]


def _may_hold(text: bytes, names: Collection[str]) -> bool:
    # JSON is full of quotes, which slow a search down, so the bare name is looked for first.
    bare = (name for name in map(str.encode, names) if name in text)
    return any(b'"%b"' % name in text for name in bare) or bool(
        b"\\" in text and _ESCAPED_LETTER.search(text)
    )


def _without(entries: bytes, names: Collection[str]) -> bytes:
    def cleaned(entry: bytes) -> bytes:
        members = jsontext.fields_of(entry + b"}", "An entry")
        others = {name: value for name, value in members.items() if name not in names}
        return entry if len(others) == len(members) else msgspec.json.encode(others)[:-1]

    if not _may_hold(entries, names):
        return entries
    return SEPARATOR.join(
        cleaned(entry) if _may_hold(entry, names) else entry for entry in entries.split(SEPARATOR)
    )
