"""`rp-dag runs`."""

import click

from rp_dag.cli.runs import erasing, event, listing, pins, reading, slowness


@click.group()
def runs() -> None:
    """The execution log."""


for command in (
    listing.list_runs,
    reading.tree,
    reading.why,
    slowness.slow,
    slowness.diff,
    reading.show,
    event.event,
    reading.export,
    pins.pin,
    pins.unpin,
    erasing.erase,
):
    runs.add_command(command)
