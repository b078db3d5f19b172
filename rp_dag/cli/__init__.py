"""The `rp-dag` command."""

import sys

import click
from click.shell_completion import get_completion_class

from domain.errors import RpDagError
from rp_dag.cli import (
    actions,
    activity,
    error_marks,
    errors,
    failures,
    history,
    overview,
    runs,
    runtimes,
    server,
    status,
    steps,
    trigger_sets,
    triggers,
)
from rp_dag.cli.options import connection_options
from rp_dag_client import ApiError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="rp-dag", message="rp-dag %(version)s")
@connection_options
def cli(**inherited: object) -> None:
    """Triggers and the execution log of a workflow platform.

    \b
    Examples:
      rp-dag dev --demo
      rp-dag status
      rp-dag errors --since 12h
      rp-dag runs list 48213
      rp-dag runs why demo-unpack
      rp-dag triggers disable 'Unpack uploads' --reason 'The disk is full'
    """


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, trigger names and run ids.

    \b
    Example, for ~/.bashrc:
      eval "$(rp-dag completion bash)"
    """
    if completer := get_completion_class(shell):
        click.echo(completer(cli, {}, "rp-dag", "_RP_DAG_COMPLETE").source())


for command in (
    server.serve,
    server.dev,
    server.token,
    status.status,
    status.snooze,
    status.unsnooze,
    overview.stats,
    errors.errors,
    activity.activity,
    steps.steps,
):
    cli.add_command(command)
for group in (overview.workflows, triggers.triggers, history.history, runs.runs, runtimes.runtimes):
    cli.add_command(group)
for command in (trigger_sets.match, trigger_sets.export, trigger_sets.apply):
    triggers.triggers.add_command(command)
for command in (error_marks.resolve, error_marks.unresolve, error_marks.mute, error_marks.unmute):
    errors.errors.add_command(command)
history.history.add_command(actions.actions)


def main() -> None:
    # Print an escape, instead of failing, for a character that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(cli.main(prog_name="rp-dag", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.ClickException, ApiError, RpDagError, OSError) as error:
        sys.exit(failures.report(error, sys.argv[1:]))
    except click.Abort:
        sys.exit(130)
