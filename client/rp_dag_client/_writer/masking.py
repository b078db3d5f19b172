"""Masking as a value is logged, and `hide`, a ready-made `redact` for what the default misses.

This is the first pass: it masks by name and shape, and remembers what it masked.
`second_pass.py` masks the remembered values, on the writer's thread and as late as it can.
"""

import re
from collections.abc import Callable, Iterable
from copy import copy
from functools import lru_cache
from typing import Any

from rp_dag_client._shared.secrets import MASK, NameRule, SecretFinder, is_literal, may_hold_secret
from rp_dag_client._shared.secrets.names import ends_in_secret
from rp_dag_client._writer.known_secrets import (
    BETWEEN,
    KnownSecret,
    KnownSecrets,
    decoded,
    is_elided,
)
from rp_dag_client._writer.secret_memory import LONGEST_REMEMBERED, SecretMemory

_LONGEST_CACHED_NAME = 200

Redactor = Callable[[Any], Any]


class Masker:
    """The first pass, for a run and its children. `shared` is their writer's memory."""

    def __init__(self, is_secret: NameRule, shared: SecretMemory | None = None) -> None:
        self.is_secret = is_secret
        self.memory = SecretMemory(shared)
        finder = SecretFinder(self.memory.remember, is_secret)
        self.data, self.text = finder.data, finder.text

    def for_quoted_data(self) -> "Masker":
        """For data that an error quotes without its names, where plain words must be found too."""
        masker, remember = copy(self), self.memory.remember_even_words
        finder = SecretFinder(lambda secret, _: remember(secret, "quotes"), self.is_secret)
        masker.data, masker.text = finder.data, finder.text
        return masker

    def result_of(self, step: str, result: str | bytes) -> Any:
        """The first pass, over the result of a step that may be named for the secret it gives."""
        if len(result) <= LONGEST_REMEMBERED and ends_in_secret(step) and self.is_secret(step):
            return self.data(result, is_secret=True)
        return result

    def knows_secrets(self) -> bool:
        memory = self.memory
        return bool(memory.version or (memory.shared and memory.shared.version))

    def name(self, name: str) -> str:
        """The first pass, over a name."""
        return name if is_ordinary_name(name) else self.text(name)

    def name_to_hand_on(self, name: str) -> str:
        """Both passes, for a name that leaves the process without the writer's thread."""
        name = self.name(name)
        if not self.knows_secrets():
            return name
        shared = self.memory.shared
        known = self.memory.known() | (shared.known() if shared else {})
        texts = BETWEEN.join([name, *decoded([name])])
        secrets = (secret for each in known.values() for secret in each.readings)
        return KnownSecrets(s for s in secrets if is_elided(texts) or s.may_be_in(texts)).mask(name)


def is_ordinary_name(name: str) -> bool:
    """True if the name surely holds no secret. Names repeat, so the answers are cached."""
    return len(name) <= _LONGEST_CACHED_NAME and _is_ordinary(name)


@lru_cache(maxsize=1024)
def _is_ordinary(name: str) -> bool:
    return not may_hold_secret(name.encode())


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
        self._secrets = KnownSecrets(KnownSecret(text, "anywhere") for text in texts if text)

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
