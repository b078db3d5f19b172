"""The commands that run the service or open its database. They import its libraries late."""

import getpass
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from domain.access import ROLES
from domain.errors import counted
from domain.scope import Scope
from domain.times import duration_ms
from domain.triggers.names import check_owner
from rp_dag.cli.changes import exact_json, print_changes
from rp_dag.cli.options import F
from rp_dag.cli.output import line
from rp_dag.settings import (
    DEFAULT_BIND,
    DEFAULT_MAX_RUNS,
    DEFAULT_SAMPLE_SHARE,
    DEFAULT_SILENT_AFTER,
    Settings,
)

_SETTINGS: dict[str, dict[str, Any]] = {
    "bind": {"metavar": "HOST:PORT", "help": f"Where to listen; {DEFAULT_BIND} by default."},
    "database-url": {
        "metavar": "URL",
        "help": "postgresql://... or sqlite:///file.db; SQLite in the data folder by default.",
    },
    "database-pooler": {
        "metavar": "MODE",
        "help": "transaction, if the URL leads to a pooler such as PgBouncer in that mode.",
    },
    "data-dir": {"type": click.Path(path_type=Path), "help": "Where the embedded default lives."},
    "cache-url": {"metavar": "URL", "help": "Valkey or Redis: redis://, rediss:// or unix://."},
    "bus-url": {"metavar": "URL", "help": "NATS, for announcements; several with commas."},
    "workers": {"type": click.IntRange(1, 256), "help": "Worker processes."},
    "max-runs": {
        "type": click.IntRange(min=1),
        "help": f"How many runs to keep; {DEFAULT_MAX_RUNS} by default.",
    },
    "max-age": {"metavar": "DURATION", "help": "Keep no tree older than this, such as 30d."},
    "max-bytes": {"metavar": "SIZE", "help": "Keep no more of the log than this, such as 10GB."},
    "sample-share": {
        "type": float,
        "help": f"The part of the room for samples, 0 to 0.5; {DEFAULT_SAMPLE_SHARE} by default.",
    },
    "silent-after": {
        "metavar": "DURATION",
        "help": f"When a quiet run reads as silent; {DEFAULT_SILENT_AFTER} by default.",
    },
    "no-auth": {"is_flag": True, "help": "Listen beyond loopback with no access control."},
    "scope": {"help": "Refuse tokens whose scope claim does not list this."},
    "cors-origins": {"metavar": "ORIGINS", "help": "Sites whose pages may call, with commas."},
    "log-level": {
        "type": click.Choice(["info", "warning", "error"], case_sensitive=False),
        "help": "info logs each request, and is the default of serve.",
    },
}


def _settings_option(flag: str) -> Callable[[F], F]:
    variable = "RP_DAG_" + flag.upper().replace("-", "_")
    return click.option(f"--{flag}", envvar=variable, show_envvar=True, **_SETTINGS[flag])


def _settings_options(command: F) -> F:
    for flag in reversed(_SETTINGS):
        command = _settings_option(flag)(command)
    return command


def _settings(options: dict[str, Any]) -> Settings:
    return Settings(**{name: value for name, value in options.items() if value not in (None, "")})


@click.command()
@_settings_options
def serve(**options: Any) -> None:
    """Run the service against servers that you give it.

    \b
    Example:
      rp-dag serve --cache-url redis://localhost:6379 --bus-url nats://localhost:4222
    """
    from rp_dag.serve import serve

    serve(_settings(options))


@click.command()
@click.option("--demo", is_flag=True, help="Use a separate store, filled with a small platform.")
@_settings_options
def dev(demo: bool, **options: Any) -> None:
    """Run everything on this machine, with no setup.

    \b
    Example:
      rp-dag dev --demo
    """
    from rp_dag.dev import run_dev

    run_dev(_settings(options), demo)


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the plan and change no event.")
@click.option("--actor", help="Who repairs it; the history names them. Your login by default.")
@_settings_option("database-url")
@_settings_option("data-dir")
def repair(dry_run: bool, actor: str | None, **options: Any) -> None:
    """Get a damaged history back to work, erasing nothing. It opens the database itself.

    Events from the first fault on move to the table trigger_events_set_aside. The edits of those
    that match their own hash are then made again, as new events.

    \b
    Example:
      rp-dag history repair --database-url postgresql://... --dry-run
    """
    from rp_dag.repair import repair_history

    found = repair_history(_settings(options).database, actor or getpass.getuser(), dry_run)
    if not found:
        line("The history verifies, so there is nothing to repair.")
        return
    plan, changes = found
    line(f"The history fails at revision {plan.fault.revision}: {plan.fault.message}.")
    events = counted(len(plan.redone) + len(plan.not_redone), "event")
    line(f"{'Would set' if dry_run else 'Set'} aside {events}.")
    if plan.not_redone:
        line(f"Too damaged to make again: revision {', '.join(map(str, plan.not_redone))}.")
    line(f"{counted(len(changes), 'change')} on top of revision {plan.fault.revision - 1}.")
    print_changes(exact_json(msgspec.json.encode(changes)))
    if not dry_run:
        line(f"Now at revision {plan.triggers.version}. Head: {plan.triggers.head_hash}")


@click.command()
@click.option("--role", type=click.Choice(list(ROLES)), required=True)
@click.option("--subject", required=True, help="Who holds it; the history names them.")
@click.option("--expires", default="30d", show_default=True, help="How long it lasts.")
@click.option(
    "--workflow",
    "workflows",
    multiple=True,
    metavar="PATTERN",
    help="Reach only these workflows, such as 'billing/*'. May be repeated.",
)
@click.option(
    "--owner",
    "owners",
    multiple=True,
    metavar="OWNER",
    help="Edit only this owner's triggers, and see only their params. May be repeated.",
)
@click.option("--scope", envvar="RP_DAG_SCOPE", show_envvar=True)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def token(
    role: str,
    subject: str,
    expires: str,
    workflows: tuple[str, ...],
    owners: tuple[str, ...],
    scope: str | None,
    as_json: bool,
) -> None:
    """Make a token, signed with ACCESS_JWT_SECRET.

    \b
    Example:
      export RP_DAG_TOKEN=$(rp-dag token --role operator --subject "$USER" --expires 8h)
    """
    from infra.tokens import Tokens

    if (milliseconds := duration_ms(expires) or 0) < 1000:
        raise click.UsageError("--expires is a duration such as 8h or 30d")
    for option, values in {"subject": [subject], "workflow": workflows, "owner": owners}.items():
        if not all(value.strip() for value in values):
            raise click.UsageError(f"--{option} must not be blank")
    reach = Scope(frozenset(workflows) or None, frozenset(map(check_owner, owners)) or None)
    minted = Tokens(os.environ, scope).mint(role, subject, milliseconds / 1000, reach)
    click.echo(json.dumps({"token": minted}) if as_json else minted)
