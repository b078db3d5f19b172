"""Turns entries into bytes, on the writer's thread.

An entry that holds a secret which its run learns later is rendered and sent again.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Raw, Struct
from msgspec.structs import replace

from rp_dag_client._writer import labels
from rp_dag_client._writer.entries import Entry, Logged, NodeEntry, RunEntry, with_payloads
from rp_dag_client._writer.masking import Hider, Masker, Redactor, is_ordinary_name
from rp_dag_client._writer.second_pass import EntryPass, MemoryIndex, SecondPass
from rp_dag_client._writer.secret_memory import SecretMemory
from rp_dag_client._writer.sent_entries import SentEntries
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.values import encode, freeze, left_out

# How much is held of each tree, and of all trees.
MAX_ENTRIES = 5000
MAX_BYTES = 8 * 1024 * 1024
MAX_BYTES_IN_ALL = 32 * 1024 * 1024


class Rendered(NamedTuple):
    values: dict[str, bytes]
    earlier: dict[str, Logged]  # Entries of earlier batches that must be sent again.
    failures: dict[str, str]  # Why each of the batch's other entries has no value.


class _Tree(Struct):
    second_pass: SecondPass
    sent: SentEntries


class Renderer:
    """Holds a tree's entries for as long as it can learn more. A second commit is a rewrite."""

    def __init__(self, redact: Redactor | None) -> None:
        self._redact = redact
        self._trees: WeakKeyDictionary[Masker, _Tree] = WeakKeyDictionary()
        # A child run brings its parent's masker, which may be another writer's.
        self._shared: WeakKeyDictionary[SecretMemory, MemoryIndex] = WeakKeyDictionary()
        self._no_secrets = SecondPass(MemoryIndex())  # For entries logged with masking off.
        self._bytes_since_trim = 0
        self._trimmed: list[tuple[_Tree, str]] = []  # Ended entries that quote a secret.

    def render(self, batch: Mapping[str, Logged]) -> Rendered:
        result = Rendered({}, {}, {})
        trees = {masker: self._tree(masker) for masker in {m for _, m in batch.values()} if masker}
        for key, logged in batch.items():
            entry, masker = logged
            tree = trees[masker] if masker else None
            second_pass = tree.second_pass if tree else self._no_secrets
            try:
                result.values[key] = value = render(logged, key, second_pass, self._redact)
            except Exception as error:
                result.failures[key] = f"writing it raised {type(error).__name__}"
                continue
            if tree:
                tree.sent.add(key, entry, value)
        # This comes last, since `hide` and the source lines of a stack reveal secrets too.
        for masker, tree in trees.items():
            self._render_again(masker, tree, batch, result)
            self._trim(tree, MAX_BYTES)
        self._bytes_since_trim += sum(map(len, result.values.values()))
        if self._bytes_since_trim > MAX_BYTES_IN_ALL // 8:  # It visits every tree.
            self._trim_all()
        return result

    def note_all_committed(self) -> None:
        """No entry can come back for another try now, so the trimmed ones are forgotten."""
        for tree, key in self._trimmed:
            if key not in tree.sent:
                tree.second_pass.masked.pop(key, None)
        self._trimmed.clear()

    def _trim(self, tree: _Tree, max_bytes: int) -> None:
        for key, entry in tree.sent.trim(MAX_ENTRIES, max_bytes):
            if entry.ended_at is not None and key in tree.second_pass.masked:
                self._trimmed.append((tree, key))

    def _tree(self, masker: Masker) -> _Tree:
        if (tree := self._trees.get(masker)) is None:
            index = MemoryIndex(spare_words=True)
            if shared := masker.memory.shared:
                index = self._shared.setdefault(shared, index)
            tree = self._trees[masker] = _Tree(SecondPass(index), SentEntries())
            tree.second_pass.learn_from(masker.memory)
            tree.second_pass.take_news()  # Nothing was sent before these were known.
        return tree

    def _render_again(
        self, masker: Masker, tree: _Tree, batch: Mapping[str, Logged], result: Rendered
    ) -> None:
        news = tree.second_pass.take_news()
        for key, sent in tree.sent.holding(news) if news else ():
            entry = sent.entry
            try:
                value = render((entry, masker), key, tree.second_pass, self._redact)
            except Exception:  # It fails again in its own turn, and is then sent without payloads.
                result.earlier[key] = entry, masker
                continue
            if value == sent.rendered:
                continue
            tree.sent.add(key, entry, value)
            if key in result.values and batch[key] == (entry, masker):
                result.values[key] = value
            else:
                result.earlier[key] = entry, masker

    def _trim_all(self) -> None:
        # `keyrefs` copies in one step, while other threads let go of maskers.
        maskers = [masker for reference in self._trees.keyrefs() if (masker := reference())]
        held = [self._trees[masker] for masker in maskers]
        share, self._bytes_since_trim = MAX_BYTES, 0
        while sum(tree.sent.size for tree in held) > MAX_BYTES_IN_ALL:
            share //= 2  # The largest trees give way first.
            for tree in held:
                self._trim(tree, share)


