"""A tree's rows and its verdict as lines of text."""

from collections.abc import Iterator
from typing import Any

from domain.errors import counted
from domain.times import duration_text, now_ms
from rp_dag.cli.output import STATE_STYLES, Part, brief, when

Line = list[Part]

_DEEPEST_INDENT = 20
_NAME_COLUMN = 40
_SYMBOLS = {
    "done": "✓",
    "failed": "✗",
    "cancelled": "⊘",
    "running": "▶",
    "silent": "?",
    "unclosed": "?",
    "waiting": "…",
}
# A line shows these marks in other ways: as its state, its arrow, or the lines around it.
_SHOWN_OTHERWISE = {"gap", "lostTail", "unclosed", "silent", "cancelled", "handedOff", "holesBelow"}
_VERDICT_STYLES = {"complete": "green", "in_flight": "cyan", "incomplete": "yellow"}


def work_of(row: dict[str, Any]) -> dict[str, Any]:
    """The row or, if its node only handed work on, the child run that does the work."""
    work: dict[str, Any] = row["derived"].get("handedOff", row)
    return work


def state_of(entry: dict[str, Any]) -> str:
    stored = entry["state"] if "seq" in entry else entry["status"]
    return str(entry.get("derived", {}).get("shownState", stored))


def style_of(entry: dict[str, Any]) -> str:
    """What is no concern of this attempt's outcome is dim."""
    facts = entry.get("derived", {})
    is_dim = facts.keys() & {"cancelled", "handled", "earlierAttempt"}
    return "dim" if is_dim else STATE_STYLES.get(state_of(entry), "yellow")


def elapsed(entry: dict[str, Any]) -> str:
    """Time so far if running, the duration if ended, and blank if silent or unclosed."""
    if state_of(entry) == "running" and not entry.get("derived", {}).get("earlierAttempt"):
        return duration_text(now_ms() - entry["startedAt"])
    return (
        "" if entry.get("endedAt") is None else duration_text(entry["endedAt"] - entry["startedAt"])
    )


def heading(run: dict[str, Any]) -> Line:
    state = state_of(run)
    summary: Line = [
        (f"{_SYMBOLS[state]} {state}", style_of(run)),
        f" {elapsed(run)}".rstrip(),
    ]
    return [
        (run["workflow"], "bold"),
        (f"  {run['id']}  ", "dim"),
        *summary,
        (f"  {brief(run.get('error'))}".rstrip(), "red"),
    ]


def level_of(row: dict[str, Any]) -> int:
    return int(row["derived"].get("level", row["depth"]))


def row_lines(row: dict[str, Any], also: str = "") -> Iterator[Line]:
    facts, work = row["derived"], work_of(row)
    state, level = state_of(work), level_of(row)
    indent = "  " * min(level, _DEEPEST_INDENT) + (f"[{level}] " if level > _DEEPEST_INDENT else "")
    marks = {mark["code"]: mark["message"] for mark in facts.get("marks", ())}
    if "gap" in marks:
        yield [indent, (f"… {marks['gap']}", "yellow")]
    remarks = [text for code, text in marks.items() if code not in _SHOWN_OTHERWISE]
    if heard_at := work["derived"].get("lastHeardAt"):
        remarks.append(f"last heard {when(heard_at)}")
    child_id = row.get("childExecutionId") or facts.get("childExecutionId")
    name = f" {brief(row['node'], 200)}"
    padding = " " * max(_NAME_COLUMN - len(f"{indent}{name} #{row['seq']}"), 1)
    notes = [
        (brief(row.get("error"), 200), "dim" if style_of(row) == "dim" else "red"),
        ("; ".join(remarks), "yellow"),
        (also, "dim"),
        (f"{'→' if work is row else 'handed off →'} {child_id}" if child_id else "", "dim"),
    ]
    yield [
        indent,
        (_SYMBOLS[state], style_of(work)),
        name,
        (f" #{row['seq']}{padding}", "dim"),
        (f"{state:<9}", style_of(work)),
        f"{elapsed(work):>8}",
        *((f"  {text}", style) for text, style in notes if text),
    ]
    if "lostTail" in marks:
        yield [indent, (f"… {marks['lostTail']}", "yellow")]


def page_lines(page: dict[str, Any], max_level: int | None) -> Iterator[Line]:
    for row in page["rows"]:
        facts = row["derived"]
        below = facts.get("rowsInside", 0) + facts.get("rowsBelow", 0)
        yield from row_lines(
            row, f"+{below:,} folded" if below and level_of(row) == max_level else ""
        )


def verdict_lines(facts: dict[str, Any]) -> Iterator[Line]:
    verdict, listed = facts["verdict"], facts["holes"][:10]
    size = f"{counted(facts['rows'], 'node')} in {counted(facts['runs'], 'run')}"
    yield [(f"The log is {verdict.replace('_', ' ')}", _VERDICT_STYLES[verdict]), f": {size}."]
    for hole in listed:
        place = hole["executionId"] + (f" #{hole['seq']}" if hole["seq"] else "")
        yield [f"  {hole['message']}", (f" ({place})", "dim")]
    if more := sum(facts["holeCounts"].values()) - len(listed):
        yield [f"  and {more:,} more"]


def silence_of(run: dict[str, Any]) -> str:
    facts = run["derived"]
    node = f", on {facts['openNode']['node']}" if "openNode" in facts else ""
    return f"last heard {when(facts['lastHeardAt'])}{node}" if facts.get("silent") else ""
