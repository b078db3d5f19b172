"""History for a spreadsheet: a row for each changed field."""

from collections.abc import Iterable, Iterator

from domain.triggers.changes import HIDDEN
from projections.spreadsheets import csv_lines
from projections.triggers.history import ShownEdit

_EDIT_COLUMNS = ("revision", "at", "type", "triggerId", "name", "actor", "reason")
_COLUMNS = (*_EDIT_COLUMNS, "field", "before", "after", "hash", "owner")


def csv_rows(edits: Iterable[ShownEdit]) -> Iterator[bytes]:
    return csv_lines(_COLUMNS, (row for edit in edits for row in _rows(edit)))


def _rows(edit: ShownEdit) -> Iterator[tuple[object, ...]]:
    event = (edit.revision, edit.at, edit.type, edit.trigger_id, edit.name, edit.actor)
    reason = HIDDEN if edit.reason_hidden else edit.reason
    for change in edit.changes:
        yield (*event, reason, change.field, change.before, change.after, edit.hash, edit.owner)
