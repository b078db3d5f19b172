"""A tree a page at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from domain.errors import InvalidError
from projections.cursors import read_cursor, write_cursor
from projections.tree.annotated import AnnotatedTree, TreeReader
from projections.tree.ports import TreeView
from projections.tree.shape.numbering import Numbering
from projections.tree.shape.outline import NodeKey, RowRange
from projections.tree.shape.subsets import (
    SomeRows,
    in_nested_order,
    nested_sort_key,
    unfolded,
    with_ancestors,
)
from projections.tree.stored_bytes import PAGE_BYTES, array_of


@dataclass(frozen=True)
class Subset:
    """Which rows count, and in which order. Whatever is kept keeps its ancestors."""

    failures: bool = False
    name_part: str | None = None
    max_depth: int | None = None
    max_level: int | None = None
    # Child runs, and rows as id:seq, whose rows are shown or hidden whatever those limits say.
    unfolded: frozenset[str] = frozenset()
    folded: frozenset[str] = frozenset()
    in_nested_order: bool = False

    def shows(self, tree: AnnotatedTree, row: NodeKey, child_id: str | None) -> bool:
        """Whether a row shows its child run or, given None, the nodes inside it."""
        names = child_id, f"{row[0]}:{row[1]}"
        if not self.folded.isdisjoint(names):
            return False
        depth = tree.outline.depths[child_id or row[0]]
        too_deep = child_id and self.max_depth is not None and depth > self.max_depth
        too_nested = self.max_level is not None and tree.nesting.level(row) >= self.max_level
        return not (too_deep or too_nested) or not self.unfolded.isdisjoint(names)


@dataclass(frozen=True)
class TreePageRequest:
    subset: Subset
    limit: int
    payloads: bool
    # At most one of these says where the page starts.
    offset: int | None = None
    cursor: str | None = None
    row: NodeKey | None = None
    # Start this many rows before `row`, and say where `row` is.
    before: int | None = None


def read_page(
    reader: TreeReader, run_id: str, request: TreePageRequest, is_held: Callable[[str], bool]
) -> bytes | None:
    """None, with no row read, if `is_held` says that the caller has this version of the tree."""
    with reader.cache.open(run_id) as (view, cached):
        cutoff = reader.silence.cutoff()
        if is_held(f"{cached.version}.{len(cached.times.silent(cutoff))}"):
            return None
        return _page(view, AnnotatedTree(view, cached, cutoff), request)


def _page(view: TreeView, tree: AnnotatedTree, request: TreePageRequest) -> bytes:
    order = _order(view, tree, request.subset)
    start = min(_start(request, order, tree.numbering), order.total)
    offset = end = max(start - (request.before or 0), 0)
    rows, size, last = [], 0, None
    run_ids = {tree.outline.root_id: None}
    for row_range, items in tree.rows(view, order.slice(offset, request.limit), request.payloads):
        rows.append(items)
        size += len(items)
        end += row_range.last - row_range.first + 1
        last = row_range.run_id, row_range.last
        children = (child_id for _, child_id in tree.outline.branches_within(row_range))
        for run_id in row_range.run_id, *children, tree.outline.child_at(last):
            if run_id in tree.outline.runs and run_id not in run_ids:
                run_ids[run_id] = None
                # Its record is on the page too, and is no larger than this.
                size += tree.outline.runs[run_id].largest_entry if request.payloads else 0
        if size > PAGE_BYTES:
            break
    runs = list(tree.runs(view, run_ids, request.payloads))
    anchor = {}
    if request.row and request.before is not None:
        above = tree.nesting.path_to(request.row)[:-1]
        ancestors = [{"executionId": run_id, "seq": seq} for run_id, seq in above]
        anchor["anchor"] = {"offset": start, "ancestors": ancestors}
    return msgspec.json.encode(
        {
            "execution": msgspec.Raw(runs[0]),
            "rows": array_of(rows),
            "executions": array_of(runs),
            "offset": offset,
            "totalRows": order.total,
            "nextCursor": write_cursor(last) if last and end < order.total else None,
            "derived": tree.summary(),
            **anchor,
        }
    )


def _order(view: TreeView, tree: AnnotatedTree, subset: Subset) -> Numbering | SomeRows:
    whole, outline = tree.numbering, tree.outline
    nesting = tree.nesting
    if not any(nesting.parent_seqs.values()):
        subset = replace(subset, in_nested_order=False)
    if subset == Subset():
        return whole
    if (last := tree.cached.last_subset) and last[0] == subset:
        return last[1]
    ranges: Iterable[RowRange] = whole.slice(0, whole.total)
    if subset.failures or subset.name_part:
        keys = _failures(tree) if subset.failures else None
        if subset.name_part:
            named = set(view.named_nodes(outline.runs, subset.name_part))
            keys = named if keys is None else named & keys
        ranges = with_ancestors(keys or (), whole, nesting)
    if subset.max_depth is not None or subset.max_level is not None or subset.folded:
        ranges = unfolded(ranges, partial(subset.shows, tree), nesting)
    if subset.in_nested_order:
        ranges = in_nested_order(ranges, outline, nesting)
        order = SomeRows(ranges, partial(nested_sort_key, nesting=nesting))
    else:
        order = SomeRows(list(ranges), lambda key: list(whole.find(key) or ()))
    tree.cached.last_subset = subset, order
    return order


def _failures(tree: AnnotatedTree) -> set[NodeKey]:
    """A child run that failed shows as the node that leads to it."""
    keys = (
        key if key[1] else tree.outline.parents.get(key[0]) for key in tree.findings.failed.real
    )
    return set(filter(None, keys))


def _start(request: TreePageRequest, order: Numbering | SomeRows, whole: Numbering) -> int:
    # A cursor names a row, not its number, because numbers shift as rows arrive above it.
    key = read_cursor(request.cursor, tuple[str, int]) if request.cursor else request.row
    if key is None:
        return request.offset or 0
    if (found := whole.find(key)) is None:
        field = "cursor" if request.cursor else "row"
        raise InvalidError(f"{field} names a row that is not in this tree", field)
    if isinstance(order, SomeRows):
        return order.rows_before(key, with_itself=bool(request.cursor))
    return found[0] + bool(request.cursor)
