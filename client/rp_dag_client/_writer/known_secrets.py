"""Finding secrets whose values are known, however they are escaped, encoded or cut short."""

import base64
import json
import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Literal
from urllib.parse import quote

from rp_dag_client._shared.secrets import masked
from rp_dag_client._shared.secrets.in_text import WORD_START
from rp_dag_client._shared.secrets.names import could_be_words
from rp_dag_client._shared.secrets.quoting import Span
from rp_dag_client._shared.text import CUT

# Where the writer, SQLAlchemy or pydantic left something out.
ELISION = re.compile(rf"{CUT}| \.\.\. \(\d+ characters truncated\) \.\.\. |\.{{3,}}")
_ALPHANUMERIC = re.compile("[A-Za-z0-9]+")
_BASE64_STRING = re.compile(r'"([A-Za-z0-9+/]++={0,2})"')
SHORTEST_FRAGMENT = 3
NGRAM_LENGTH = 4
BETWEEN = "\uffff"  # Joins texts. It is no character, so it is in no secret.
_PARTS_TO_TEST = 4
_NGRAMS_OF_A_SECRET = 32
_FEW_NGRAMS = 64  # Searching a text this many times costs about as much as cutting it into n-grams.
_LONGEST_PATTERN = 256  # Compiling takes long, so a longer secret is found by its usual forms.

Where = Literal["anywhere", "word", "quotes"]


class KnownSecret:
    """A short one could be ordinary text too, so it is found only as a word, or only in quotes."""

    def __init__(self, value: str, where: Where | None = None) -> None:
        self.value = value
        is_long = len(value) >= (12 if value.isalpha() else 8)
        self._where = where or ("anywhere" if is_long else "word" if len(value) > 3 else "quotes")

    def may_be_in(self, text: str) -> bool:
        """A quick test for a whole copy."""
        return all(map(text.__contains__, self._plain_parts[:_PARTS_TO_TEST]))

    def spans(self, text: str) -> Iterator[Span]:
        if len(self.value) <= _LONGEST_PATTERN:
            yield from (found.span() for found in self._pattern.finditer(text))
            return
        for form in self.forms:
            at = 0
            while (start := text.find(form, at)) >= 0:
                yield start, (at := start + len(form))

    @cached_property
    def ngrams(self) -> list[str]:
        """Pieces that every whole copy has. Its end gives them, as tokens share their starts."""
        parts = self._plain_parts[:_PARTS_TO_TEST]
        ends = (part[-_NGRAMS_OF_A_SECRET:] for part in parts)
        return [each for end in ends for each in list(ngrams_of(end))[::-1] or [end]]

    @cached_property
    def _plain_parts(self) -> list[str]:
        """Those that no escaping changes, the longest first."""
        return sorted(_ALPHANUMERIC.findall(self.value), key=len, reverse=True) or [""]

    @cached_property
    def forms(self) -> set[str]:
        value = self.value
        escaped = repr(value)[1:-1], json.dumps(value)[1:-1], value.replace("'", "''")
        return {value, *escaped, quote(_encoded(value), safe="")}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # A row of backslashes or quotes is one piece, or matching it would take exponential time.
        spelled = "".join(map(_spellings, re.findall(r"\\+|'+|.", self.value, re.DOTALL)))
        if self._where == "anywhere":
            return re.compile(spelled)
        if self._where == "quotes":
            return re.compile(rf"""(?<=["']){spelled}(?=\\{{0,8}}["'])""")
        return re.compile(rf"{WORD_START}{spelled}(?![^\W_])")


class _Prefixes:
    """A sorted list of strings, which finds the start of any of them in a text."""

    def __init__(self) -> None:
        self._strings: list[str] = []
        self._heads: set[str] = set()
        self._longest = 0

    def add(self, string: str) -> None:
        insort(self._strings, string)
        self._heads.add(string[:SHORTEST_FRAGMENT])
        self._longest = max(self._longest, len(string))

    def ending_at(self, text: str, ends: list[int]) -> Iterator[Span]:
        """Each prefix in the text that stops at one of these positions, which are in order."""
        first = 0
        for index, end in enumerate(ends):
            last = end - SHORTEST_FRAGMENT
            for start in range(max(first, end - self._longest), last + 1):
                if text[start : start + SHORTEST_FRAGMENT] in self._heads:
                    later = index  # A secret may have dots of its own.
                    while later < len(ends) and self._has(text, start, ends[later]):
                        yield start, ends[later]
                        later += 1
            first = max(last + 1, 0)

    def _has(self, text: str, start: int, end: int) -> bool:
        if end - start > self._longest:
            return False
        at = bisect_left(self._strings, prefix := text[start:end])
        return at < len(self._strings) and self._strings[at].startswith(prefix)


