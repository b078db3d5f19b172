"""The benchmarks' command line: python -m bench [PART...]"""

import time
from collections.abc import Callable, Iterator

import click

from bench import backlogs, client, commits, firings, jaeger, many_runs, page, trees, typescript
from bench.deployment import Deployment, open_deployment
from bench.figures import Figure
from bench.page import DATABASES

_PARTS: dict[str, Callable[[Deployment], Iterator[Figure]]] = {
    "client": client.costs,
    "typescript": typescript.costs,
    "jaeger": jaeger.race,
    "commits": commits.rates,
    "firings": firings.rates,
    "trees": trees.reads,
    "error-backlog": backlogs.distinct_errors,
    "late-nodes": backlogs.late_nodes,
    "many-runs": many_runs.reads,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--database", type=click.Choice(list(DATABASES)), help="Both by default.")
@click.option("--publish", is_flag=True, help="Write the figures into docs/performance.md.")
@click.option("--revision", help="Measure the service as it was at this git revision.")
@click.option(
    "--scale",
    type=click.FloatRange(0.02, 1),
    default=1.0,
    help="Use this fraction of the data, to check that a part runs.",
)
def main(
    parts: tuple[str, ...], database: str | None, publish: bool, revision: str | None, scale: float
) -> None:
    """Measure rp-dag. With no PARTS, run them all."""
    if publish and (revision or scale != 1):
        raise click.UsageError("Only this checkout's figures, at full scale, can be published.")
    if not parts or "jaeger" in parts:
        jaeger.program()  # If it is missing, say so before anything is measured.
    for name in parts or _PARTS:
        for kind in [database] if database else DATABASES:
            began = time.monotonic()
            with open_deployment(kind, scale, revision) as deployment:
                for figure in _PARTS[name](deployment):
                    click.echo(f"{DATABASES[kind]:<10}  {figure.measure}: {figure.cell()}")
                    if publish:
                        page.publish(kind, figure)
            click.echo(f"{name} took {time.monotonic() - began:.0f} s", err=True)


main()
