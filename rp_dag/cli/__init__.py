"""The `rp-dag` command."""

import sys

import click

from domain.errors import RpDagError
from rp_dag.cli import server


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="rp-dag", message="rp-dag %(version)s")
def cli() -> None:
    """Triggers and the execution log of a workflow platform."""


for command in (server.serve, server.dev):
    cli.add_command(command)


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="rp-dag", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except RpDagError as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, exit_code: int) -> None:
    click.echo(f"rp-dag: {message}", err=True)
    sys.exit(exit_code)
