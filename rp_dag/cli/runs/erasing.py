"""`rp-dag runs erase`: removing one tree, or all that match the list's filters."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import click
import msgspec

from domain.batching import batches
from domain.errors import counted
from rp_dag.cli.options import Session, run_ids, with_session
from rp_dag.cli.output import line, note, note_caveats, when, write_json
from rp_dag.cli.runs.filters import filter_options, query_of

Erasure = dict[str, Any]
Name = dict[str, Any]
Say = Callable[[str], None]

_PAGE_SIZE = 100
_SAMPLE_SIZE = 5
_SHOWN = ("id", "runs", "pinned")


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
    names: list[Name] = field(default_factory=list)
    sample: list[dict[str, Any]] = field(default_factory=list)
    filter: dict[str, list[str]] = field(default_factory=dict)
    action_id: str | None = None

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
    what = _whole_tree(plan)
    if choices.dry_run:
        if not session.printed_json(plan):
            line(f"Would erase {what}.", " That needs --tree." if plan["needsWholeTree"] else "")
            _print_caused([plan], line)
        return
    note(f"This erases {what}.")
    if is_asked := sys.stdin.isatty() and not choices.yes:
        _confirm()
    elif plan["needsWholeTree"] and not choices.tree:
        raise click.ClickException("Nothing was erased; that needs --tree")
    choices = replace(choices, tree=choices.tree or plan["needsWholeTree"], yes=not is_asked)
    done = _carry_out(session, _Tally(taken={plan["rootId"]: plan}), choices)
    if not done.taken:
        raise click.ClickException("Nothing was erased; the tree has changed or gone meanwhile")
    [erased] = done.taken.values()
    if session.as_json:
        write_json(msgspec.json.encode(erased))
    else:
        line(f"Erased {_whole_tree(erased)}.")
        _print_caused([erased], line)


def _whole_tree(tree: Erasure) -> str:
    what = f"the {'pinned' if tree['pinned'] else 'whole'} tree of {tree['rootId']}"
    what += f" ({counted(tree['runs'], 'run')})"
    return what if tree["rootId"] == tree["id"] else f"{what}, which holds {tree['id']}"


def _erase_matching(session: Session, query: dict[str, Any], choices: _Choices) -> None:
    tally = _dry_run(session, query, choices)
    if (tally.taken or tally.names) and not choices.dry_run:
        if choices.yes:
            note(f"This erases {_size(tally.taken.values())}.")
        else:
            _print_plan(tally, "This erases", "It skips", note)
            if not sys.stdin.isatty():
                raise click.ClickException("Nothing was erased; with no terminal that needs --yes")
            _confirm()
        tally = _carry_out(session, tally, choices)
    if session.as_json:
        items = [*tally.taken.values(), *tally.skipped.values()]
        shown = {"filter": tally.filter, "sample": tally.sample, "names": tally.names}
        write_json(msgspec.json.encode({"items": items, **shown}))
    elif choices.dry_run:
        _print_plan(tally, "Would erase", "Would skip", line)
    else:
        _print_result(tally)


def _dry_run(session: Session, query: dict[str, Any], choices: _Choices) -> _Tally:
    tally, cursor = _Tally(), None
    while True:
        page = session.api.erase_runs(dry_run=True, cursor=cursor, limit=_PAGE_SIZE, **query)
        note_caveats(page)
        for erasure in page["items"]:
            tally.add(erasure, choices.tree or not erasure["needsWholeTree"])
        tally.filter, tally.names = page["filter"], page["names"]
        tally.sample = [*tally.sample, *page["sample"]][:_SAMPLE_SIZE]
        if not (cursor := page["nextCursor"]):
            return tally
        note(f"Found {_size(tally.taken.values())} so far...")


def _carry_out(session: Session, plan: _Tally, choices: _Choices) -> _Tally:
    """Erase what the dry run showed. The names go last, since their runs must have gone."""
    done = _Tally(skipped=dict(plan.skipped), sample=plan.sample, filter=plan.filter)

    def confirm(trees: list[Erasure], names: list[Name]) -> None:
        shown = {"items": trees, "names": names, "filter": plan.filter}
        answer = session.api.confirm_erasure(
            shown,
            tree=choices.tree,
            reason=choices.reason,
            continues=done.action_id,
            planned_runs=sum(tree["runs"] for tree in plan.taken.values()),
        )
        done.action_id = answer["actionId"]
        done.names += answer["names"]
        for erasure in answer["items"]:
            done.add(erasure, erasure["erased"])

    def erase_trees(trees: Collection[Erasure], at_any_size: bool) -> None:
        for number, part in enumerate(batches(trees, lambda _: 1, _PAGE_SIZE)):
            if number:
                note(f"Erased {_size(done.taken.values())} so far...")
            bound = {"runs": None} if at_any_size else {}
            confirm([{name: tree[name] for name in _SHOWN} | bound for tree in part], [])

    with _saying_how_far(done):
        erase_trees(plan.taken.values(), at_any_size=choices.yes)
        changed = [
            tree
            for tree in done.skipped.values()
            if tree["changed"] and (choices.tree or not tree["needsWholeTree"])
        ]
        if changed and not choices.yes and _confirms_changed(changed):
            erase_trees(changed, at_any_size=True)
        for names in batches(plan.names, lambda _: 1, _PAGE_SIZE):
            confirm([], names)
    return done


@contextmanager
def _saying_how_far(done: _Tally) -> Iterator[None]:
    try:
        yield
    except BaseException:  # Ctrl-C is one way to stop it.
        note(
            f"Stopped after erasing {_size(done.taken.values())}. A request that got no answer "
            "may have erased more. Run the command again to go on."
        )
        raise


def _confirms_changed(trees: list[Erasure]) -> bool:
    note(f"Some of it has grown or was pinned meanwhile, and is now {_size(trees)}.")
    return click.confirm("Erase that, with any runs that still join it?", err=True)


def _confirm() -> None:
    if not click.confirm("It cannot be undone. Erase?", err=True):
        raise click.ClickException("Nothing was erased")


def _size(trees: Collection[Erasure]) -> str:
    size = f"{counted(sum(tree['runs'] for tree in trees), 'run')} in {counted(len(trees), 'tree')}"
    pinned = sum(tree["pinned"] for tree in trees)
    return f"{size} ({pinned:,} pinned)" if pinned else size


def _print_plan(tally: _Tally, erases: str, skips: str, say: Say) -> None:
    given = (f"{name}={text}" for name, texts in tally.filter.items() for text in texts)
    say(f"{erases} {_size(tally.taken.values())}.")
    _print_skipped(tally, skips, say)
    say(f"The filter is: {', '.join(given)}")
    runs = (
        f"{r['id']}  {r['workflow']}  {r['status']}  {when(r['startedAt'])}" for r in tally.sample
    )
    _print_list("The latest runs that match:", runs, say)
    heading = "These names go from the counts, unless a run that stays has them:"
    _print_list(heading, map(_name_text, tally.names), say)
    _print_caused(tally.taken.values(), say)


def _print_result(tally: _Tally) -> None:
    line(f"Erased {_size(tally.taken.values())}.")
    _print_skipped(tally, "Skipped", line)
    headings = {
        True: "These names were erased from the counts:",
        False: "These names stay, since kept runs have them. --in-nodes finds runs by their steps:",
    }
    for erased, heading in headings.items():
        _print_list(heading, (_name_text(n) for n in tally.names if n["erased"] == erased), line)
    _print_caused(tally.taken.values(), line)


def _name_text(name: Name) -> str:
    text = f'the {name["kind"]} "{name["name"]}"'
    text += f" of {name['workflow']}" if name["workflow"] else ""
    return f"{text} (in {counted(name['keptRuns'], 'kept run')})" if name["keptRuns"] else text


def _print_skipped(tally: _Tally, verb: str, say: Say) -> None:
    by_reason = defaultdict(list)
    for tree in sorted(tally.skipped.values(), key=lambda tree: not tree["pinned"]):
        if tree["changed"]:
            reason = " that changed after the dry run"
        elif tree["pinned"]:
            reason = "; that needs --tree"
        else:
            reason = " of which only a child run matches; that needs --tree"
        by_reason[reason].append(tree)
    for reason, trees in by_reason.items():
        say(f"{verb} {_size(trees)}{reason}.")


def _print_caused(trees: Collection[Erasure], say: Say) -> None:
    gone = {tree[name] for tree in trees for name in ("id", "rootId")}
    caused = sorted({run_id for tree in trees for run_id in tree["caused"]} - gone)
    if unlisted := sum(tree["causedRuns"] - len(tree["caused"]) for tree in trees):
        caused.append(f"and up to {unlisted:,} more")
    heading = "These runs were caused by it and stay. Their params may hold the same text:"
    _print_list(heading, caused, say)


def _print_list(heading: str, texts: Iterable[str], say: Say) -> None:
    for number, text in enumerate(texts):
        if not number:
            say(heading)
        say(f"  {text}")
