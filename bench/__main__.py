"""The benchmarks' command line: python -m bench [PART...]"""

from collections.abc import Callable, Iterator
from functools import partial

import click

from bench import (
    backlogs,
    commits,
    frontends,
    history,
    live_trees,
    page,
    peers,
    reads,
    slowness,
    storms,
    summaries,
)
from bench.deployment import Deployment, open_deployment
from bench.figures import Figure
from bench.results import DATABASES

Part = Callable[[Deployment], Iterator[Figure]]

_DEFAULT_PARTS: dict[str, Part] = {
    "commits": commits.against_baseline,
    "indexes": commits.cost_of_indexes,
    "contention": commits.beside_a_reader,
    "bystander": storms.bystander,
    "flood": storms.flood,
    "error-backlog": backlogs.distinct_errors,
    "late-nodes": backlogs.late_nodes,
    "trees": reads.trees,
    "large-entries": reads.large_entries,
    "watching": live_trees.watching,
    "chains": reads.chains,
    "paths": slowness.paths,
    "steps": slowness.steps,
    "lists": reads.lists,
    "search": summaries.reads,
    "history": history.long_history,
    "node": frontends.node_cost,
    "line": frontends.line_cost,
    "large-argument": frontends.large_argument,
    "console": frontends.console,
}
_OPTIONAL_PARTS: dict[str, Part] = {
    "retention": partial(commits.under_retention, minutes=10),
    "large-commits": partial(commits.against_baseline, runs=50_000, size=3000),
    "large-trees": partial(reads.trees, size=3000),
    "dbos": peers.dbos,
    "jaeger": peers.jaeger,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*_DEFAULT_PARTS, *_OPTIONAL_PARTS]))
@click.option("--database", type=click.Choice(list(DATABASES)), help="Both by default.")
@click.option("--publish", is_flag=True, help="Update docs/performance.md and its chart.")
@click.option("--against", metavar="REVISION", help="Compare commits with those of a git revision.")
def main(parts: tuple[str, ...], database: str | None, publish: bool, against: str | None) -> None:
    """Measure rp-dag. With no PARTS and no --against, those that need neither DBOS nor Jaeger."""
    chosen = [(_DEFAULT_PARTS | _OPTIONAL_PARTS)[name] for name in parts]
    if against:
        chosen.append(partial(summaries.commits_against_revision, revision=against))
    for part in chosen or _DEFAULT_PARTS.values():
        for kind in [database] if database else DATABASES:
            with open_deployment(kind) as deployment:
                for figure in part(deployment):
                    target = f"  [{figure.target}]" if figure.target else ""
                    click.echo(f"{DATABASES[kind]:<10}  {figure.measure}: {figure.value}{target}")
                    if publish:
                        page.publish(kind, figure)


main()
