"""Copies of users' text that are stored in columns, for queries. The original stays whole."""

import re
from unicodedata import normalize

# A name of this length still fits in an entry of a PostgreSQL index.
NAME_COLUMN_LENGTH = 400

# Accents, Hebrew and Arabic vowel points, and invisible characters. Other marks are letters.
_IGNORED = re.compile(
    "[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u065f\xad\u200b-\u200f\ufe0f\ufeff]"
)
# Unicode does not decompose these characters, but people type plain ones in their place.
_LOOK_ALIKES = str.maketrans(
    dict(zip("\u0131øłđħ\u2018\u2019\u2010\x00", "ioldh''-\ufffd", strict=True))
    | {"æ": "ae", "œ": "oe"}
)
# Hangul and voiced kana are put together again, so that no word matches part of a syllable.
_SYLLABLES = re.compile("[\u1100-\u11ff]+|[\u3041-\u30ff][\u3099\u309a]")


def column_text(text: str, length: int = NAME_COLUMN_LENGTH) -> str:
    # PostgreSQL's text type refuses NUL.
    return text[:length].replace("\x00", "\ufffd")


def folded(text: str) -> str:
    """The form in which text is searched: without case or accents, in any alphabet."""
    if text.isascii():
        return text.lower().replace("\x00", "\ufffd")
    # Each character is folded alone, since `normalize` is quadratic on a long run of marks.
    return _SYLLABLES.sub(lambda parts: normalize("NFC", parts[0]), text.translate(_FOLDED))


class _FoldedCharacters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        plain = _IGNORED.sub("", normalize("NFKD", normalize("NFKD", chr(code)).casefold()))
        plain = plain.translate(_LOOK_ALIKES)
        if code <= 0xFFFF:  # Rarer characters are not cached, so that the table stays small.
            self[code] = plain
        return plain


_FOLDED = _FoldedCharacters()
