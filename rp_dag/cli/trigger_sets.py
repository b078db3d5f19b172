"""`rp-dag triggers match|export|apply`: the triggers as a whole."""

from typing import Any, BinaryIO

import click
import msgspec

from domain import jsontext
from domain.errors import ForbiddenError, InvalidError, NotFoundError, counted, quoted
from rp_dag.cli.changes import note_guard, print_plan, print_warnings
from rp_dag.cli.options import (
    Session,
    at_option,
    full_name,
    owner_option,
    reason_option,
    revision_option,
    with_session,
)
from rp_dag.cli.output import note, table, write_bytes, write_json
from rp_dag.cli.triggers import note_revision, strict_option, unchanged_plan_option
from rp_dag.cli.waiting import Edit, refuse_wait_in_dry_run, wait_for_runtimes, wait_option
from rp_dag_client import Document

_DRIFT_EXIT_CODE = 3  # 1 is a failure, and 2 a mistake in the command.


@click.command()
@click.argument("topic")
@at_option
@revision_option
@with_session
def match(session: Session, topic: str, **query: Any) -> None:
    """Show what a topic runs, and why the triggers that come close do not.

    \b
    Example:
      rp-dag triggers match file.uploaded.inbox --at 2h
    """
    if session.printed_json(answer := session.api.match(topic, **query)):
        return
    note_revision(answer, query)
    rows = [
        (("fires", "green"), full_name(t), t["topic"], t["script"], "") for t in answer["fires"]
    ]
    for miss in answer["misses"]:
        trigger, why = miss["trigger"], "; ".join(r["message"] for r in miss["reasons"])
        rows.append(
            (("no", "yellow"), full_name(trigger), trigger["topic"], trigger["script"], why)
        )
    table(("", "NAME", "TOPIC", "SCRIPT", "WHY NOT"), rows)
    if not answer["fires"]:
        note("Nothing fires on this topic.")


@click.command()
@owner_option
@at_option
@revision_option
@with_session
def export(session: Session, **query: Any) -> None:
    """Print one owner's triggers, or those with no owner, as YAML that `apply` takes.

    \b
    Examples:
      rp-dag triggers export > triggers.yaml
      rp-dag triggers export --owner billing > billing.yaml
    """
    from rp_dag.cli.trigger_files import as_yaml

    answer = session.api.triggers(**query)
    if "owner" in answer and not answer["items"]:
        raise NotFoundError(f"No trigger has the owner {quoted(answer['owner'])}")
    exported = (t for t in answer["items"] if t.get("owner") == answer.get("owner"))
    if hidden := sum("paramsHidden" in trigger for trigger in exported):
        raise ForbiddenError(
            f"This token does not see the params of {counted(hidden, 'trigger')}, so the file "
            "would lack them. Give one of its own owners as --owner, or use another token"
        )
    listing = answer.raw if "owner" in answer else _without_owned(answer)
    if session.as_json:
        write_json(listing)
    else:
        note_revision(answer, query)
        write_bytes(f"{text}\n".encode() for text in as_yaml(listing))


def _without_owned(answer: Document) -> bytes:
    """A file holds the triggers of one owner."""
    if not (owners := [trigger["owner"] for trigger in answer["items"] if "owner" in trigger]):
        return answer.raw
    names = ", ".join(map(quoted, sorted(set(owners))))
    note(f"Warning: This leaves out {counted(len(owners), 'trigger')}; see --owner: {names}")
    members = jsontext.fields_of(answer.raw, "The answer")
    items = msgspec.json.decode(members["items"], type=list[jsontext.Fields])
    return msgspec.json.encode({**members, "items": [t for t in items if "owner" not in t]})


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
@click.option("--check", is_flag=True, help="As --dry-run, and exit with 3 if anything differs.")
@click.option("--prune", is_flag=True, help="Delete its owner's triggers that the file lacks.")
@click.option("--take-over", is_flag=True, help="Also match triggers of another owner, or of none.")
@unchanged_plan_option
@strict_option
@reason_option
@wait_option
@with_session
def apply(
    session: Session, file: BinaryIO, check: bool, dry_run: bool, wait: float | None, **options: Any
) -> int:
    """Make the triggers agree with a YAML or JSON file, all or nothing.

    An entry is matched by id if it has one, else by name. A field that it omits keeps its value.
    The file touches only the triggers of its `owner:` or, without one, those with no owner.

    \b
    Examples:
      rp-dag triggers apply triggers.yaml --prune --dry-run
      rp-dag triggers apply triggers.yaml --prune --check --strict
    """
    from rp_dag.cli.trigger_files import MAX_FILE_BYTES, as_json

    refuse_wait_in_dry_run(wait, dry_run or check)
    try:
        document = as_json(file.read(MAX_FILE_BYTES + 1), file.name)
    except InvalidError as error:
        raise InvalidError(f"{file.name}: {error}") from None
    plan = session.api.apply_triggers(msgspec.Raw(document), dry_run=dry_run or check, **options)
    if not session.printed_json(plan):
        print_plan(plan)
        if dry_run:
            note_guard(plan, "apply")
    print_warnings(plan)
    wait_for_runtimes(session, wait, Edit.of_plan(plan))
    return _DRIFT_EXIT_CODE if check and plan["items"] else 0
