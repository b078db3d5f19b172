"""`rp-dag runs erase`: removing one tree, or all that match the list's filters."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import click
import msgspec

from domain.errors import counted
from rp_dag.cli.options import Session, run_ids, with_session
from rp_dag.cli.output import line, note, note_caveats, write_json
from rp_dag.cli.runs.filters import filter_options, query_of

Erasure = dict[str, Any]

_PAGE_SIZE = 100


@dataclass(frozen=True)
class _Choices:
    tree: bool
    dry_run: bool
    yes: bool
    reason: str | None


@dataclass
class _Tally:
    """Counts each tree once, by its root, since a tree can come on several pages."""

    taken: dict[str, Erasure] = field(default_factory=dict)
    skipped: dict[str, Erasure] = field(default_factory=dict)

    def add(self, erasure: Erasure, is_taken: bool) -> None:
        root = erasure["rootId"]
        if is_taken:
            self.taken[root] = erasure
            self.skipped.pop(root, None)
        elif root not in self.taken:
            self.skipped[root] = erasure


@click.command()
@click.argument("run_id", metavar="[ID]", required=False, shell_complete=run_ids)
@click.option("--matching", metavar="WORDS", multiple=True, help="Words, as for `runs list`.")
@filter_options
@click.option("--tree", is_flag=True, help="Even a pinned tree, or the whole tree of a child run.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--reason", "-m", help="Why. It is kept, so leave the secret out of it.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. It does not imply --tree.")
@with_session
def erase(session: Session, run_id: str | None, matching: tuple[str, ...], **options: Any) -> None:
    """Remove for good the whole tree of the run ID, or of each run that matches the filters.

    \b
    Examples:
      rp-dag runs erase demo-leak --reason 'It logged an API key'
      rp-dag runs erase --matching ada@example.com --in-nodes --tree --dry-run
      rp-dag runs erase --label customer=4711 --reason 'Asked to be forgotten'
    """
    choices = _Choices(*(options.pop(name) for name in ("tree", "dry_run", "yes", "reason")))
    query = query_of(session, matching, options)
    if run_id is not None and query:
        raise click.UsageError("Give an id or filters, not both. Words go in --matching 'A B'")
    given = [run_id or ""] if not query else [*matching, *query.values(), *options["label"]]
    if any(isinstance(value, str) and not value.strip() for value in given):
        raise click.UsageError("Give a run's id or at least one filter, and leave none blank")
    if run_id:
        _erase_one(session, run_id, choices)
    else:
        _erase_matching(session, query, choices)


def _erase_one(session: Session, run_id: str, choices: _Choices) -> None:
    note_caveats(plan := session.api.erase_run(run_id, dry_run=True))
    what = f"the {'pinned' if plan['pinned'] else 'whole'} tree of {plan['rootId']}"
    what += f" ({counted(plan['runs'], 'run')})"
    what += "" if plan["rootId"] == run_id else f", which holds {run_id}"
    if choices.dry_run:
        if not session.printed_json(plan):
            line(f"Would erase {what}.", " That needs --tree." if plan["needsWholeTree"] else "")
            _print_caused([plan])
        return
    note(f"This erases {what}.")
    if sys.stdin.isatty() and not choices.yes:
        _confirm()
    elif plan["needsWholeTree"] and not choices.tree:
        raise click.ClickException("Nothing was erased; that needs --tree")
    whole_tree = choices.tree or plan["needsWholeTree"]
    answer = session.api.erase_run(run_id, tree=whole_tree, reason=choices.reason)
    erased = dict(answer) or plan | {"erased": True, "caused": [], "causedRuns": 0}
    if session.as_json:
        write_json(msgspec.json.encode(erased))
    else:
        line(f"Erased {what}.")
        _print_caused([erased])


def _erase_matching(session: Session, query: dict[str, Any], choices: _Choices) -> None:
    tally = _go_through(session, query, choices, dry_run=True)
    if tally.taken and not choices.dry_run:
        note(f"This erases {_size(tally.taken.values())}.")
        if not choices.yes:
            for sentence in _why_skipped(tally, "It skips"):
                note(sentence)
            if not sys.stdin.isatty():
                raise click.ClickException("Nothing was erased; with no terminal that needs --yes")
            _confirm()
        tally = _go_through(session, query, choices, dry_run=False)
    taken = list(tally.taken.values())
    if session.as_json:
        write_json(msgspec.json.encode({"items": [*taken, *tally.skipped.values()]}))
        return
    line(f"{'Would erase' if choices.dry_run else 'Erased'} {_size(taken)}.")
    for sentence in _why_skipped(tally, "Would skip" if choices.dry_run else "Skipped"):
        line(sentence)
    _print_caused(taken)


def _go_through(
    session: Session, query: dict[str, Any], choices: _Choices, dry_run: bool
) -> _Tally:
    tally, cursor = _Tally(), None
    while True:
        page = session.api.erase_runs(
            tree=choices.tree,
            dry_run=dry_run,
            reason=choices.reason,
            cursor=cursor,
            limit=_PAGE_SIZE,
            **query,
        )
        note_caveats(page)
        for erasure in page["items"]:
            would_go = choices.tree or not erasure["needsWholeTree"]
            tally.add(erasure, would_go if dry_run else erasure["erased"])
        if not (cursor := page["nextCursor"]):
            return tally
        note(f"{'Found' if dry_run else 'Erased'} {_size(tally.taken.values())} so far...")


def _confirm() -> None:
    if not click.confirm("It cannot be undone. Erase?", err=True):
        raise click.ClickException("Nothing was erased")


def _size(trees: Collection[Erasure]) -> str:
    size = f"{counted(sum(tree['runs'] for tree in trees), 'run')} in {counted(len(trees), 'tree')}"
    pinned = sum(tree["pinned"] for tree in trees)
    return f"{size} ({pinned:,} pinned)" if pinned else size


def _why_skipped(tally: _Tally, verb: str) -> list[str]:
    reasons = {True: "", False: " of which only a child run matches"}
    return [
        f"{verb} {_size(trees)}{reason}; that needs --tree."
        for pinned, reason in reasons.items()
        if (trees := [tree for tree in tally.skipped.values() if tree["pinned"] == pinned])
    ]


def _print_caused(trees: list[Erasure]) -> None:
    gone = {tree[name] for tree in trees for name in ("id", "rootId")}
    caused = sorted({run_id for tree in trees for run_id in tree["caused"]} - gone)
    unlisted = sum(tree["causedRuns"] - len(tree["caused"]) for tree in trees)
    if caused or unlisted:
        line("These runs were caused by it and stay. Their params may hold the same text:")
        for run_id in caused:
            line("  ", run_id)
    if unlisted:
        line(f"  and up to {unlisted:,} more")
