"""Secrets in data that is shaped like JSON, though it may also hold tuples and bytes."""

import json
import re
from collections.abc import Callable
from typing import Any
from uuid import UUID

from rp_dag_client._shared.secrets.in_commands import command_spans
from rp_dag_client._shared.secrets.in_text import masked, may_hold_secret, secret_spans
from rp_dag_client._shared.secrets.names import MASK, NameRule, is_literal, is_secret_in_context
from rp_dag_client._shared.secrets.quoting import Span
from rp_dag_client._shared.text import without_colours

Path = tuple[str | int, ...]

# In {"name": "DB_PASSWORD", "value": "…"}.
_NAME_KEYS = ("name", "Name", "key", "Key", "ParameterKey")
_VALUE_KEYS = {"value", "Value", "values", "ParameterValue"}
_USER_AND_PASSWORD = ("auth", "basic_auth", "credentials")  # Pairs, as HTTP libraries take them.
# Under a secret's name, these say which secret it is or where it is kept.
_ABOUT_A_SECRET = re.compile(
    r"(?i)(?:name|ref|env|from|type|path|file|arn|version|description|title|format|domain)\Z"
    r"|\A(?:id|status)\Z"
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_IDENTIFIER = re.compile(r"[A-Za-z_ ]{1,24}")
_SCALARS = {int, float, bool, type(None)}
_SMALLEST_SECRET_NUMBER = 1000  # `cookies: 3` is a count.


class SecretFinder:
    """Gives masked copies, and tells `found` each secret and where it was."""

    def __init__(
        self,
        found: Callable[[str, Path], None],
        is_secret: NameRule | None = None,
    ) -> None:
        self._found = found
        self._is_secret = is_secret or NameRule()

    def text(self, text: str, path: Path = ()) -> str:
        if not may_hold_secret(text.encode("ascii", "replace")):
            return text
        # A terminal's colour codes may stand between a name and its value.
        plain = without_colours(text)
        shown = self._text(plain, path)
        return shown if shown != plain or plain == text else self._text(text, path)

    def _text(self, text: str, path: Path) -> str:
        spans = secret_spans(text, self._is_secret)
        for start, end in spans:
            self._found(text[start:end], path)
        if text.startswith(("{", "[")):
            spans += self._spans_in_json(text, path)
        return masked(text, spans) if spans else text

    def data(self, value: Any, path: Path = (), is_secret: bool = False) -> Any:
        """`is_secret` says that the value stands under a secret's name."""
        kind = type(value)
        if kind is dict:
            return self._mapping(value, path, is_secret)
        if kind is list or kind is tuple:
            return self._sequence(value, path, is_secret)
        if is_secret and (secret := _as_secret(value)):
            if not secret.isalnum():
                self.text(secret, path)  # It may have parts that turn up alone.
            self._found(secret, path)
            return MASK
        if kind is bytes:
            return self.text(_decoded(value), path).encode(errors="surrogateescape")
        return self.text(value, path) if kind is str else value

    def _spans_in_json(self, text: str, path: Path) -> list[Span]:
        """Text that is whole JSON is read as data too, where a name may be far from its value."""
        secrets: dict[str, None] = {}
        try:
            finder = SecretFinder(lambda secret, _: secrets.setdefault(secret), self._is_secret)
            finder.data(json.loads(text))
        except (ValueError, RecursionError):
            return []
        for secret in secrets:
            self._found(secret, path)
        return [
            (found.start() + 1, found.end() - 1)
            for found in (_JSON_STRING.finditer(text) if secrets else ())
            if json.loads(found[0]) in secrets and not text.startswith(":", found.end())
        ]

    def _mapping(self, value: dict[Any, Any], path: Path, is_secret: bool) -> dict[Any, Any]:
        is_named = not value.keys().isdisjoint(_VALUE_KEYS) and any(
            self._names_secret(value.get(key)) for key in _NAME_KEYS
        )
        result: dict[Any, Any] = {}
        neighbours = ""
        for key, item in value.items():
            name = key if type(key) is str else str(key)
            hides = self._is_secret(name) or (is_named and name in _VALUE_KEYS)
            if is_secret and not hides:
                hides = not _ABOUT_A_SECRET.search(name[-20:])
            if not hides and type(item) is str and self._is_secret.is_doubtful(name):
                neighbours = neighbours or "".join(f" {other}=" for other in value)
                hides = is_secret_in_context(name, item, neighbours)
            shown = name if name.isidentifier() else self.text(name, path)
            if shown != name:
                key = f"{shown} #{len(result) + 1}" if shown in result else shown
            is_plain = not hides and type(item) in _SCALARS
            result[key] = item if is_plain else self.data(item, (*path, shown), hides)
        return result

    def _sequence(self, value: Any, path: Path, is_secret: bool) -> list[Any]:
        if any(type(item) is str and item.startswith("-") for item in value):
            value = self._command(value, path)
        result = []
        for index, item in enumerate(value):
            hides = is_secret or (index > 0 and self._is_value(value, index, path))
            result.append(self.data(item, (*path, index), hides))
        return result

    def _command(self, items: Any, path: Path) -> Any:
        """A program's arguments, which are read as one line."""
        words = [str(item).replace("\0", " ") if type(item) in (str, int) else "" for item in items]
        line = "\0" + "\0".join(words) + "\0"
        found = command_spans(line.replace("\n", " "), self._is_secret)
        # A quote that one word leaves open does not take in the next.
        spans = [(start, min(end, line.index("\0", start))) for start, end in found]
        for start, end in spans:
            self._found(line[start:end], path)
        changes = zip(items, words, masked(line, spans).split("\0")[1:-1], strict=True)
        return [item if word == shown else shown for item, word, shown in changes]

    def _is_value(self, items: Any, index: int, path: Path) -> bool:
        """Whether the item before this one names it as a secret."""
        name, item = items[index - 1], items[index]
        if len(items) == 2 and path and path[-1] in _USER_AND_PASSWORD:
            return type(item) is str and (type(items) is tuple or not _IDENTIFIER.fullmatch(item))
        if len(items) != 2 or not self._names_secret(name):
            return False
        # Outside a list of pairs, ["password", "email"] is likelier to be two names.
        in_list = bool(path) and type(path[-1]) is int
        return in_list or not (type(item) is str and _IDENTIFIER.fullmatch(item))

    def _names_secret(self, name: object) -> bool:
        name = _decoded(name) if type(name) is bytes else name
        # With a space it is a title, such as "Reset password", and with a dash an option.
        return type(name) is str and " " not in name and name[:1] != "-" and self._is_secret(name)


def _as_secret(value: object) -> str | None:
    if type(value) is str:
        return value if is_literal(value) else None
    if type(value) is UUID or (type(value) is int and value >= _SMALLEST_SECRET_NUMBER):
        return str(value)
    return _as_secret(_decoded(value)) if type(value) is bytes else None


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
