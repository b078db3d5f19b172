"""The entries that a tree has sent, kept so that a secret learned later can be found in them.

They are kept in blocks. A block that is searched often gets a filter, which rules out nearly every
secret without reading the block. So each entry is read a fixed number of times, not once a secret.
"""

import json
from collections import OrderedDict
from functools import cached_property

from msgspec import Struct

from rp_dag_client._shared.text import CUT
from rp_dag_client._writer.entries import Entry
from rp_dag_client._writer.known_secrets import (
    BETWEEN,
    ELISION,
    NGRAM_LENGTH,
    SHORTEST_FRAGMENT,
    KnownSecret,
    KnownSecrets,
    decoded,
    ngrams_of,
    starts_a_word,
)
from rp_dag_client._writer.second_pass import texts_in

_BLOCK_BYTES = 32 * 1024
_SEARCHES_BEFORE_A_FILTER = 8  # Making one costs more than a search, and most trees need none.
_EDGE_LENGTH = 8  # How much of a fragment, next to its elision, a filter compares.


class Sent(Struct, gc=False):
    entry: Entry
    rendered: bytes


class _Query:
    """New secrets, in the forms that blocks and filters take."""

    def __init__(self, secrets: list[KnownSecret]) -> None:
        self.secrets = KnownSecrets(secrets)
        self._list = secrets

    @cached_property
    def hashes(self) -> list[list[int]]:
        return [[hash(n) for n in each.ngrams if len(n) == NGRAM_LENGTH] for each in self._list]

    @cached_property
    def edges(self) -> set[str]:
        """How each fragment of them would read next to an elision. An end is written backwards."""
        return {
            text[max(end - _EDGE_LENGTH, 0) : end]
            for secret in self._list
            for form in secret.forms
            for text in (form, form[::-1])
            for end in range(SHORTEST_FRAGMENT, len(form) + 1)
        }


class _Filter:
    """A Bloom filter of a text's n-grams, and what stands next to its elisions."""

    def __init__(self, text: str) -> None:
        self._table = table = bytearray(size := max(2 * len(text), _BLOCK_BYTES))
        for ngram in ngrams_of(text):
            table[hash(ngram) % size] = 1
        self._edges: set[str] = set()
        for found in ELISION.finditer(text):
            start, end = found.span()
            self._add_edges(text[max(start - _EDGE_LENGTH, 0) : start], found[0] == CUT)
            self._add_edges(text[end : end + _EDGE_LENGTH][::-1], False)

    def may_match(self, query: _Query) -> bool:
        table, size = self._table, len(self._table)
        if self._edges and not self._edges.isdisjoint(query.edges):
            return True
        return any(all(table[each % size] for each in hashes) for hashes in query.hashes)

    def _add_edges(self, text: str, is_cut: bool) -> None:
        for start in range(len(text) - SHORTEST_FRAGMENT + 1):
            if is_cut or starts_a_word(text, start, len(text)):
                self._edges.add(text[start:])


class _Block:
    def __init__(self) -> None:
        self.entries: dict[str, Sent] = {}
        self._bytes_added = 0
        self._unread: set[str] = set()
        self._keys_by_text: dict[str, list[str]] = {}
        self._searches = 0
        self._filter: _Filter | None = None

    def add(self, key: str, sent: Sent) -> None:
        self.entries[key] = sent
        self._bytes_added += len(sent.rendered)
        self._unread.add(key)

    def remove(self, key: str) -> Sent:
        if key in self._unread:
            self._unread.remove(key)
        else:  # Its texts must go too. A filter that still has them only lets more through.
            self._unread = self.entries.keys() - {key}
            self._keys_by_text = {}
        sent = self.entries.pop(key)
        if len(sent.rendered) > _BLOCK_BYTES:  # It made the filter large.
            self._filter, self._searches = None, 0
        return sent

    def is_full(self) -> bool:
        return self._bytes_added >= _BLOCK_BYTES

    def search(self, query: _Query) -> set[str]:
        if self._filter and not self._filter.may_match(query):
            return set()
        while self._unread:
            key = self._unread.pop()
            for text in _texts_of(self.entries[key].rendered):
                self._keys_by_text.setdefault(text, []).append(key)
        texts = list(self._keys_by_text)
        self._searches += self.is_full()
        if self._searches == _SEARCHES_BEFORE_A_FILTER:
            self._filter = _Filter(BETWEEN.join(texts))
        return {key for text in query.secrets.find(texts) for key in self._keys_by_text[text]}


class SentEntries:
    """Each key's latest entry, the oldest first."""

    def __init__(self) -> None:
        self.size = 0
        # Most trees are never searched or trimmed, so entries go into blocks only when they are.
        self._recent: dict[str, Sent] = {}
        self._block_of: OrderedDict[str, _Block] = OrderedDict()
        self._blocks: dict[_Block, None] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._recent or key in self._block_of

    def add(self, key: str, entry: Entry, rendered: bytes) -> None:
        if key in self._recent:
            self.size -= len(self._recent.pop(key).rendered)
        elif key in self._block_of:
            self._remove(key)
        self._recent[key] = Sent(entry, rendered)
        self.size += len(rendered)

    def holding(self, secrets: list[KnownSecret]) -> list[tuple[str, Sent]]:
        """The entries that may hold one of these secrets, whole or cut short."""
        self._fill_blocks()
        query = _Query(secrets)
        return [(key, block.entries[key]) for block in self._blocks for key in block.search(query)]

    def trim(self, max_entries: int, max_bytes: int) -> list[tuple[str, Entry]]:
        """Removes the oldest entries past these limits, and returns them."""
        removed = []
        while len(self._block_of) + len(self._recent) > max_entries or self.size > max_bytes:
            if not self._block_of:
                self._fill_blocks()
            key = next(iter(self._block_of))
            removed.append((key, self._remove(key).entry))
        return removed

    def _fill_blocks(self) -> None:
        block = next(reversed(self._blocks), None)
        for key, sent in self._recent.items():
            if block is None or block.is_full():
                block = _Block()
                self._blocks[block] = None
            block.add(key, sent)
            self._block_of[key] = block
        self._recent = {}

    def _remove(self, key: str) -> Sent:
        block = self._block_of.pop(key)
        sent = block.remove(key)
        self.size -= len(sent.rendered)
        if not block.entries:
            del self._blocks[block]
        return sent


def _texts_of(rendered: bytes) -> set[str]:
    """All that the second pass would search."""
    try:
        texts = texts_in(json.loads(rendered))
    except (ValueError, RecursionError):  # A number may be too long for Python to read.
        texts = {rendered.decode(errors="replace")}
    return {*texts, *decoded(texts)}
