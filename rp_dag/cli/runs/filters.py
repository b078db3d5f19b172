"""The options that choose runs, for `runs list` and `runs erase`."""

from collections.abc import Sequence
from typing import Any

import click

from rp_dag.cli.options import (
    F,
    Session,
    owner_option,
    run_ids,
    since_option,
    trigger_names,
    until_option,
    workflow_option,
)

_OPTIONS = (
    click.option("--in-nodes", is_flag=True, help="Look for the words in nodes too. It is slower."),
    click.option(
        "--label", metavar="NAME=VALUE", multiple=True, help="Exactly. Repeat it for several."
    ),
    click.option(
        "--status",
        type=click.Choice(["running", "done", "failed", "silent", "cancelled"]),
        multiple=True,
        help="Repeat it for several.",
    ),
    workflow_option,
    owner_option,
    click.option(
        "--trigger", shell_complete=trigger_names, help="The id or name of what fired it."
    ),
    click.option("--topic", help="Of the event that fired it, such as 'order.*' or 'order.>'."),
    click.option(
        "--caused-by", metavar="ID", shell_complete=run_ids, help="Fired by an event of this run."
    ),
    since_option,
    until_option,
    click.option("--min-duration", metavar="DURATION", help="Such as 30s."),
    click.option("--max-duration", metavar="DURATION"),
    click.option("--roots", is_flag=True, default=None, help="Leave out child runs."),
    click.option("--error", help="Text in the run's error."),
    click.option("--error-group", metavar="ID", help="A group from `rp-dag errors`."),
    click.option(
        "--unhandled",
        is_flag=True,
        default=None,
        help="Only failures that were not cancelled, handled or retried.",
    ),
    click.option(
        "--failed-here",
        is_flag=True,
        default=None,
        help="Only runs in which a failure began. The period is then of the failure.",
    ),
    click.option("--pinned", is_flag=True, default=None, help="Only pinned runs."),
)


def filter_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def query_of(session: Session, words: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """The filters that were given, as the client's keywords. A blank one stays blank."""
    query = dict(options, q=" ".join(words).strip() if words else None)
    if query.pop("in_nodes"):
        if not query["q"]:
            raise click.UsageError("--in-nodes needs words to look for")
        query["in_"] = "nodes"
    session.warn_if_not_a_script(query["workflow"])
    query["trigger"] = query["trigger"] and _trigger_id(session, query["trigger"])
    return {name: value for name, value in query.items() if value not in (None, ())}


def _trigger_id(session: Session, trigger: str) -> str:
    """Take an id as it is, with no look-up: runs may name a trigger that was never stored here."""
    if len(trigger) == 26 and trigger.isalnum() and trigger.isupper():
        return trigger
    return str(session.trigger(trigger, deleted_too=True)["id"])
