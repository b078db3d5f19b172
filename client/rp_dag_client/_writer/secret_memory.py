"""The secrets that a run, and its writer, remember in order to find them elsewhere."""

import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import unquote

from msgspec import Struct

from rp_dag_client._shared.secrets.names import could_be_words
from rp_dag_client._writer.known_secrets import KnownSecret, Where

# A memory keeps its first secrets and its latest.
MAX_REMEMBERED = 512
LONGEST_REMEMBERED = 16_384
_FORGET_AT = MAX_REMEMBERED * 5 // 4
# A shorter secret would turn up by chance in other runs.
_SHORTEST_SHARED, _SHORTEST_SHARED_NUMBER = 6, 8
# What follows "Bearer", each cookie's value, and each line of a key.
_PARTS = re.compile(r"(?:^[A-Za-z]+ (?=\S+$)|(?:^|; ?)[\w.-]+=|\n)([\w+/.%~-]{12,}+=*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-f]{2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Remembered(Struct, dict=True):
    """A secret as it was masked. The work of reading it is left to the writer's thread."""

    value: str
    where: Where | None = None

    @cached_property
    def readings(self) -> list[KnownSecret]:
        """The secret, what it may stand for, and its parts that may turn up alone."""
        value = self.value.strip()
        others = {*_decodings(value), *_PARTS.findall(value)} - {value}
        known = [KnownSecret(each) for each in others if each and not could_be_words(each)]
        return [KnownSecret(value, self.where), *known] if value else []


class SecretMemory:
    """A run's memory, or a writer's. It takes no lock, as signal handlers log too."""

    def __init__(self, shared: "SecretMemory | None" = None) -> None:
        self.shared = shared  # The writer's memory, which outlasts the run.
        self.version: object = None  # The version is replaced whenever it learns a secret.
        self._known: dict[str, Remembered] = {}

    def remember(self, secret: str, _path: object = None) -> None:
        """Unless it could be an ordinary word or phrase."""
        if secret in self._known or len(secret) > LONGEST_REMEMBERED:
            return
        if could_be_words(secret.strip()):
            return
        self.add(secret, remembered := Remembered(secret))
        shortest = _SHORTEST_SHARED_NUMBER if secret.isdigit() else _SHORTEST_SHARED
        if self.shared and len(secret) >= shortest:
            self.shared.add(secret, remembered)

    def remember_even_words(self, secret: str, where: Where | None = None) -> None:
        """Plain words stay with this run, and `where` says where they are looked for."""
        self.remember(secret)
        if len(secret) <= LONGEST_REMEMBERED:
            self.add(secret, Remembered(secret, where))

    def known(self) -> dict[str, Remembered]:
        """A copy, made in one step, since other threads may be learning more."""
        return self._known.copy()

    def add(self, secret: str, remembered: Remembered) -> None:
        known = self._known
        if known.setdefault(secret, remembered) is not remembered:
            return
        if len(known) >= _FORGET_AT:
            # The dict changes in place, or a secret that another thread adds would be lost.
            for value in list(self.known())[MAX_REMEMBERED // 2 : -MAX_REMEMBERED // 2]:
                known.pop(value, None)
        self.version = object()


def _decodings(secret: str) -> Iterable[str]:
    """What it may stand for, if it was found in a URL, in SQL, in JSON or in a repr."""
    yield secret.replace("''", "'")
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
