"""Masking as a value is logged, and `hide`, a ready-made `redact` for what the default misses.

This is the first pass: it masks by name and shape, and remembers what it masked.
`second_pass.py` masks the remembered values, on the writer's thread and as late as it can.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from rp_dag_client._shared.secrets import MASK, NameRule, SecretFinder, is_literal, may_hold_secret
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
_LONGEST_CACHED_NAME = 200
# As a value, one of these hides nothing, and masking it would hide every field of that name.
_PLACEHOLDERS = {"password", "secret", "token", "bearer", "redacted"}
# What follows "Bearer", each cookie's value, and each line of a key.
_PARTS = re.compile(r"(?:^[A-Za-z]+ (?=\S+$)|(?:^|; ?)[\w.-]+=|\n)([\w+/.%~-]{12,}+=*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-f]{2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}

Redactor = Callable[[Any], Any]


class Masker:
    """The first pass, for a run and its children. It takes no lock, as signal handlers log too."""

    def __init__(self, is_secret: NameRule) -> None:
        self.is_secret = is_secret
        self._known: dict[str, KnownSecret] = {}
        self.version: object = None  # The version is replaced whenever the masker learns a secret.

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
        return name if is_ordinary_name(name) else self.text(name)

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
            # The dict changes in place, or a secret that another thread adds would be lost.
            for value in list(self.known())[MAX_REMEMBERED // 2 : -MAX_REMEMBERED // 2]:
                self._known.pop(value, None)
        self.version = object()


def is_ordinary_name(name: str) -> bool:
    """True if the name surely holds no secret. Names repeat, so the answers are cached."""
    return len(name) <= _LONGEST_CACHED_NAME and _is_ordinary(name)


@lru_cache(maxsize=1024)
def _is_ordinary(name: str) -> bool:
    return not may_hold_secret(name.encode())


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


def hide(*fields: str, secrets: Iterable[str | bytes] = ()) -> Redactor:
    """Mask the fields with these names, in any case and at any depth, and `secrets` in any text.

    In a name, `*` stands for any characters.

    >>> hide("*iban", secrets=["s3"])({"Payee_IBAN": "x", "url": "db?key=s3"})
    {'Payee_IBAN': '<redacted>', 'url': 'db?key=<redacted>'}
    """
    return Hider(fields, [secrets] if isinstance(secrets, str | bytes) else secrets)


class Hider:
    def __init__(self, fields: Iterable[str], secrets: Iterable[str | bytes]) -> None:
        names = (".*".join(map(re.escape, field.casefold().split("*"))) for field in fields)
        self._field = re.compile("|".join(names) or "(?!)", re.DOTALL)
        texts = (s.decode(errors="surrogateescape") if isinstance(s, bytes) else s for s in secrets)
        self._secrets = KnownSecrets(KnownSecret(text, anywhere=True) for text in texts if text)

    def __call__(self, value: Any, found: Callable[[str], None] | None = None) -> Any:
        """`found` is told the text of each field that is masked."""
        if isinstance(value, dict):
            return {self.text(key): self._member(key, item, found) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item, found) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _member(self, key: str, item: Any, found: Callable[[str], None] | None) -> Any:
        if not self._field.fullmatch(key.casefold()):
            return self(item, found)
        if found and isinstance(item, str) and is_literal(item):
            found(item)
        return MASK

    def text(self, text: str) -> str:
        """Without the secrets. Unlike a user's own function, this is safe to apply to names."""
        return self._secrets.mask(text)
