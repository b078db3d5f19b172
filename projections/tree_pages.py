"""A tree a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from domain.errors import InvalidError
from projections.annotated import AnnotatedTree
from projections.cursors import read_cursor, write_cursor
from projections.known_trees import KnownTrees
from projections.outline import Place
from projections.ports import LogReader, LogView
from projections.row_order import RowOrder
from projections.silence import Silence
from projections.stored_bytes import PAGE_BYTES, array_of


@dataclass(frozen=True)
class Subset:
    """Which rows count. Whatever is kept keeps its ancestors."""

    failures: bool = False
    name_part: str | None = None
    max_depth: int | None = None
    # Child runs whose rows are shown, or hidden, whatever `max_depth` says.
    unfolded: frozenset[str] = frozenset()
    folded: frozenset[str] = frozenset()

    def is_open(self, run_id: str, depth: int) -> bool:
        within = self.max_depth is None or depth <= self.max_depth
        return run_id not in self.folded and (within or run_id in self.unfolded)


@dataclass(frozen=True)
class PageRequest:
    subset: Subset
    limit: int
    payloads: bool
    # At most one of these says where the page starts.
    offset: int | None = None
    cursor: str | None = None
    row: Place | None = None


class TreePages:
    def __init__(self, reader: LogReader, known: KnownTrees, silence: Silence) -> None:
        self._reader = reader
        self._known = known
        self._silence = silence

    def page(
        self, run_id: str, request: PageRequest, is_held: Callable[[str], bool]
    ) -> bytes | None:
        """None, with no row read, if the caller holds this version of the tree."""
        with self._reader.view() as view:
            known, cutoff = self._known.of(view, run_id), self._silence.cutoff()
            if is_held(f"{known.version}.{known.silent_count(cutoff)}"):
                return None
            return _page(view, AnnotatedTree(view, known, cutoff), request)


def _page(view: LogView, tree: AnnotatedTree, request: PageRequest) -> bytes:
    order = _order(view, tree, request.subset)
    offset = end = min(_start(request, order, tree.survey.order), order.total)
    rows, size, last = [], 0, None
    run_ids = {tree.outline.root_id: None}
    for span, items in tree.rows(view, order.slice(offset, request.limit), request.payloads):
        rows.append(items)
        size += len(items)
        end += span.last - span.first + 1
        last = span.run_id, span.last
        run_ids[span.run_id] = None
        if (child_id := tree.survey.children.get(last)) in tree.outline.runs:
            run_ids[child_id] = None
        if size > PAGE_BYTES:
            break
    runs = list(tree.runs(view, run_ids, request.payloads))
    return msgspec.json.encode(
        {
            "execution": msgspec.Raw(runs[0]),
            "rows": array_of(rows),
            "executions": array_of(runs),
            "offset": offset,
            "totalRows": order.total,
            "nextCursor": write_cursor(last) if last and end < order.total else None,
            "derived": tree.summary(),
        }
    )


def _order(view: LogView, tree: AnnotatedTree, subset: Subset) -> RowOrder:
    order, outline = tree.survey.order, tree.outline
    if subset == Subset():
        return order
    if (last := tree.tree.last_subset) and last[0] == subset:
        return last[1]
    if subset.failures or subset.name_part:
        places = _failures(tree) if subset.failures else None
        if subset.name_part:
            named = set(view.named_nodes(outline.runs, subset.name_part))
            places = named if places is None else named & places
        order = order.only(places or (), outline)
    order = order.unfolded(subset.is_open, outline)
    tree.tree.last_subset = subset, order
    return order


def _failures(tree: AnnotatedTree) -> set[Place]:
    runs, parents = tree.outline.runs, tree.outline.parents
    return {
        *tree.survey.failed,
        *(p for run_id, p in parents.items() if runs[run_id].status == "failed"),
    }


def _start(request: PageRequest, order: RowOrder, whole: RowOrder) -> int:
    # A cursor names a row, not a number, so that rows arriving above it repeat nothing.
    place = read_cursor(request.cursor, tuple[str, int]) if request.cursor else request.row
    if place is None:
        return request.offset or 0
    if (found := whole.find(place)) is None:
        field = "cursor" if request.cursor else "row"
        raise InvalidError(f"{field} names a row that is not in this tree", field)
    return order.rows_before(found[0] + bool(request.cursor), whole)
