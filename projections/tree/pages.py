"""A tree a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

import msgspec

from domain.errors import InvalidError
from domain.log.tree.facts import TreeFacts
from domain.log.tree.folds import ShownRows, Subset
from domain.log.tree.run import Node, RunHead
from domain.log.tree.tree import Tree
from domain.parameters import Cursor, Param, Payloads, whole_number
from projections.cursors import read_cursor, write_cursor
from projections.scope import request_scope
from projections.sql import Session
from projections.tree.annotated import annotated_rows, annotated_runs
from projections.tree.entries import PAGE_BYTES, array_of
from projections.tree.reader import TreeReader

RowKey = tuple[str, int]  # A run's id, and a node's seq.


def _read_row(text: str) -> RowKey:
    run_id, _, seq = text.rpartition(":")
    return run_id, whole_number(seq, "row's seq")


@dataclass(frozen=True)
class TreePageRequest:
    subset: Subset = field(default_factory=Subset)
    limit: Annotated[int, Param("A page also ends once it passes 8 MiB.", least=1, most=10_000)] = (
        1000
    )
    payloads: Payloads = True
    offset: Annotated[int | None, Param("Start at this row number.")] = None
    cursor: Cursor = None
    row: Annotated[RowKey | None, Param("Start at this row: executionId:seq.", parse=_read_row)] = (
        None
    )
    before: Annotated[
        int | None, Param("With row: start this many rows earlier, and give `anchor`.", most=10_000)
    ] = None

    def __post_init__(self) -> None:
        if [self.offset, self.cursor, self.row].count(None) < 2:
            raise InvalidError("Give only one of offset, cursor and row")
        if self.before is not None and self.row is None:
            raise InvalidError("before needs row", "before")


def read_page(
    reader: TreeReader, run_id: str, request: TreePageRequest, is_held: Callable[[str], bool]
) -> bytes | None:
    """None, with no row fetched, if `is_held` says that the caller has this version of the tree."""
    with reader.open(run_id) as (session, cached):
        facts = reader.facts(session, cached)
        patterns = sorted(request_scope.get().workflows or ())
        if is_held(repr((*cached.version, len(facts.silent), patterns))):
            return None
        return _page(session, facts, cached.shown_rows(session, request.subset), request)


def _page(session: Session, facts: TreeFacts, shown: ShownRows, request: TreePageRequest) -> bytes:
    tree, named = facts.tree, _named_row(facts.tree, request)
    start = shown.rows_before(named, bool(request.cursor)) if named else request.offset or 0
    start = min(start, len(shown.rows))
    offset = end = max(start - (request.before or 0), 0)
    nodes = shown.rows[offset : offset + request.limit]
    if request.payloads:
        nodes = nodes[: _rows_whose_records_fit(tree, nodes)]
    rows, size = [], 0
    for stretch, items in annotated_rows(session, facts, nodes, request.payloads):
        rows.append(items)
        size, end = size + len(items), end + len(stretch)
        if size > PAGE_BYTES:
            break
    heads = _runs_named(tree, nodes[: end - offset])
    runs = list(annotated_runs(session, facts, heads, request.payloads))
    last = shown.rows[end - 1] if offset < end < len(shown.rows) else None
    page = {
        "execution": msgspec.Raw(runs[0]),
        "rows": array_of(rows),
        "executions": array_of(runs),
        "offset": offset,
        "totalRows": len(shown.rows),
        "nextCursor": write_cursor((last.run_id, last.seq)) if last else None,
        "derived": facts.of_tree(),
    }
    if request.before is not None:
        ancestors = [{"executionId": n.run_id, "seq": n.seq} for n in tree.path_to(named)[:-1]]
        page["anchor"] = {"offset": start, "ancestors": ancestors}
    return msgspec.json.encode(page)


def _runs_named(tree: Tree, nodes: list[Node]) -> dict[RunHead, int]:
    """The runs whose records go with these rows, each with the row that first needs it."""
    named, run_id, children = {tree.root.head: 0}, None, None
    for number, node in enumerate(nodes):
        if node.run_id != run_id:
            head = tree.runs[run_id := node.run_id].head
            named.setdefault(head, number)
            children = tree.children.get(head)
        if children and node in children:
            named.setdefault(children[node], number)
    return named


def _rows_whose_records_fit(tree: Tree, nodes: list[Node]) -> int:
    size = 0
    for head, number in islice(_runs_named(tree, nodes).items(), 1, None):
        if (size := size + head.largest_entry) > PAGE_BYTES:  # Its record is no larger than that.
            return number + 1
    return len(nodes)


def _named_row(tree: Tree, request: TreePageRequest) -> Node | None:
    # A cursor names a row, not its number, because numbers shift as rows arrive above it.
    key = read_cursor(request.cursor, tuple[str, int]) if request.cursor else request.row
    if key and (node := tree.row(*key)):
        return node
    if key:
        field = "cursor" if request.cursor else "row"
        raise InvalidError(f"{field} names a row that is not in this tree", field)
    return None
