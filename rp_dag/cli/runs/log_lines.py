"""What a run or a node logged, as lines of text."""

import json
import re
from collections.abc import Iterator

import msgspec

from domain.errors import counted
from domain.log.log_lines import PlainLine
from domain.times import from_ms, iso
from rp_dag.cli.output import Part, on_terminal

_WORD = re.compile(r"[\w.:/@+-]+")
_LEVEL_STYLES = {"DEBUG": "dim", "WARN": "yellow", "WARNING": "yellow"}
_LEVEL_STYLES |= dict.fromkeys(("ERROR", "CRITICAL", "FATAL"), "red")


class _Line(PlainLine):
    fields: object = None


def log_lines(logs: object) -> list[list[Part]] | None:
    """The lines to print, or None if `logs` is not a list of log lines."""
    try:
        lines = msgspec.convert(logs, list[_Line])
    except msgspec.ValidationError:
        return None
    return [parts for line in lines for parts in _parts(line)]


def _parts(line: _Line) -> Iterator[list[Part]]:
    if line.omitted:
        yield ["  ", (f"… {counted(line.omitted, 'line')} left out", "dim")]
        return
    level, time = (line.level or "").upper(), _time(line.at or 0)
    first, *rest = (line.message or "").rstrip().split("\n")
    logger = f"{line.logger}: " if line.logger else ""
    fields = line.fields if isinstance(line.fields, dict) else {}
    yield [
        (f"  {time} ", "dim"),
        (f"{level:<8}", _LEVEL_STYLES.get(level, "")),
        " ",
        (logger, "dim"),
        first,
        ("".join(f" {name}={_shown(value)}" for name, value in fields.items()), "dim"),
    ]
    for following in rest:
        yield ["    ", following]


def _shown(value: object) -> str:
    """A plain word stands bare, and anything else is JSON, so that it is clear where it ends."""
    is_word = isinstance(value, str) and _WORD.fullmatch(value)
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)


def _time(at: float) -> str:
    """The local time of day on a terminal; UTC, in full, in a pipe."""
    moment = from_ms(at)
    if on_terminal() and moment.year < 9999:
        return moment.astimezone().time().isoformat("milliseconds")
    return iso(moment)
