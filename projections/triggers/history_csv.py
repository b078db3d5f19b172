"""History for a spreadsheet: a row for each changed field."""

import csv
import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

import msgspec

from domain.triggers.changes import HIDDEN
from projections.triggers.history import ShownEdit

_EDIT_COLUMNS = ("revision", "at", "type", "triggerId", "name", "actor", "reason")
_COLUMNS = (*_EDIT_COLUMNS, "field", "before", "after", "hash", "owner")


def csv_rows(edits: Iterable[ShownEdit]) -> Iterator[bytes]:
    yield BOM_UTF8 + _row(_COLUMNS)  # Without the mark, Excel assumes a legacy encoding.
    for edit in edits:
        event = (edit.revision, edit.at, edit.type, edit.trigger_id, edit.name, edit.actor)
        reason = HIDDEN if edit.reason_hidden else edit.reason
        for change in edit.changes:
            values = (change.field, change.before, change.after)
            yield _row((*event, reason, *values, edit.hash, edit.owner))


def _row(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode()


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else msgspec.json.encode(value).decode()
    # A spreadsheet would run these as formulas.
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
