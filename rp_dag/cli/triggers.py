"""`rp-dag triggers`: reading and editing one trigger at a time."""

import re
from contextlib import suppress
from typing import Any

import click
import msgspec

from domain import jsontext
from domain.errors import InvalidError
from rp_dag.cli.changes import json_text, print_warnings, with_exact_numbers
from rp_dag.cli.options import (
    F,
    Session,
    at_option,
    full_name,
    owner_option,
    owners,
    reason_option,
    revision_option,
    scripts,
    trigger_names,
    with_session,
)
from rp_dag.cli.output import Part, details, line, note, table, when, write_json
from rp_dag.cli.waiting import Edit, wait_for_runtimes, wait_option
from rp_dag_client import ApiError, Document

_EXPECT_FIELDS = ("every", "schedule", "timezone", "grace", "within")
_MOST_PROBLEMS = 10_000  # The route's own limit.

_trigger_argument = click.argument("trigger", shell_complete=trigger_names)

strict_option = click.option("--strict", is_flag=True, help="Save nothing if there are warnings.")


class Version(click.ParamType[str]):
    name = "etag|revision"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch("[0-9]+(-[0-9a-f]+)*", value := value.strip()):
            self.fail(f"{value!r} is neither a revision nor an etag such as 7-3f9a0c1d", param, ctx)
        return value


unchanged_plan_option = click.option(
    "--if-revision", type=Version(), help="Fail if any trigger has changed since this dry run."
)
_unchanged_trigger_option = click.option(
    "--if-revision", type=Version(), help="Fail if it has changed since `show` gave this etag."
)


@click.group()
def triggers() -> None:
    """What runs on which topic. TRIGGER is an id, a name that only one has, or OWNER/NAME."""


@triggers.command("list")
@click.option("--enabled/--disabled", default=None, help="Only these.")
@click.option("--deleted", is_flag=True, default=None, help="The deleted ones instead.")
@owner_option
@at_option
@revision_option
@with_session
def list_triggers(session: Session, **query: Any) -> None:
    """List the triggers, now or as they stood.

    \b
    Examples:
      rp-dag triggers list
      rp-dag triggers list --at yesterday
    """
    session.warn_if_unknown_owner(query["owner"])
    if session.printed_json(answer := session.api.triggers(**query)):
        return
    note_revision(answer, query)
    headers = ["ID", "NAME", "TOPIC", "SCRIPT", "STATE", ""]
    if any(trigger.keys() & {"owner", "expect"} for trigger in answer["items"]):
        headers += ["OWNER", "EXPECT"]  # These go last, so that scripts keep their columns.
    rows = (_row(trigger)[: len(headers)] for trigger in answer["items"])
    table(headers, rows, "There are no triggers.")


@triggers.command()
@_trigger_argument
@with_session
def show(session: Session, trigger: str) -> None:
    """Show a trigger, its problems, its latest runs, and when the next is due."""
    if session.printed_json(found := session.api.trigger(session.trigger(trigger)["id"])):
        return
    params = with_exact_numbers(found).get("params")
    fields = {name: found.get(name) for name in ("id", "name", "owner", "topic", "script")}
    fields["params"] = None if params is None else json_text(params, indent=2)
    if found.get("paramsHidden"):
        fields["params"] = "hidden from this token"
    fields["expect"] = _expectation(found) or None
    fields |= {"enabled": found["enabled"], "revision": found["revision"]}
    fields["etag"] = found.etag and found.etag.removeprefix("W/").strip('"')
    fields |= {"created": when(found["createdAt"]), "updated": when(found["updatedAt"])}
    with suppress(ApiError):  # A token may read triggers and not runs.
        runs = session.api.runs(trigger=found["id"], limit=5, payloads=False)["items"]
        fields["last fired"] = when(runs[0]["startedAt"]) if runs else "not in any run that is kept"
        fields["runs"] = "\n".join(f"{run['id']}  {run['status']}" for run in runs) or None
    with suppress(ApiError):  # Stats know a firing whose run is gone, if the token may read them.
        activity = session.api.trigger_activity()
        for due in activity["due"]:
            if due["triggerId"] == found["id"]:
                fields["next due"] = when(due["nextDueAt"])
        for firing in activity["items"]:
            if firing["triggerId"] == found["id"]:
                gone = "" if firing["kept"] else f" ({firing['status']}; the run is no longer kept)"
                fields["last fired"] = when(firing["lastFiredAt"]) + gone
    fields["problems"] = _problems_of(session, found["id"])
    details(fields)
    print_warnings(found)


