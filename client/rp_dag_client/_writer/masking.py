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
from rp_dag_client._writer.known_secrets import (
    BETWEEN,
    KnownSecret,
    KnownSecrets,
    decoded,
    is_elided,
)

# To bound its memory, a run keeps its first secrets and its latest.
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
    """The first pass, for a run and its children. It takes no lock, as signal handlers log too."""

    def __init__(self, is_secret: NameRule) -> None:
        self.is_secret = is_secret
        self._known: dict[str, KnownSecret] = {}
        self.version: object = None  # Replaced whenever it has learned a secret.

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

    def known(self) -> dict[str, KnownSecret]:
        """A copy, made in one step, since other threads may be learning more."""
        return self._known.copy()

    def name(self, name: str) -> str:
        """The first pass, over a name."""
        return self.text(name) if may_hold_secret(name.encode()) else name

    def name_to_hand_on(self, name: str) -> str:
        """Both passes, for a name that leaves the process without the writer's thread."""
        name = self.name(name)
        if not (known := self.known().values()):
            return name
        texts = BETWEEN.join([name, *decoded([name])])
        secrets = known if is_elided(texts) else (each for each in known if each.may_be_in(texts))
        return KnownSecrets(secrets).mask(name, only_distinct=True)

    def _add(self, secret: KnownSecret) -> None:
        self._known[secret.value] = secret
        if len(self._known) >= MAX_REMEMBERED * 5 // 4:
            # In place, or a secret that another thread adds meanwhile would be lost.
            for value in list(self.known())[MAX_REMEMBERED // 2 : -MAX_REMEMBERED // 2]:
                self._known.pop(value, None)
        self.version = object()


class SecondPass:
    """Masks what a masker has remembered. It belongs to the one thread that renders entries."""

    def __init__(self) -> None:
        self._secrets: KnownSecrets | None = None
        self._version: object = None
        self._news: list[KnownSecret] = []

    def learn_from(self, masker: Masker) -> None:
        if masker.version is self._version:
            return
        version, known = masker.version, masker.known()  # In this order, so that none is missed.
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

    def has_secrets(self) -> bool:
        return self._secrets is not None

    def payload(self, payload: Raw) -> Raw:
        text = bytes(payload).decode()
        if not (self._secrets and self._secrets.may_be_in_json(text)):
            return payload
        value = json.loads(text)
        if (changed := _without(value, self._secrets)) == value:
            return payload
        return Raw(
            json.dumps(changed, ensure_ascii=False, separators=(",", ":")).encode(
                errors="backslashreplace"
            )
        )

    def label(self, text: str) -> str:
        return self._secrets.mask(text) if self._secrets else text

    def name(self, name: str) -> str:
        """Things are grouped by their names, so a short secret changes none."""
        return self._secrets.mask(name, only_distinct=True) if self._secrets else name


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


def _without(value: Any, secrets: KnownSecrets) -> Any:
    texts, keys = texts_in(value)
    new_texts, new_keys = secrets.mask_all(texts), secrets.mask_all(keys, only_distinct=True)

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
