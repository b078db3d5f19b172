"""The commands that run the service. They import its libraries only when they are called."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rp_dag.settings import DEFAULT_BIND, DEFAULT_MAX_RUNS, DEFAULT_SILENT_AFTER, Settings

F = TypeVar("F", bound=Callable[..., object])

_SETTINGS: dict[str, dict[str, Any]] = {
    "bind": {"metavar": "HOST:PORT", "help": f"Where to listen; {DEFAULT_BIND} by default."},
    "database-url": {
        "metavar": "URL",
        "help": "postgresql://... or sqlite:///file.db; SQLite in the data folder by default.",
    },
    "data-dir": {"type": click.Path(path_type=Path), "help": "Where the embedded default lives."},
    "cache-url": {"metavar": "URL", "help": "Valkey or Redis: redis://, rediss:// or unix://."},
    "bus-url": {"metavar": "URL", "help": "NATS, for announcements; several with commas."},
    "workers": {"type": click.IntRange(1, 256), "help": "Worker processes."},
    "max-runs": {
        "type": click.IntRange(min=1),
        "help": f"How many runs to keep; {DEFAULT_MAX_RUNS} by default.",
    },
    "silent-after": {
        "metavar": "DURATION",
        "help": f"When a quiet run reads as silent; {DEFAULT_SILENT_AFTER} by default.",
    },
    "no-auth": {"is_flag": True, "help": "Listen beyond loopback with no access control."},
    "scope": {"help": "Refuse tokens whose scope claim differs."},
    "cors-origins": {"metavar": "ORIGINS", "help": "Sites whose pages may call, with commas."},
    "log-level": {
        "type": click.Choice(["info", "warning", "error"], case_sensitive=False),
        "help": "info logs each request, and is the default of serve.",
    },
}


def _settings_options(command: F) -> F:
    for flag, options in reversed(_SETTINGS.items()):
        variable = "RP_DAG_" + flag.upper().replace("-", "_")
        command = click.option(f"--{flag}", envvar=variable, show_envvar=True, **options)(command)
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
