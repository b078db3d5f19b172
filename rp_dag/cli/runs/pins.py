"""`rp-dag runs pin` and `unpin`: keeping a tree from pruning."""

import click
import msgspec

from rp_dag.cli.options import Session, reason_option, run_argument, with_session
from rp_dag.cli.output import line, write_json


@click.command()
@run_argument
@click.option("--reason", "-m", help="Why; shown with the run.")
@with_session
def pin(session: Session, run_id: str, reason: str | None) -> None:
    """Keep a run's whole tree from pruning, until it is unpinned.

    \b
    Example:
      rp-dag runs pin demo-order --reason 'For the post-mortem'
    """
    if not session.printed_json(session.api.pin_run(run_id, reason=reason)):
        line("Pinned the tree of ", (run_id, "bold"))


@click.command()
@run_argument
@reason_option
@with_session
def unpin(session: Session, run_id: str, reason: str | None) -> None:
    """Let a pinned tree be pruned again."""
    session.api.unpin_run(run_id, reason=reason)
    if session.as_json:
        write_json(msgspec.json.encode({"id": run_id, "pinned": False}))
    else:
        line("Unpinned the tree of ", (run_id, "bold"))
