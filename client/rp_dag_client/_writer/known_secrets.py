"""Finding secrets whose values are known, however they are escaped, encoded or cut short."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from urllib.parse import quote

from rp_dag_client._shared.secrets import MASK, masked
from rp_dag_client._shared.secrets.quoting import Span
from rp_dag_client._shared.text import CUT

# Where the writer, SQLAlchemy or pydantic left something out.
_ELISION = re.compile(rf"{CUT}| \.\.\. \(\d+ characters truncated\) \.\.\. |\.{{3,}}")
_ALPHANUMERIC = re.compile("[A-Za-z0-9]+")
_EDGE = 3  # The shortest fragment that counts.
_PARTS_TO_TEST = 4
_BETWEEN = "\uffff"  # No character, so in no secret.
_LONGEST_PATTERN = 256  # Compiling takes long, so a longer secret is found by its usual forms.


class KnownSecret:
    """A short one could be ordinary text too, so it is found only as a word, or only in quotes."""

    def __init__(self, value: str, *, anywhere: bool = False) -> None:
        self.value = value
        self.is_distinct = anywhere or len(value) >= (12 if value.isalpha() else 8)

    def spans(self, text: str) -> Iterator[Span]:
        if not all(part in text for part in self._plain_parts[:_PARTS_TO_TEST]):
            return
        if len(self.value) <= _LONGEST_PATTERN:
            yield from (found.span() for found in self._pattern.finditer(text))
            return
        for form in self._forms:
            at = 0
            while (start := text.find(form, at)) >= 0:
                yield start, (at := start + len(form))

    def fragments(self, elisions: "_Elisions") -> Iterator[Span]:
        """Its start just before an elision, and its end just after."""
        for form in self._forms:
            lengths = range(_EDGE, len(form) + 1)
            for length in lengths if form[:_EDGE] in elisions.text else ():
                if form[length - _EDGE : length] in elisions.after:
                    yield from elisions.preceded_by(form[:length], self.is_distinct)
            for length in (
                lengths[1:] if self.is_distinct and form[-_EDGE:] in elisions.text else ()
            ):
                if form[-length : _EDGE - length] in elisions.before:
                    yield from elisions.followed_by(form[-length:])

    @cached_property
    def clues(self) -> list[str]:
        """Text that has none of these has no whole copy: a plain part, and its base64 forms."""
        plain = self._plain_parts[0]
        shifted = (plain.encode()[skip:48] for skip in range(3))
        return [plain, *(base64.b64encode(s[: len(s) // 3 * 3]).decode() for s in shifted)]

    @cached_property
    def _plain_parts(self) -> list[str]:
        """Those that no escaping changes, the longest first."""
        return sorted(_ALPHANUMERIC.findall(self.value), key=len, reverse=True) or [""]

    @cached_property
    def _forms(self) -> set[str]:
        value = self.value
        return {value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(_encoded(value), safe="")}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # A row of backslashes is one piece, or the ways to match it would grow exponentially.
        spelled = "".join(map(_spellings, re.findall(r"\\+|.", self.value, re.DOTALL)))
        if self.is_distinct:
            return re.compile(spelled)
        if len(self.value) < 4:
            return re.compile(rf"""(?<=["']){spelled}(?=\\{{0,8}}["'])""")
        word_start = r"(?:(?<![^\W_])|(?<=%[0-9A-F]{2})|(?<=\\[nt]))"
        return re.compile(rf"{word_start}{spelled}(?![^\W_])")


class _Elisions:
    """Where a text's elisions are, by the few characters that each comes after, or before."""

    def __init__(self, text: str) -> None:
        self.after: dict[str, list[tuple[int, bool]]] = {}  # True where the writer made the cut.
        self.before: dict[str, list[int]] = {}
        self.text = text
        # Secrets of one kind share their starts, which are looked for only once.
        self._tried: set[tuple[str, bool | None]] = set()
        for found in _ELISION.finditer(text):
            start, end = found.span()
            self.after.setdefault(text[start - _EDGE : start], []).append((start, found[0] == CUT))
            self.before.setdefault(text[end : end + _EDGE], []).append(end)

    def preceded_by(self, start: str, is_distinct: bool) -> Iterator[Span]:
        """Dots are common in text, so before them it takes a longer fragment, as a word."""
        for at, is_ours in self.after[start[-_EDGE:]] if self._is_new(start, is_distinct) else ():
            if self.text.endswith(start, 0, at):
                first = at - len(start)
                is_word = not self.text[first - 1 : first].isalnum()
                if is_ours or (is_distinct and is_word and len(start) > _EDGE):
                    yield first, at

    def followed_by(self, end: str) -> Iterator[Span]:
        for at in self.before[end[:_EDGE]] if self._is_new(end, None) else ():
            last = at + len(end)
            if self.text.startswith(end, at) and not self.text[last : last + 1].isalnum():
                yield at, last

    def _is_new(self, fragment: str, kind: bool | None) -> bool:
        is_new = (fragment, kind) not in self._tried
        self._tried.add((fragment, kind))
        return is_new


class KnownSecrets:
    def __init__(self, secrets: Iterable[KnownSecret]) -> None:
        self._secrets = list(secrets)
        self._clues = {clue for secret in self._secrets for clue in secret.clues}
        self.values = {secret.value for secret in self._secrets}

    @cached_property
    def distinct(self) -> "KnownSecrets":
        """Without those that could be ordinary words."""
        return KnownSecrets(secret for secret in self._secrets if secret.is_distinct)

    def may_be_in(self, text: str) -> bool:
        """A quick test, of text or of whole JSON."""
        return bool(self._secrets) and (
            _is_elided(text) or any(map(text.__contains__, self._clues))
        )

    def suspects(self, texts: list[str]) -> set[str]:
        """The texts that `may_be_in` is true of. Most clues are in none, and are tried once."""
        whole = _BETWEEN.join(texts)
        clues = [clue for clue in self._clues if clue in whole]
        return {text for text in texts if _is_elided(text) or any(map(text.__contains__, clues))}

    def mask(self, text: str) -> str:
        return self.mask_all([text]).get(text, text) if self.may_be_in(text) else text

    def mask_all(self, texts: Collection[str]) -> dict[str, str]:
        """Each text that holds a secret, and its masked form."""
        changed = {text: masked(text, spans) for text, spans in self._spans(list(texts)).items()}
        # Bytes are logged as base64.
        encoded: dict[str, list[str]] = {}
        for text in texts:
            with suppress(ValueError):
                data = base64.b64decode(text, validate=True)
                encoded.setdefault(data.decode(errors="surrogateescape"), []).append(text)
        for decoded in self._spans(list(encoded)):
            changed |= dict.fromkeys(encoded[decoded], MASK)
        return changed

    def _spans(self, texts: list[str]) -> dict[str, list[Span]]:
        """The texts are searched as one, since there may be many of them and many secrets."""
        whole = _BETWEEN.join(texts)
        spans = [span for secret in self._secrets for span in secret.spans(whole)]
        if _is_elided(whole):
            elisions = _Elisions(whole)
            spans += (s for secret in self._secrets for s in secret.fragments(elisions))
        starts = [0, *accumulate(len(text) + len(_BETWEEN) for text in texts)] if spans else []
        found: dict[str, list[Span]] = {}
        for start, end in spans:
            index = bisect_right(starts, start) - 1
            found.setdefault(texts[index], []).append((start - starts[index], end - starts[index]))
        return found


def _is_elided(text: str) -> bool:
    return "..." in text or CUT[-5:] in text


def _spellings(character: str) -> str:
    """A pattern for it as it is, percent-encoded, or escaped by repr or JSON, even repeatedly."""
    if character.isascii() and character.isalnum():
        return character
    if character[0] == "\\":
        return rf"(?:\\|(?i:%(?:25)?5c)){{{len(character)},{8 * len(character)}}}"
    data = _encoded(character)
    escapes = {ascii(character)[1:-1], repr(data)[2:-1], json.dumps(character)[1:-1]}
    if character in "'/":
        escapes.add("\\" + character)
    forms = [re.sub(r"(\\\\)+", r"\\\\{1,8}", re.escape(e)) for e in sorted(escapes - {character})]
    forms += ["(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in data) + ")", re.escape(character)]
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
