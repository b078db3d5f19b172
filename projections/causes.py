"""Why a run failed, or where it is now: the path from its root to one node."""

import msgspec

from domain import jsontext
from projections.annotated import AnnotatedTree
from projections.known_trees import KnownTrees
from projections.outline import Place, Span
from projections.ports import LogReader, LogView
from projections.runs import ancestors_of
from projections.silence import Silence
from projections.stored_bytes import array_of, whole_node


class _Failure(msgspec.Struct):
    error: msgspec.Raw = jsontext.NULL


_FAILURE = msgspec.json.Decoder(_Failure)


class Causes:
    def __init__(self, reader: LogReader, known: KnownTrees, silence: Silence) -> None:
        self._reader = reader
        self._known = known
        self._silence = silence

    def why(self, run_id: str) -> dict[str, object]:
        with self._reader.view() as view:
            tree = AnnotatedTree(view, self._known.of(view, run_id), self._silence.cutoff())
            status = tree.outline.runs[run_id].status
            place = _current_node(tree) if status == "running" else _cause(tree)
            path = _path_to(tree, place)
            spans = [Span(step, seq, seq, depth) for depth, (step, seq) in enumerate(path)]
            return {
                "execution": msgspec.Raw(next(tree.runs(view, [run_id], payloads=False))),
                "outcome": "silent" if tree.tree.is_silent(run_id, tree.cutoff) else status,
                "path": array_of(row for _, row in tree.rows(view, spans, payloads=False)),
                "error": _error(view, tree, place),
                "ancestors": ancestors_of(view, run_id),
                "derived": tree.summary(),
            }


def _cause(tree: AnnotatedTree) -> Place | None:
    """The deepest failed node. One that a parent node outlived counts only if there is no other."""
    outline, failed = tree.outline, set(tree.survey.failed)
    lost_closes = failed | set(tree.survey.unclosed)
    propagated = {outline.root_id}
    for run_id, place in outline.parents.items():
        if place[0] in propagated and place in lost_closes:
            propagated.add(run_id)

    def rank(place: Place) -> tuple[bool, int, int]:
        number, depth = tree.survey.order.find(place) or (0, 0)
        return place[0] in propagated, depth, number

    return max(failed or tree.survey.unclosed, key=rank, default=None)


def _current_node(tree: AnnotatedTree) -> Place | None:
    """Of the open nodes that are not just waiting for an open node below, the latest to start."""
    waiting: set[Place] = set()
    for run_id, _ in tree.survey.open:
        above = tree.outline.parents.get(run_id)
        while above and above not in waiting:
            waiting.add(above)
            above = tree.outline.parents.get(above[0])
    starts = tree.survey.open
    return max(starts.keys() - waiting, key=lambda place: (starts[place], place), default=None)


def _path_to(tree: AnnotatedTree, place: Place | None) -> list[Place]:
    path = []
    while place:
        path.append(place)
        place = tree.outline.parents.get(place[0])
    return path[::-1]


def _error(view: LogView, tree: AnnotatedTree, place: Place | None) -> msgspec.Raw:
    """The error nearest the cause: that of the node's child run, the node, its run, the root."""
    run_ids, entries = [tree.outline.root_id], list[bytes]()
    if place:
        child_id = tree.survey.children.get(place)
        if child_id and tree.outline.parents.get(child_id) == place:
            entries += view.records([child_id]).values()
        entries += filter(None, [whole_node(view, *place)])
        run_ids.insert(0, place[0])
    records = view.records(run_ids)
    entries += [records[run_id] for run_id in run_ids if run_id in records]
    errors = (jsontext.decode(entry, _FAILURE).error for entry in entries)
    return next((error for error in errors if error != jsontext.NULL), jsontext.NULL)
