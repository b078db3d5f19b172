"""The second pass of masking, which finds remembered secrets wherever they are quoted."""

import json
from collections.abc import Collection
from typing import Any

from msgspec import Raw

from rp_dag_client._shared.secrets import MASK, masked
from rp_dag_client._shared.secrets.quoting import Span
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets
from rp_dag_client._writer.secret_memory import SecretMemory

_SMALLEST_MASKED_NUMBER = 100_000  # A smaller one may equal a secret by chance.
# A full queue cuts an open entry's payloads and lines, and its next version may have them again.
_MAX_ABSENT_TEXTS = 256

MaskedSpans = dict[str, set[Span]]  # Where each text of an entry has secrets.


class MemoryIndex:
    """Keeps up with a memory. It belongs to the one thread that renders entries."""

    def __init__(self, *, spare_words: bool = False) -> None:
        self._spare_words = spare_words
        self.secrets: KnownSecrets | None = None
        self._version: object = None
        self._values: set[str] = set()

    def learn_from(self, memory: SecretMemory) -> list[KnownSecret]:
        """Returns the secrets that are new to it."""
        if memory.version is self._version:
            return []
        # The version is read first, so that no secret is missed.
        self._version, known = memory.version, memory.known()
        news = [each for value in known.keys() - self._values for each in known[value].readings]
        if self.secrets and self._values <= known.keys():
            for secret in news:
                self.secrets.add(secret)
        else:  # The memory has forgotten some.
            secrets = (secret for each in known.values() for secret in each.readings)
            self.secrets = KnownSecrets(secrets, spare_words=self._spare_words)
        self._values = set(known)
        return news


class SecondPass:
    """Masks a tree's entries with what it remembers, and with the index of its writer's memory."""

    def __init__(self, shared: MemoryIndex) -> None:
        self._own, self._shared = MemoryIndex(), shared
        self._news: list[KnownSecret] = []
        # What it has masked in each entry, by key. A memory forgets secrets, and an entry that is
        # rendered again after that must not show them.
        self.masked: dict[str, MaskedSpans] = {}

    def learn_from(self, memory: SecretMemory) -> None:
        self._news += self._own.learn_from(memory)
        if memory.shared:
            self._shared.learn_from(memory.shared)

    def take_news(self) -> list[KnownSecret]:
        """The tree's own secrets that it has learned since it was last asked."""
        news, self._news = self._news, []
        return news

    def over(self, key: str) -> "EntryPass | None":
        """None if there are no secrets to look for."""
        indexes = [each.secrets for each in (self._own, self._shared) if each.secrets]
        return EntryPass(indexes, self.masked.get(key, {})) if indexes else None

    def keep(self, key: str, done: "EntryPass") -> None:
        if done.found:
            absent = [each for each in done.earlier.items() if each[0] not in done.found]
            self.masked[key] = dict(absent[-_MAX_ABSENT_TEXTS:]) | done.found


class EntryPass:
    """Masks one entry: the secrets that are known now, and all that was masked in it earlier."""

    def __init__(self, indexes: list[KnownSecrets], earlier: MaskedSpans) -> None:
        self._indexes = indexes
        self.earlier = earlier
        self.found: MaskedSpans = {}

    def payload(self, payload: Raw) -> Raw:
        text = bytes(payload).decode()
        if not (self.earlier or any(each.may_be_in_json(text) for each in self._indexes)):
            return payload
        value = json.loads(text)
        changed = _replaced(value, self._mask(texts_in(value)))
        if changed == value:
            return payload
        text = json.dumps(changed, ensure_ascii=False, separators=(",", ":"))
        return Raw(text.encode(errors="backslashreplace"))

    def text(self, text: str) -> str:
        if self.earlier or any(each.may_be_in(text) for each in self._indexes):
            return self._mask([text]).get(text, text)
        return text

    def _mask(self, texts: Collection[str]) -> dict[str, str]:
        """Each text that holds a secret, and its masked form."""
        found = {text: set(self.earlier[text]) for text in self.earlier.keys() & texts}
        for index in self._indexes:
            for text, spans in index.spans_in(texts).items():
                found.setdefault(text, set()).update(spans)
        self.found |= found
        return {text: masked(text, spans) for text, spans in found.items()}


def texts_in(value: Any) -> set[str]:
    """The texts and keys of plain data, with the numbers that could be secrets."""
    texts: set[str] = set()
    pending = [value]
    while pending:
        if type(item := pending.pop()) is str:
            texts.add(item)
        elif type(item) is list:
            pending += item
        elif type(item) is dict:
            texts.update(item)
            pending += item.values()
        elif type(item) is int and item >= _SMALLEST_MASKED_NUMBER:
            texts.add(str(item))
    return texts


def _replaced(item: Any, texts: dict[str, str]) -> Any:
    if type(item) is dict:
        result: dict[str, Any] = {}
        for key, member in item.items():
            name = texts.get(key) or key
            name = f"{name} #{len(result) + 1}" if name in result else name
            result[name] = _replaced(member, texts)
        return result
    if type(item) is list:
        return [_replaced(member, texts) for member in item]
    if type(item) is int and item >= _SMALLEST_MASKED_NUMBER and texts.get(str(item)) == MASK:
        return MASK
    return texts.get(item, item) if type(item) is str else item
