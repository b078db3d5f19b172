"""Printing changes to triggers: of one event, a difference or a plan."""

import json
from collections import Counter
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

import msgspec

from rp_dag.cli.options import full_name
from rp_dag.cli.output import brief, line, note, when
from rp_dag_client import Document

MARKS = {"created": ("+", "green"), "updated": ("~", "yellow"), "deleted": ("-", "red")}

_CONTEXT = 15  # Characters kept before the first difference in two long values.


def exact_json(text: bytes) -> Any:
    """Each number that Python would round or respell becomes the JSON text that it came as."""

    def whole(digits: str) -> int | msgspec.Raw:
        return int(digits) if digits.isdigit() and len(digits) < 19 else msgspec.Raw(digits)

    return json.loads(text, parse_float=msgspec.Raw, parse_int=whole)


def with_exact_numbers(answer: Document) -> Document:
    answer.update(exact_json(answer.raw))
    return answer


def json_text(value: object, indent: int = 0) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


def field_change(change: dict[str, Any], kind: str, width: int) -> str:
    return "; ".join(_change_lines(change, kind, width))


def edit_summary(edit: dict[str, Any]) -> str:
    """An event of the history, on one line."""
    changes = edit["changes"] if edit["type"] == "updated" else []
    facts = [
        f"revision {edit['revision']} of {full_name(edit)} by {edit['actor']}, {when(edit['at'])}",
        *(field_change(change, "updated", 40) for change in changes),
    ]
    return "; ".join(facts) + (f" ({brief(edit['reason'])})" if edit["reason"] else "")


def _change_lines(change: dict[str, Any], kind: str, width: int) -> Iterator[str]:
    if kind == "created":
        yield f"{change['field']}: {brief(_shown(change['after']), width)}"
        return
    for member in change.get("members") or [change | {"path": change["field"]}]:
        old, new = _shown(member["before"]), _shown(member["after"])
        if max(len(old), len(new)) > width:
            skipped = len(commonprefix([old, new])) - _CONTEXT  # noqa: RUF071
            if skipped > 0:
                old, new = f"…{old[skipped:]}", f"…{new[skipped:]}"
        yield f"{member['path']}: {brief(old, width)} → {brief(new, width)}"


def _shown(value: object) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json_text(value)


def print_changes(items: list[dict[str, Any]]) -> None:
    for item in items:
        kind = item["type"]
        line(MARKS[kind], " ", (full_name(item), "bold"), (f"  {item['triggerId']}", "dim"))
        for change in item["changes"]:
            if kind == "updated" or (
                kind == "created" and change["field"] not in ("name", "owner")
            ):
                for text in _change_lines(change, kind, width=2000):
                    line("    ", text)


def print_plan(plan: Document) -> None:
    print_changes(exact_json(plan.raw)["items"])
    counts = Counter(item["type"] for item in plan["items"])
    summary = ", ".join(f"{counts[kind]} {kind}" for kind in MARKS if counts[kind])
    if not summary:
        line(f"Nothing to change at revision {plan['revision']}.")
    elif plan["dryRun"]:
        line(f"Dry run at revision {plan['revision']}: would be {summary}.")
    else:
        line(f"{summary}; now at revision {plan['revision']}.")


def note_guard(plan: Document, verb: str) -> None:
    """After a dry run, says how to carry out that plan and no other."""
    if plan["dryRun"] and plan["items"]:
        note(f"To {verb} only if nothing changes meanwhile, add --if-revision {plan['etag']}")


def print_warnings(answer: Document) -> None:
    """The warnings of a trigger or a plan. They go to standard error, so also with --json."""
    for warning in answer.get("warnings", ()):
        name = f"{warning['name']}: " if "name" in warning else ""
        note(f"Warning: {name}{warning['message']}")
