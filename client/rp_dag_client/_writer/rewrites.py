"""Renders entries, and renders again those that hold a secret which their run learns later."""

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from rp_dag_client._writer.entries import Logged, render
from rp_dag_client._writer.masking import Masker, SecondPass
from rp_dag_client._writer.redaction import Redactor
from rp_dag_client._writer.sent_entries import Sent, SentEntries

# How much is held of each tree, and of all trees.
MAX_ENTRIES = 5000
MAX_BYTES = 8 * 1024 * 1024
MAX_BYTES_IN_ALL = 32 * 1024 * 1024


class Rendered(NamedTuple):
    values: dict[str, bytes]
    earlier: dict[str, Logged]  # Entries of earlier batches that must be sent again.
    failures: dict[str, str]  # Why each of the batch's other entries has no value.


class _Tree(NamedTuple):
    second_pass: SecondPass
    sent: SentEntries


class Rewrites:
    """Holds a tree's entries for as long as it can learn more. A second commit is a rewrite."""

    def __init__(self, redact: Redactor | None) -> None:
        self._redact = redact
        self._trees: WeakKeyDictionary[Masker, _Tree] = WeakKeyDictionary()
        self._no_secrets = SecondPass()  # For entries that are logged with masking off.
        self._bytes_since_trim = 0

    def render(self, batch: Mapping[str, Logged]) -> Rendered:
        result = Rendered({}, {}, {})
        trees = {masker: self._tree(masker) for masker in {m for _, m in batch.values()} if masker}
        for key, logged in batch.items():
            entry, masker = logged
            second_pass = trees[masker].second_pass if masker else self._no_secrets
            try:
                result.values[key] = value = render(logged, second_pass, self._redact)
            except Exception as error:
                result.failures[key] = f"writing it raised {type(error).__name__}"
                continue
            if masker:
                trees[masker].sent.add(key, Sent(entry, value))
        # Only now, since rendering learns secrets too: from `hide`, and from a stack's source.
        for masker, tree in trees.items():
            self._render_again(masker, tree, batch, result)
            tree.sent.trim(MAX_ENTRIES, MAX_BYTES)
        self._bytes_since_trim += sum(map(len, result.values.values()))
        if self._bytes_since_trim > MAX_BYTES_IN_ALL // 8:  # Seldom, as it visits every tree.
            self._trim_all()
        return result

    def _tree(self, masker: Masker) -> _Tree:
        if (tree := self._trees.get(masker)) is None:
            tree = self._trees[masker] = _Tree(SecondPass(), SentEntries())
            tree.second_pass.learn_from(masker)
            tree.second_pass.take_news()  # Nothing was sent before these were known.
        return tree

    def _render_again(
        self, masker: Masker, tree: _Tree, batch: Mapping[str, Logged], result: Rendered
    ) -> None:
        news = tree.second_pass.take_news()
        for key, (entry, before) in tree.sent.holding(news) if news else ():
            try:
                value = render((entry, masker), tree.second_pass, self._redact)
            except Exception:  # It fails again in its own turn, and is then sent without payloads.
                result.earlier[key] = entry, masker
                continue
            if value == before:
                continue
            tree.sent.add(key, Sent(entry, value))
            if key in result.values and batch[key] == (entry, masker):
                result.values[key] = value
            else:
                result.earlier[key] = entry, masker

    def _trim_all(self) -> None:
        # `keyrefs` copies in one step, while other threads let go of maskers.
        maskers = [masker for reference in self._trees.keyrefs() if (masker := reference())]
        held = [self._trees[masker].sent for masker in maskers]
        share, self._bytes_since_trim = MAX_BYTES, 0
        while sum(sent.size for sent in held) > MAX_BYTES_IN_ALL:
            share //= 2  # So that the largest give way first.
            for sent in held:
                sent.trim(MAX_ENTRIES, share)