class KnownSecrets:
    """An index of secrets, so that a search costs by the text's length and not by their number.

    While secrets are being added, only one thread may use it.
    """

    def __init__(self, secrets: Iterable[KnownSecret] = (), *, spare_words: bool = False) -> None:
        self._spare_words = spare_words  # Then "postgres..." is no start of "postgres-4711".
        self._by_ngram: dict[str, list[KnownSecret]] = {}
        self._ngram_lengths: set[int] = set()
        self._starts, self._ends = _Prefixes(), _Prefixes()  # The ends are written backwards.
        for secret in secrets:
            self.add(secret)

    def add(self, secret: KnownSecret) -> None:
        unused = (ngram for ngram in secret.ngrams if ngram not in self._by_ngram)
        rarest = next(unused, None) or min(
            secret.ngrams, key=lambda ngram: len(self._by_ngram.get(ngram, ()))
        )
        self._by_ngram.setdefault(rarest, []).append(secret)
        self._ngram_lengths.add(len(rarest))
        for form in secret.forms:
            self._starts.add(form)
            self._ends.add(form[::-1])

    def may_be_in_json(self, text: str) -> bool:
        """A quick test, which spares most payloads from being decoded."""
        return self._may_be_in(BETWEEN.join([text, *decoded(_BASE64_STRING.findall(text))]))

    def may_be_in(self, text: str) -> bool:
        return bool(self._by_ngram) and self._may_be_in(BETWEEN.join([text, *decoded([text])]))

    def mask(self, text: str) -> str:
        spans = self.may_be_in(text) and self.spans_in([text]).get(text)
        return masked(text, spans) if spans else text

    def spans_in(self, texts: Collection[str]) -> dict[str, list[Span]]:
        """As `find`, but base64 that holds a secret counts as one from end to end."""
        encoded = decoded(texts)
        found = self.find([*texts, *encoded])
        spans = {text: spans for text, spans in found.items() if text in texts}
        for plain in found.keys() & encoded.keys():
            spans |= {text: [(0, len(text))] for text in encoded[plain]}
        return spans

    def find(self, texts: list[str]) -> dict[str, list[Span]]:
        """Where each text has secrets. The texts are searched as one, since there may be many."""
        whole = BETWEEN.join(texts)
        spans = [span for secret in self._candidates(whole) for span in secret.spans(whole)]
        if is_elided(whole):
            spans += self._fragments(whole)
        starts = [0, *accumulate(len(text) + len(BETWEEN) for text in texts)] if spans else []
        found: dict[str, list[Span]] = {}
        for start, end in spans:
            index = bisect_right(starts, start) - 1
            found.setdefault(texts[index], []).append((start - starts[index], end - starts[index]))
        return found

    def _may_be_in(self, text: str) -> bool:
        return is_elided(text) or bool(self._candidates(text))

    def _candidates(self, text: str) -> list[KnownSecret]:
        if len(self._by_ngram) <= _FEW_NGRAMS:
            present = {ngram for ngram in self._by_ngram if ngram in text}
        else:
            ngrams = (each for length in self._ngram_lengths for each in ngrams_of(text, length))
            present = set(filter(self._by_ngram.__contains__, ngrams))
        return [each for ngram in present for each in self._by_ngram[ngram] if each.may_be_in(text)]

    def _fragments(self, text: str) -> Iterator[Span]:
        """A secret's start just before an elision, and its end just after."""
        elisions = list(ELISION.finditer(text))
        cuts = [each.start() for each in elisions if each[0] == CUT]
        yield from self._starts.ending_at(text, cuts)
        # Dots are common in text, so beside them it takes a longer fragment, as a word.
        dots = [each.start() for each in elisions if each[0] != CUT]
        for start, end in self._starts.ending_at(text, dots):
            is_spared = self._spare_words and could_be_words(text[start:end])
            if starts_a_word(text, start, end) and not is_spared:
                yield start, end
        backwards, size = text[::-1], len(text)
        after = [size - each.end() for each in reversed(elisions)]
        for start, end in self._ends.ending_at(backwards, after):
            if starts_a_word(backwards, start, end):
                yield size - end, size - start


def ngrams_of(text: str, length: int = NGRAM_LENGTH) -> Iterator[str]:
    return (text[at : at + length] for at in range(len(text) - length + 1))


def decoded(texts: Iterable[str]) -> dict[str, list[str]]:
    """What the texts that are base64 stand for, and those texts. Bytes are logged as base64."""
    found: dict[str, list[str]] = {}
    for text in texts:
        if len(text) % 4 == 0:
            with suppress(ValueError):
                data = base64.b64decode(text, validate=True)
                found.setdefault(data.decode(errors="surrogateescape"), []).append(text)
    return found


def is_elided(text: str) -> bool:
    return "..." in text or CUT[-5:] in text


def starts_a_word(text: str, start: int, end: int) -> bool:
    """Whether this fragment does, and is long enough to count beside dots."""
    return end - start > SHORTEST_FRAGMENT and not text[start - 1 : start].isalnum()


def _spellings(character: str) -> str:
    """A pattern for it as it is, percent-encoded, or escaped by repr or JSON, even repeatedly."""
    if character.isascii() and character.isalnum():
        return character
    if character[0] == "\\":
        return rf"(?:\\|(?i:%(?:25)?5c)){{{len(character)},{8 * len(character)}}}"
    if character[0] == "'":  # SQL doubles it.
        return rf"(?:\\{{0,8}}'|%(?:25)?27){{{len(character)},{2 * len(character)}}}"
    data = _encoded(character)
    escapes = {ascii(character)[1:-1], repr(data)[2:-1], json.dumps(character)[1:-1]}
    if character == "/":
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