def _problems_of(session: Session, trigger_id: str) -> str:
    """What the service's list of problems says of it, whether snoozed or not."""
    try:
        answer = session.api.problems(limit=_MOST_PROBLEMS)
        problems = list(answer["items"])
        if answer["snoozedCount"]:
            problems += session.api.problems(limit=_MOST_PROBLEMS, snoozed=True)["items"]
    except ApiError as error:
        return f"not known: {error}"
    lines = [
        f"{p['kind'].replace('_', ' ')}{' (snoozed)' * ('snoozed' in p)}: {p['message']}"
        for p in problems
        if trigger_id in p.get("triggerIds", ())
    ]
    return "\n".join(lines) or ("none is known so far" if "behind" in answer else "none")


def _field_options(command: F) -> F:
    options = [
        click.option("--name"),
        click.option("--topic", help="A pattern, such as 'file.uploaded.>'."),
        click.option("--script", shell_complete=scripts, help="The workflow's path."),
        click.option("--params", help="A JSON object, or null for none."),
        click.option("--enabled/--disabled", default=None),
        click.option("--owner", shell_complete=owners, help="Its team, or null for none."),
        click.option("--expect-every", "every", help="A run starts this often: 1d, or null."),
        click.option("--expect-schedule", "schedule", help="Or at these times: '0 2 * * 1-5'."),
        click.option("--expect-timezone", "timezone", help="The schedule's zone: Europe/Berlin."),
        click.option("--expect-grace", "grace", help="A run may start this late: 10m, or null."),
        click.option("--expect-within", "within", help="A run ends within this: 15m, or null."),
        reason_option,
        strict_option,
        wait_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@triggers.command()
@click.argument("given_name", metavar="[NAME]", required=False)
@_field_options
@with_session
def create(
    session: Session,
    given_name: str | None,
    reason: str | None,
    strict: bool,
    wait: float | None,
    **options: Any,
) -> None:
    """Create a trigger.

    \b
    Example:
      rp-dag triggers create 'Unpack uploads' --topic 'file.uploaded.>' \\
        --script workflows/file-unpack.js --params '{"keep": true}'
    """
    fields = _fields(options | {"name": options["name"] or given_name})
    created = session.api.create_trigger(fields, reason=reason, strict=strict)
    _report(session, "Created", None, created, wait)


@triggers.command()
@_trigger_argument
@_field_options
@_unchanged_trigger_option
@with_session
def update(
    session: Session,
    trigger: str,
    reason: str | None,
    if_revision: str | None,
    strict: bool,
    wait: float | None,
    **options: Any,
) -> None:
    """Change the fields that you name.

    \b
    Example:
      rp-dag triggers update 'Unpack uploads' --topic 'file.>' --reason 'All file events'
    """
    if not (fields := _fields(options)):
        raise click.UsageError("Name a field to change, such as --topic")
    _update(session, "Updated", trigger, fields, reason, wait, if_revision, strict)


@triggers.command()
@_trigger_argument
@reason_option
@strict_option
@wait_option
@with_session
def enable(
    session: Session, trigger: str, reason: str | None, strict: bool, wait: float | None
) -> None:
    """Let a trigger fire."""
    _update(session, "Enabled", trigger, {"enabled": True}, reason, wait, strict=strict)


@triggers.command()
@_trigger_argument
@reason_option
@wait_option
@with_session
def disable(session: Session, trigger: str, reason: str | None, wait: float | None) -> None:
    """Stop a trigger from firing.

    \b
    Example:
      rp-dag triggers disable 'Unpack uploads' --wait 30s
    """
    _update(session, "Disabled", trigger, {"enabled": False}, reason, wait)


@triggers.command()
@_trigger_argument
@_unchanged_trigger_option
@reason_option
@wait_option
@with_session
def delete(
    session: Session, trigger: str, if_revision: str | None, reason: str | None, wait: float | None
) -> None:
    """Delete a trigger. `rp-dag history restore --trigger` brings it back."""
    found = session.trigger(trigger)
    session.api.delete_trigger(found["id"], reason=reason, if_revision=if_revision)
    if session.as_json:
        write_json(msgspec.json.encode({"id": found["id"], "deleted": True}))
    else:
        line("Deleted ", (full_name(found), "bold"), f" ({found['id']})")
    wait_for_runtimes(session, wait, Edit.of_trigger(found, None))


def note_revision(answer: Document, query: dict[str, Any]) -> None:
    if query["at"] or query["revision"] is not None:
        instant = f" at {answer['at']}" if "at" in answer else ""
        note(f"As it stood{instant}: revision {answer['revision']}.")


def _fields(options: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in options.items() if value is not None}
    fields |= {name: None for name in ("owner", *_EXPECT_FIELDS) if fields.get(name) == "null"}
    if expect := {name: fields.pop(name) for name in _EXPECT_FIELDS if name in fields}:
        fields["expect"] = expect
    if "params" in fields:
        text = fields["params"].encode(errors="surrogateescape")
        try:
            fields["params"] = jsontext.parse(text, msgspec.json.Decoder(msgspec.Raw))
        except InvalidError as error:
            raise InvalidError(f"--params must be a JSON object: {error}") from None
    return fields


def _update(
    session: Session,
    verb: str,
    trigger: str,
    fields: dict[str, Any],
    reason: str | None,
    wait: float | None,
    if_revision: str | None = None,
    strict: bool = False,
) -> None:
    before = session.trigger(trigger)
    if "expect" in fields:
        # The rest is sent back as it was read, so it must not have changed meanwhile.
        fields["expect"] = _changed_expectation(before.get("expect", {}), fields["expect"])
        if_revision = if_revision or str(before["revision"])
    after = session.api.update_trigger(
        before["id"], fields, reason=reason, if_revision=if_revision, strict=strict
    )
    changed = after["revision"] != before["revision"]
    _report(session, verb if changed else "No change to", before, after, wait)


def _changed_expectation(
    before: dict[str, str | None], given: dict[str, str | None]
) -> dict[str, str | None]:
    """`every` and `schedule` replace each other, and take away what only they gave a meaning."""
    kept = dict(before)
    if given.get("every") or given.get("schedule"):
        kept |= {"every": None, "schedule": None}
    after = kept | given
    if not after.get("schedule"):
        kept["timezone"] = None
        if not after.get("every"):
            kept["grace"] = None
    return kept | given


def _report(
    session: Session,
    verb: str,
    before: dict[str, Any] | None,
    trigger: Document,
    wait: float | None,
) -> None:
    if not session.printed_json(trigger):
        line(
            f"{verb} ",
            (full_name(trigger), "bold"),
            f" ({trigger['id']}), revision {trigger['revision']}",
        )
    print_warnings(trigger)
    wait_for_runtimes(session, wait, Edit.of_trigger(before, trigger))


def _row(trigger: dict[str, Any]) -> list[Part]:
    texts = [trigger[field] for field in ("id", "name", "topic", "script")]
    owner = trigger.get("owner", "")
    return [*texts, _state(trigger), _warnings(trigger), owner, _expectation(trigger)]


def _expectation(trigger: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in trigger.get("expect", {}).items())


def _state(trigger: dict[str, Any]) -> Part:
    return ("enabled", "green") if trigger["enabled"] else ("disabled", "dim")


def _warnings(trigger: dict[str, Any]) -> Part:
    return ", ".join(w["code"].replace("_", " ") for w in trigger.get("warnings", ())), "yellow"
