"""A ready-made `redact` option for the log writer."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

from rp_dag_client._shared.text import CUT

MASK = "<redacted>"

Redactor = Callable[[Any], Any]

_SHORTEST_CUT_SECRET = 3


def hide(*fields: str, secrets: Iterable[str | bytes] = ()) -> Redactor:
    """Mask the fields with these names, in any case and at any depth, and `secrets` in any text.

    In a name, `*` stands for any characters.

    >>> hide("*password", secrets=["s3"])({"DB_Password": "x", "url": "db?key=s3"})
    {'DB_Password': '<redacted>', 'url': 'db?key=<redacted>'}
    """
    return Hider(fields, [secrets] if isinstance(secrets, str | bytes) else secrets)


class Hider:
    def __init__(self, fields: Iterable[str], secrets: Iterable[str | bytes]) -> None:
        names = (".*".join(map(re.escape, field.casefold().split("*"))) for field in fields)
        self._field = re.compile("|".join(names) or "(?!)", re.DOTALL)
        texts = (_decoded(s) if isinstance(s, bytes) else s for s in secrets if s)
        self._secrets = sorted(texts, key=len, reverse=True)
        self._secret = re.compile("|".join("".join(map(_spellings, s)) for s in self._secrets))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self.text(key): MASK if self._field.fullmatch(key.casefold()) else self(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        """Without the secrets. Unlike a user's own function, this is safe to apply to names."""
        if not self._secrets:
            return text
        if self._is_in_base64(text):
            return MASK
        *cut_short, rest = self._secret.sub(MASK, text).split(CUT)
        return CUT.join([*map(self._without_start_of_secret, cut_short), rest])

    def _is_in_base64(self, text: str) -> bool:
        """Bytes are logged as base64."""
        try:
            return bool(self._secret.search(_decoded(base64.b64decode(text, validate=True))))
        except ValueError:
            return False

    def _without_start_of_secret(self, text: str) -> str:
        """A long text is cut before it is redacted, and the cut may fall inside a secret."""
        starts = (
            length
            for secret in self._secrets
            for form in (secret, repr(secret)[1:-1], quote(_encoded(secret), safe=""))
            for length in range(_SHORTEST_CUT_SECRET, len(form))
            if text.endswith(form[:length])
        )
        longest = max(starts, default=0)
        return text[:-longest] + MASK if longest else text


def _spellings(character: str) -> str:
    """A pattern for it as it is, percent-encoded, or escaped by repr or JSON, even repeatedly."""
    if character.isascii() and character.isalnum():
        return character
    data = _encoded(character)
    escapes = {ascii(character)[1:-1], repr(data)[2:-1], json.dumps(character)[1:-1]}
    if character in "'/":
        escapes.add("\\" + character)
    forms = [re.sub(r"(\\\\)+", r"\\\\{1,8}", re.escape(e)) for e in sorted(escapes - {character})]
    forms += ["(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in data) + ")", re.escape(character)]
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
