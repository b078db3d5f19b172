"""Printing: tables and colour on a terminal, plain lines in a pipe, and users' text as text."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import click

from domain.errors import counted
from domain.times import duration_text, from_ms, iso

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

# Plain text, or text with a style.
Part = str | tuple[str, str]

STATE_STYLES = {
    "done": "green",
    "failed": "red",
    "running": "cyan",
    "silent": "yellow",
    "unclosed": "yellow",
}

# Controls, line and paragraph separators, changes of direction, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def on_terminal() -> bool:
    return sys.stdout.isatty()


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, markup=False, emoji=False)


def styled(*parts: Part) -> "Text":
    from rich.text import Text

    return Text.assemble(*((_plain(p), "" if isinstance(p, str) else p[1]) for p in parts))


def line(*parts: Part) -> None:
    if on_terminal():
        console().print(styled(*parts), soft_wrap=True)
    else:
        print("".join(map(_plain, parts)))


def note(message: str) -> None:
    sys.stdout.flush()
    print(_plain(message), file=sys.stderr)


def table(headers: Sequence[str], rows: Iterable[Sequence[Part]], if_empty: str = "") -> None:
    """In a pipe: tab-separated, with no header. On a terminal, lines break only between words."""
    if not on_terminal():
        for row in rows:
            print("\t".join(map(_plain, row)))
        return
    from rich.text import Text

    from rp_dag.cli.table_layout import table_lines

    if cells := [[(_plain(p), "" if isinstance(p, str) else p[1]) for p in row] for row in rows]:
        lines = table_lines(headers, cells, console().width)
        console().print(Text("\n").join(styled(*parts) for parts in lines), soft_wrap=True)
    elif if_empty:
        note(if_empty)


def indented(text: str, style: str = "") -> None:
    """For a terminal: text under a heading, broken only between words."""
    from rp_dag.cli.table_layout import wrap

    for part in wrap(_plain(text), console().width - 2):
        line("  ", (part, style))


def details(fields: dict[str, Any]) -> None:
    width = max(map(len, fields), default=0) + 2
    for name, value in fields.items():
        if value is not None:
            first, *rest = as_text(value, indent=2).split("\n")
            line((name.ljust(width), "dim"), first)
            for following in rest:
                line(" " * width, following)


def write_json(raw: bytes) -> None:
    if on_terminal():
        raw = re.sub("[\x7f-\x9f]", lambda m: f"\\u{ord(m[0]):04x}", raw.decode()).encode()
    write_bytes([raw, b"\n"])


def write_bytes(chunks: Iterable[bytes]) -> None:
    sys.stdout.flush()
    for chunk in chunks:
        if on_terminal():  # Exports hold users' text, so escape its control characters.
            chunk = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]", _escaped_bytes, chunk)
        sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()


def as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def brief(value: object, width: int = 100) -> str:
    text = "" if value is None else as_text(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def when(time: float | str) -> str:
    """Local time on a terminal; UTC, in full, in a pipe."""
    moment = datetime.fromisoformat(time) if isinstance(time, str) else from_ms(time)
    if on_terminal() and moment.year < 9999:
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
    return iso(moment)


def roughly(time: float) -> str:
    """A time that is known only to the hour or so. A pipe gets what `when` gives."""
    return f"about {when(time).removesuffix(':00')}" if on_terminal() else when(time)


def note_if_partial(answer: dict[str, Any]) -> None:
    if answer["partial"] and answer["completeSince"]:
        since = when(answer["completeSince"])
        note(f"These counts are partial: runs from before {since} may be missing.")
    if unknown := answer.get("ownerUnknown"):
        note(f"These counts are partial: they leave out {unknown:,} whose owner is not known.")


def note_caveats(answer: dict[str, Any]) -> None:
    """Say what an answer lacks: once, as the command ends, however many answers lack it."""
    facts, caveats = answer.get("derived", answer), {}
    if behind := facts.get("behind"):
        lag = f"{counted(behind['commits'], 'commit')} ({duration_text(behind['ms'])})"
        caveats["behind"] = f"Searches and counts are {lag} behind; the latest runs may be missing."
    if aside := facts.get("setAside"):
        runs = "This run" if aside is True else counted(aside, "run")
        caveats["setAside"] = (
            f"{runs} could not be summarised: no error group, and found only by id and workflow."
        )
    context = click.get_current_context()
    for name, caveat in caveats.items():
        if name not in context.meta:
            context.meta[name] = caveat
            context.call_on_close(partial(note, caveat))


def _plain(part: Part) -> str:
    text = part if isinstance(part, str) else part[0]
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _escaped_bytes(match: re.Match[bytes]) -> bytes:
    return b"\\u%04x" % match[0][-1]
