"""`hide`: a ready-made `redact` option, for what the default masking does not know."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from rp_dag_client._shared.secrets import MASK, is_literal
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets

Redactor = Callable[[Any], Any]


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
