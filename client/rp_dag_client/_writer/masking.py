"""The default masking, in two passes.

The first runs as a value is logged: it masks by name and shape, and remembers what it masked.
The second runs on the writer's thread, as late as it can: it masks the remembered values.
"""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from rp_dag_client._shared.secrets import MASK, NameRule, SecretFinder, may_hold_secret
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets

# Each remembered value is looked for in every entry, so a run keeps its first and its latest.
MAX_REMEMBERED = 512
_LONGEST_REMEMBERED = 16_384
_SMALLEST_MASKED_NUMBER = 100_000  # A smaller one may equal a secret by chance.
# As a value, one of these hides nothing, and masking it would hide every field of that name.
_PLACEHOLDERS = {"password", "secret", "token", "bearer", "redacted"}
# What follows "Bearer", each cookie's value, and each line of a key.
_PARTS = re.compile(r"(?:^[A-Za-z]+ (?=\S+$)|(?:^|; ?)[\w.-]+=|\n)([\w+/.%~-]{12,}+=*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-f]{2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Masker:
    """Masks for one run and its children. It takes no lock, since signal handlers log too."""

    def __init__(self, is_secret: NameRule) -> None:
        self.is_secret = is_secret
        self._known: dict[str, KnownSecret] = {}
        self._news: list[KnownSecret] = []
        self._learned = 0
        self._searcher: tuple[int, KnownSecrets] | None = None  # And `_learned` when it was made.

    def data(self, value: Any) -> Any:
        """The first pass, over plain data."""
        return SecretFinder(self.remember, self.is_secret).data(value)

    def text(self, text: str) -> str:
        """The first pass, over text."""
        return SecretFinder(self.remember, self.is_secret).text(text)

    def result_of(self, step: str, result: str | bytes) -> Any:
        """The first pass, over the result of a step that may be named for the secret it gives."""
        if len(result) > _LONGEST_REMEMBERED or not self.is_secret(step):
            return result
        return SecretFinder(self.remember, self.is_secret).data(result, is_secret=True)

    def remember(self, secret: str, _where: object = None) -> None:
        if secret in self._known or len(secret) > _LONGEST_REMEMBERED:
            return
        for value in {secret.strip(), *_decodings(secret), *_PARTS.findall(secret)}:
            if value and value not in self._known and value.lower() not in _PLACEHOLDERS:
                self._add(KnownSecret(value))

    def take_news(self) -> list[KnownSecret]:
        """The secrets that it has learned since it was last asked."""
        news, self._news = self._news, []
        return news

    def has_secrets(self) -> bool:
        return bool(self._known)

    def second_pass(self, payload: Raw) -> Raw:
        text = bytes(payload).decode()
        if not (secrets := self._secrets()).may_be_in(text):
            return payload
        value = json.loads(text)
        if (changed := _without(value, secrets)) == value:
            return payload
        return Raw(
            json.dumps(changed, ensure_ascii=False, separators=(",", ":")).encode(
                errors="backslashreplace"
            )
        )

    def label(self, text: str) -> str:
        """The second pass, over text."""
        return self._secrets().mask(text)

    def name(self, name: str) -> str:
        """Both passes. Things are grouped by their names, so a short secret changes none."""
        if may_hold_secret(name.encode()):
            name = self.text(name)
        return self._secrets().distinct.mask(name) if self._known else name

    def _add(self, secret: KnownSecret) -> None:
        self._known[secret.value] = secret
        self._learned += 1
        if len(self._news) < MAX_REMEMBERED:
            self._news.append(secret)
        if len(self._known) >= MAX_REMEMBERED * 5 // 4:
            known, half = list(self._known.values()), MAX_REMEMBERED // 2
            self._known = {each.value: each for each in known[:half] + known[-half:]}

    def _secrets(self) -> KnownSecrets:
        learned = self._learned  # Read first: a workflow's thread may learn more meanwhile.
        if self._searcher is None or self._searcher[0] != learned:
            self._searcher = learned, KnownSecrets(list(self._known.values()))
        return self._searcher[1]


def _decodings(secret: str) -> Iterable[str]:
    """What it may stand for, if it was found in a URL, in JSON or in a repr."""
    if "%" in secret:
        yield unquote(secret)
    if "+" in secret:
        yield unquote(secret.replace("+", " "))
    for _ in range(2):
        if "\\" not in secret:
            return
        halves = _ESCAPE.sub(_unescaped, secret).encode("utf-16", "surrogatepass")
        yield (secret := halves.decode("utf-16", "surrogatepass"))


def _unescaped(found: re.Match[str]) -> str:
    """JSON's escapes and repr's, which no one decoder takes."""
    code = found[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _without(value: Any, secrets: KnownSecrets) -> Any:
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
    new_texts, new_keys = secrets.mask_all(texts), secrets.distinct.mask_all(keys)

    def replaced(item: Any) -> Any:
        if type(item) is dict:
            result: dict[str, Any] = {}
            for key, member in item.items():
                name = new_keys.get(key) or key
                result[f"{name} #{len(result) + 1}" if name in result else name] = replaced(member)
            return result
        if type(item) is list:
            return [replaced(member) for member in item]
        if type(item) is int and item >= _SMALLEST_MASKED_NUMBER and str(item) in secrets.values:
            return MASK
        return new_texts.get(item, item) if type(item) is str else item

    return replaced(value)
