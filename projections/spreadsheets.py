"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

import msgspec


def csv_lines(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    yield BOM_UTF8 + _row(columns)  # Without the mark, Excel assumes a legacy encoding.
    yield from map(_row, rows)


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
