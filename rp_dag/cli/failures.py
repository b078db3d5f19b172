"""How a command that fails says so, to a person or to a script."""

import json
import os
import sys
from collections.abc import Sequence
from itertools import takewhile

import click

from domain.errors import InvalidError, NotFoundError
from rp_dag.cli.output import note
from rp_dag_client import ApiError, UnreachableError


def report(error: Exception, arguments: Sequence[str]) -> int:
    """Print the error, and return the exit code.

    The options are read from the arguments, since it may be their parsing that failed.
    """
    options = {argument.partition("=")[0] for argument in takewhile("--".__ne__, arguments)}
    message = error.format_message() if isinstance(error, click.ClickException) else str(error)
    message += _advice(error, options)
    if "--json" in options:
        problem = error.problem if isinstance(error, ApiError) else {}
        sys.stdout.flush()
        print(json.dumps({**problem, "code": _code(error), "detail": message}), file=sys.stderr)
    else:
        note(f"rp-dag: {message}")
    return 2 if isinstance(error, click.UsageError) else 1


def _code(error: Exception) -> str:
    """The service's own code where it gave one. docs/command-line.md lists them."""
    match error:
        case UnreachableError():
            return "UNREACHABLE"
        case ApiError(problem={"code": str(code)}):
            return code
        case ApiError(status=502 | 503 | 504):
            return "UNREACHABLE"  # A proxy answered in the service's place.
        case NotFoundError():
            return "NOT_FOUND"
        case InvalidError():
            return "BAD_REQUEST"
        case click.UsageError():
            return "USAGE"
    return "FAILED"


def _advice(error: Exception, options: set[str]) -> str:
    if isinstance(error, UnreachableError):
        if source := _source("--url", "RP_DAG_URL", options):
            return f". Check that it is running, and that {source} is right"
        return ". Start it with `rp-dag dev`, or set RP_DAG_URL"
    if isinstance(error, ApiError) and error.status == 401:
        if source := _source("--token", "RP_DAG_TOKEN", options):
            return f". That token came from {source}; `rp-dag token` makes another"
        return ". Set RP_DAG_TOKEN; `rp-dag token` makes one"
    return ""


def _source(option: str, variable: str, options: set[str]) -> str | None:
    return option if option in options else variable if os.environ.get(variable) else None
