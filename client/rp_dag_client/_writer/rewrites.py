"""Entries that were rendered before their run learned a secret that they hold."""

from collections import OrderedDict
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from rp_dag_client._writer.entries import Entry, Logged, render
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.redaction import Redactor

# For each tree, since every secret that it learns is looked for in all that is held.
MAX_ENTRIES = 5000
MAX_BYTES = 8 * 1024 * 1024
MAX_BYTES_IN_ALL = 32 * 1024 * 1024


class _Tree:
    """Its latest entries, each with what was made of it."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, tuple[Entry, bytes]] = OrderedDict()
        self.size = 0

    def add(self, key: str, entry: Entry, rendered: bytes) -> None:
        if earlier := self.entries.pop(key, None):
            self.size -= len(earlier[1])
        self.entries[key] = entry, rendered
        self.size += len(rendered)

    def suspects(self, secrets: list[KnownSecret]) -> list[tuple[str, Entry, bytes]]:
        if not secrets:
            return []
        texts = {key: rendered.decode() for key, (_, rendered) in self.entries.items()}
        found = KnownSecrets(secrets).suspects(list(texts.values()))
        return [(key, *self.entries[key]) for key, text in texts.items() if text in found]

    def trim(self, max_bytes: int) -> None:
        while len(self.entries) > MAX_ENTRIES or self.size > max_bytes:
            self.size -= len(self.entries.popitem(last=False)[1][1])


class Rewrites:
    """Holds a tree's entries for as long as it can learn more. A second commit is a rewrite."""

    def __init__(self, redact: Redactor | None) -> None:
        self._redact = redact
        self._trees: WeakKeyDictionary[Masker, _Tree] = WeakKeyDictionary()

    def render(self, batch: Mapping[str, Logged]) -> tuple[dict[str, bytes], dict[str, Logged]]:
        """The batch's bytes, and the earlier entries that must be sent again."""
        values: dict[str, bytes] = {}
        earlier: dict[str, Logged] = {}
        maskers = {masker for _, masker in batch.values() if masker}
        trees = {masker: self._trees.setdefault(masker, _Tree()) for masker in maskers}
        for key, (entry, masker) in batch.items():
            values[key] = render((entry, masker), self._redact)
            if masker:
                trees[masker].add(key, entry, values[key])
        # Only now, since rendering learns secrets too: from `hide`, and from a stack's source.
        for masker, tree in trees.items():
            for key, entry, before in tree.suspects(masker.take_news()):
                if (rendered := render((entry, masker), self._redact)) == before:
                    continue
                tree.add(key, entry, rendered)
                if batch.get(key) == (entry, masker):
                    values[key] = rendered
                else:
                    earlier[key] = entry, masker
            tree.trim(MAX_BYTES)
        share = MAX_BYTES
        while sum(tree.size for tree in self._trees.values()) > MAX_BYTES_IN_ALL:
            share //= 2  # So that the largest give way first.
            for tree in self._trees.values():
                tree.trim(share)
        return values, earlier