def render(logged: Logged, key: str, second_pass: SecondPass, redact: Redactor | None) -> bytes:
    entry, masker = logged
    if (
        type(entry) is NodeEntry
        and not (redact or entry.stack or entry.logs)
        and (masker is None or (not masker.knows_secrets() and is_ordinary_name(entry.node)))
    ):
        return encode(entry)  # This is the usual case: there is nothing to format or to mask.
    if isinstance(entry.stack, Stack):
        entry = replace(entry, stack=_formatted(entry.stack, masker))
    if isinstance(redact, Hider):  # It goes first, so that what it masks is masked elsewhere too.
        hide = partial(redact, found=masker.memory.remember_even_words if masker else None)
        entry, redact = _with_names(_redacted_entry(entry, hide), redact.text), None
    if masker:
        entry = _masked_entry(entry, key, masker, second_pass)
    return encode(_redacted_entry(entry, redact) if redact else entry)


def _formatted(stack: Stack, masker: Masker | None) -> Raw:
    try:
        return freeze(stack.format(), masker)
    except Exception as error:  # It reads source files, and must not stall the writer.
        return left_out(f"formatting it raised {type(error).__name__}")


def _masked_entry(entry: Entry, key: str, masker: Masker, second_pass: SecondPass) -> Entry:
    entry = _with_names(entry, masker.name)
    if isinstance(entry, RunEntry) and entry.labels:
        named = {masker.name(name): text for name, text in entry.labels.items()}
        entry.labels = labels.merged(None, named)
    second_pass.learn_from(masker.memory)  # The names above may have held secrets too.
    if not (masking := second_pass.over(key)):
        return entry
    entry = with_payloads(_with_names(entry, masking.text), partial(_masked, masking))
    if isinstance(entry, RunEntry) and entry.labels:
        named = {masking.text(name): masking.text(text) for name, text in entry.labels.items()}
        entry.labels = labels.merged(None, named)
    second_pass.keep(key, masking)
    return entry


def _redacted_entry(entry: Entry, redact: Redactor) -> Entry:
    entry = with_payloads(entry, lambda payload: _redacted(payload, redact))
    if isinstance(entry, RunEntry) and entry.labels:
        entry.labels = _redacted_labels(entry.labels, redact)
    return entry


def _masked(masking: EntryPass, payload: Raw) -> Raw:
    try:
        return masking.payload(payload)
    except Exception as error:
        return left_out(f"masking it raised {type(error).__name__}")


def _redacted(payload: Raw, redact: Redactor) -> Raw:
    try:
        return freeze(redact(json.loads(bytes(payload))))
    except BaseException as error:  # It is the user's code, which may even call `sys.exit`.
        return left_out(f"redact raised {type(error).__name__}")


def _redacted_labels(given: dict[str, str], redact: Redactor) -> dict[str, str] | None:
    try:
        return labels.merged(None, redact(dict(given)))
    except BaseException:
        return None


def _with_names(entry: Entry, change: Callable[[str], str]) -> Entry:
    if entry.logs:
        names = {name: change(name) for name in {line.logger for line in entry.logs}}
        entry = replace(entry, logs=[replace(x, logger=names[x.logger]) for x in entry.logs])
    if isinstance(entry, NodeEntry):
        return entry if (name := change(entry.node)) is entry.node else replace(entry, node=name)
    if entry.cause and (topic := change(entry.cause["topic"])) != entry.cause["topic"]:
        event = entry.event and entry.event.inexact()
        entry = replace(entry, cause=entry.cause | {"topic": topic}, event=event)
    return replace(
        entry,
        workflow=change(entry.workflow),
        parent_node=entry.parent_node and change(entry.parent_node),
    )
