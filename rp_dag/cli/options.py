"""What the commands that call the API share: connecting, `--json`, times and trigger names."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import click

from domain.errors import InvalidError, NotFoundError, quoted
from domain.times import from_ms, iso, now_ms, read_instant
from domain.triggers.names import NameIndex, check_owner
from rp_dag.cli.output import note, note_caveats, write_json
from rp_dag_client import ApiError, Client, Document

F = TypeVar("F", bound=Callable[..., Any])

_LARGEST_PAGE = 1000


@dataclass(frozen=True)
class Session:
    api: Client
    as_json: bool

    def printed_json(self, answer: Document) -> bool:
        """With --json, print the API's answer. Otherwise the caller prints it for people."""
        note_caveats(answer)
        if self.as_json:
            write_json(answer.raw)
        return self.as_json

    def items(
        self, fetch: Callable[..., Document], limit: int | None, **query: object
    ) -> Iterator[Any]:
        """A list's items, page after page. With --json each page is printed instead."""
        cursor, left = None, limit or float("inf")
        while left > 0:
            page = fetch(limit=min(left, _LARGEST_PAGE), cursor=cursor, **query)
            if not self.printed_json(page):
                yield from page["items"]
            if not (cursor := page["nextCursor"]):
                return
            left -= len(page["items"])
        if not self.as_json:
            # A search of nodes also gives a cursor when its time runs out.
            verb = "may be" if query.get("in_") else "are"
            more = f"There {verb} more than these {limit}; use --limit or --all."
            click.get_current_context().call_on_close(lambda: note(more))

    def trigger(self, name_or_id: str, deleted_too: bool = False) -> dict[str, Any]:
        as_id = name_or_id.strip().upper()
        for deleted in (None, True) if deleted_too else (None,):
            triggers = self.api.triggers(deleted=deleted)["items"]
            found: list[dict[str, Any]] = [t for t in triggers if t["id"] == as_id]
            names = NameIndex((name, t) for t in triggers for name in _names_of(t))
            found = found or names.find(name_or_id)
            if len(found) > 1:
                raise InvalidError(
                    f"{len(found)} triggers are named {quoted(name_or_id)}; {_choices(found)}"
                )
            if found:
                return found[0]
        raise NotFoundError(f"No trigger has the id or name {quoted(name_or_id)}")

    def warn_if_not_a_script(self, workflow: str | None, option: str = "--workflow") -> None:
        """A catalogue's name would find nothing, which reads as if nothing had run or failed."""
        if not workflow:
            return
        with suppress(ApiError):  # A token may read runs and not the catalogue.
            known = self.api.workflows()["items"]
            named = [entry["script"] for entry in known if entry["name"] == workflow]
            if named and all(entry["script"] != workflow for entry in known):
                note(f"Warning: {option} takes a script. That of {quoted(workflow)} is {named[0]}")

    def warn_if_unknown_owner(self, owner: str | None) -> None:
        """The past may have owners that the present lacks, so the service does not refuse one."""
        if not owner:
            return
        with suppress(ApiError):  # A token may read the history and not the triggers.
            known = {t["owner"] for t in self.api.triggers()["items"] if "owner" in t}
            if owner not in known:
                others = f" The owners are {', '.join(map(quoted, sorted(known)))}." * bool(known)
                note(f"Warning: no trigger has the owner {quoted(owner)} now.{others}")


def full_name(trigger: dict[str, Any]) -> str:
    """OWNER/NAME, or the bare name, of a trigger or of a change to one."""
    return f"{trigger['owner']}/{trigger['name']}" if "owner" in trigger else str(trigger["name"])


def _names_of(trigger: dict[str, Any]) -> tuple[str, str]:
    return trigger["name"], f"{trigger.get('owner', '')}/{trigger['name']}"


def _choices(triggers: list[dict[str, Any]]) -> str:
    """How to tell namesakes apart."""
    names = [_names_of(trigger)[1] for trigger in triggers]
    if len(set(names)) == len(names):
        return f"use OWNER/NAME: {', '.join(map(quoted, names[:5]))}"
    return f"use an id: {', '.join(trigger['id'] for trigger in triggers[:5])}"


class _WarningNotes(logging.Handler):
    """Prints each of the service's warnings once, however many pages repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            note(f"Warning: {message}")


def connection_options(command: F) -> F:
    url = click.option("--url", help="The service; RP_DAG_URL by default.")
    token = click.option("--token", help="A bearer token; RP_DAG_TOKEN by default.")
    as_json = click.option("--json", "as_json", is_flag=True, help="Print the API's answer.")
    return url(token(as_json(command)))


def with_session(command: Callable[..., object]) -> Callable[..., object]:
    """Give a command its Session. The options may stand before or after the command's name."""

    @connection_options
    @wraps(command)
    def connected(url: str | None, token: str | None, as_json: bool, **arguments: object) -> object:
        outer = click.get_current_context().find_root().params
        logging.getLogger("rp_dag_client.transport").handlers = [_WarningNotes()]
        with Client(url or outer["url"], token or outer["token"]) as api:
            return command(Session(api, as_json or outer["as_json"]), **arguments)

    return connected


class Moment(click.ParamType[str]):
    """A time as people type it. One without an offset is this machine's."""

    name = "time"

    def __init__(self, or_revision: bool = False) -> None:
        self._or_revision = or_revision

    def convert(self, value: str, param: click.Parameter | None, ctx: object) -> str:
        if self._or_revision and value.isdigit():
            return value
        return iso(from_ms(read_instant(value, now_ms(), param.opts[0] if param else "it", None)))


def completing(fetch: Callable[[Client], Document], field: str) -> Callable[..., list[str]]:
    def complete(ctx: click.Context, param: object, typed: str) -> list[str]:
        with suppress(ApiError), Client(timeout=2, retries=0) as api:
            values = dict.fromkeys(item[field] for item in fetch(api)["items"] if field in item)
            return [value for value in values if value.startswith(typed) and value.isprintable()]
        return []

    return complete


trigger_names = completing(Client.triggers, "name")
owners = completing(Client.triggers, "owner")
scripts = completing(Client.workflows, "script")
run_ids = completing(lambda api: api.runs(payloads=False), "id")

run_argument = click.argument("run_id", metavar="ID", shell_complete=run_ids)
workflow_option = click.option("--workflow", shell_complete=scripts, help="The script's path.")
owner_option = click.option(
    "--owner",
    shell_complete=owners,
    # A blank one is refused, so that a variable that was not set does not mean every owner.
    callback=lambda context, option, owner: owner if owner is None else check_owner(owner),
    help="Only this owner's triggers, or what they started.",
)
reason_option = click.option("--reason", "-m", help="Why; kept in the history.")
at_option = click.option("--at", type=Moment(), help="As it stood then: 2026-09-01, yesterday, 2h.")
revision_option = click.option(
    "--revision", type=click.IntRange(min=0), help="As it stood at this revision."
)
since_option = click.option(
    "--since", type=Moment(), help="From this time: 2026-09-01, yesterday, 2h."
)
until_option = click.option("--until", type=Moment(), help="Up to this time; a day is included.")
all_option = click.option("--all", "everything", is_flag=True, help="No limit.")
