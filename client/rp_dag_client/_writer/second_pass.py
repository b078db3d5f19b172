"""The second pass of masking, which finds a run's remembered secrets wherever they are quoted."""

import json
from collections.abc import Collection
from typing import Any

from msgspec import Raw

from rp_dag_client._shared.secrets import MASK, masked
from rp_dag_client._shared.secrets.quoting import Span
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets
from rp_dag_client._writer.masking import Masker

_SMALLEST_MASKED_NUMBER = 100_000  # A smaller one may equal a secret by chance.
# A full queue cuts an open entry's payloads and lines, and its next version may have them again.
_MAX_ABSENT_TEXTS = 256

# Where each text of an entry has secrets. The flag says that the text is a name.
MaskedSpans = dict[tuple[str, bool], set[Span]]


class SecondPass:
    """Masks what a masker has remembered. It belongs to the one thread that renders entries."""

    def __init__(self) -> None:
        self._secrets: KnownSecrets | None = None
        self._version: object = None
        self._news: list[KnownSecret] = []
        # What it has masked in each entry, by key. A masker forgets secrets, and an entry that is
        # rendered again after that must not show them.
        self.masked: dict[str, MaskedSpans] = {}

    def learn_from(self, masker: Masker) -> None:
        if masker.version is self._version:
            return
        # The version is read first, so that no secret is missed.
        version, known = masker.version, masker.known()
        secrets = self._secrets or KnownSecrets()
        news = [known[value] for value in known.keys() - secrets.values]
        if len(secrets.values) + len(news) > len(known):  # The masker has forgotten some.
            secrets = KnownSecrets(known.values())
        else:
            for secret in news:
                secrets.add(secret)
        self._news += news
        self._secrets, self._version = secrets, version

    def take_news(self) -> list[KnownSecret]:
        """The secrets that it has learned since it was last asked."""
        news, self._news = self._news, []
        return news

    def over(self, key: str) -> "EntryPass | None":
        """None if the run has no secrets."""
        return EntryPass(self._secrets, self.masked.get(key, {})) if self._secrets else None

    def keep(self, key: str, done: "EntryPass") -> None:
        if done.found:
            absent = [each for each in done.earlier.items() if each[0] not in done.found]
            self.masked[key] = dict(absent[-_MAX_ABSENT_TEXTS:]) | done.found


class EntryPass:
    """Masks one entry: the secrets that are known now, and all that was masked in it earlier."""

    def __init__(self, secrets: KnownSecrets, earlier: MaskedSpans) -> None:
        self._secrets = secrets
        self.earlier = earlier
        self.found: MaskedSpans = {}

    def payload(self, payload: Raw) -> Raw:
        text = bytes(payload).decode()
        if not (self.earlier or self._secrets.may_be_in_json(text)):
            return payload
        value = json.loads(text)
        texts, keys = texts_in(value)
        changed = _replaced(value, self._mask(texts, False), self._mask(keys, True))
        if changed == value:
            return payload
        text = json.dumps(changed, ensure_ascii=False, separators=(",", ":"))
        return Raw(text.encode(errors="backslashreplace"))

    def label(self, text: str) -> str:
        return self._mask_one(text, False)

    def name(self, name: str) -> str:
        return self._mask_one(name, True)

    def _mask_one(self, text: str, is_name: bool) -> str:
        if self.earlier or self._secrets.may_be_in(text):
            return self._mask([text], is_name).get(text, text)
        return text

    def _mask(self, texts: Collection[str], are_names: bool) -> dict[str, str]:
        """Each text that holds a secret, and its masked form."""
        # Things are grouped by their names, so a short secret changes none.
        found = self._secrets.spans_in(texts, only_distinct=are_names)
        changed = {}
        for text in texts if self.earlier else found:
            if spans := {*found.get(text, ()), *self.earlier.get((text, are_names), ())}:
                self.found[text, are_names] = spans
                changed[text] = masked(text, list(spans))
        return changed


def texts_in(value: Any) -> tuple[set[str], set[str]]:
    """The texts of plain data, with the numbers that could be secrets; and its keys."""
    texts: set[str] = set()
    keys: set[str] = set()
    pending = [value]
    while pending:
        if type(item := pending.pop()) is str:
            texts.add(item)
        elif type(item) is list:
            pending += item
        elif type(item) is dict:
            keys.update(item)
            pending += item.values()
        elif type(item) is int and item >= _SMALLEST_MASKED_NUMBER:
            texts.add(str(item))
    return texts, keys


def _replaced(item: Any, texts: dict[str, str], keys: dict[str, str]) -> Any:
    if type(item) is dict:
        result: dict[str, Any] = {}
        for key, member in item.items():
            name = keys.get(key) or key
            name = f"{name} #{len(result) + 1}" if name in result else name
            result[name] = _replaced(member, texts, keys)
        return result
    if type(item) is list:
        return [_replaced(member, texts, keys) for member in item]
    if type(item) is int and item >= _SMALLEST_MASKED_NUMBER and texts.get(str(item)) == MASK:
        return MASK
    return texts.get(item, item) if type(item) is str else item
