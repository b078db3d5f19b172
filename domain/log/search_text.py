"""The words of a search, and the text in which they are looked for."""

import re
from base64 import b64decode
from collections.abc import Iterator
from itertools import islice

from msgspec import Raw

from domain import jsontext
from domain.errors import InvalidError
from domain.log.optional_fields import RunDetails
from domain.text import NAME_COLUMN_LENGTH, folded

MAX_VALUE_LENGTH = 4000
MAX_PARAMS_LENGTH = 64_000
MAX_ERROR_LENGTH = 64_000
MAX_WORDS = 20

_MAX_JSON_IN_JSON = 5
_LONGEST_CHARACTER = len(r"\ud83d\ude00")
_PHRASE_OR_WORD = re.compile(r"""["'“„«](\S.*?)["'”“»](?!\S)|(\S+)""")
# A string, with the colon that makes it a name, or a number or a boolean.
_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)"?(\s*+:)?|([-0-9][-+.0-9eE]*+|true|false)')
_BASE64 = re.compile(r'"([A-Za-z0-9+/]{2,}+={0,2})(?="|\Z)')
_REST_OF_BASE64 = re.compile(r"[A-Za-z0-9+/]*+={0,2}")


def read_words(query: str) -> tuple[str, ...]:
    """Each word or quoted phrase. People write #4711 for a value that is stored as 4711."""
    typed = _PHRASE_OR_WORD.findall(folded(query))
    plain = (phrase or word.lstrip("#").rstrip(",;") or word for phrase, word in typed)
    words = tuple(dict.fromkeys(plain))
    if len(words) > MAX_WORDS or any(len(word) > NAME_COLUMN_LENGTH for word in words):
        limits = f"{MAX_WORDS} words or phrases of at most {NAME_COLUMN_LENGTH} characters"
        raise InvalidError(f"q takes at most {limits}", "q")
    return words


def read_phrase(typed: str) -> str:
    """The text, without its quotes if it is one quoted phrase."""
    found = _PHRASE_OR_WORD.match(trimmed := typed.strip())
    return found[1] if found and found[1] and found.end() == len(trimmed) else typed


def run_text(run_id: str, run: RunDetails, labels: list[str]) -> str:
    """The text to search for a run. Each value has its own line, so no match spans two."""
    error = _values(_start_of(run.error), MAX_VALUE_LENGTH, MAX_VALUE_LENGTH)
    params = _values(memoryview(run.params), MAX_VALUE_LENGTH, MAX_PARAMS_LENGTH)
    names = [run_id, run.workflow[:MAX_VALUE_LENGTH], *labels]
    # Params often repeat the event's body, which is then stored once.
    return folded("\n".join(dict.fromkeys([*names, *error, *params, *_event_values(run)])))


def _event_values(run: RunDetails) -> Iterator[str]:
    if cause := run.cause:
        yield from filter(None, (cause.topic, cause.id))
    if event := run.event:
        # rp-dag's own headers name the publisher, and a search for its id should find it alone.
        values = (v for name, v in event.header_lines if not name.lower().startswith("rp-dag-"))
        yield "\n".join(value[:MAX_VALUE_LENGTH] for value in values)[:MAX_PARAMS_LENGTH]
        longest = MAX_PARAMS_LENGTH if event.has_text_data else MAX_VALUE_LENGTH
        yield from _values(memoryview(event.data or jsontext.NULL), longest, MAX_PARAMS_LENGTH)


def error_text(error: Raw) -> str | None:
    """An object is found by its decoded values, and by its JSON as it was written."""
    if error == jsontext.NULL:
        return None
    start = bytes(memoryview(error)[:MAX_ERROR_LENGTH]).decode(errors="ignore")
    values = _values(_start_of(error), MAX_ERROR_LENGTH, MAX_ERROR_LENGTH)
    return folded("\n".join(values if start.startswith('"') else [start, *values]))


def whole_text(stored: bytes, starts_in_string: bool = False) -> str:
    """All that a stretch of JSON says: names, values, and the bytes that base64 stands for."""
    texts = list(_readings(jsontext.unescaped(stored.decode(errors="ignore"))))
    encoded = _BASE64.findall(texts[-1])
    if starts_in_string and (rest := _REST_OF_BASE64.match(texts[-1])):
        encoded += (rest[0][skipped:] for skipped in range(4))
    # A string that the end of the stretch cut short is the only one that may lack its padding.
    whole = (text[: len(text) // 4 * 4] for text in encoded if len(text) % 4 == 0 or len(text) > 99)
    data = b64decode("AAAA".join(whole).replace("=", "A"))
    return "\n".join(map(folded, [*texts, *_readings(data.decode(errors="replace"))]))


def _start_of(error: Raw) -> memoryview:
    return memoryview(error)[: MAX_ERROR_LENGTH * _LONGEST_CHARACTER]


def _values(payload: memoryview, longest: int, budget: int) -> Iterator[str]:
    """The first strings, numbers and booleans. The rest of the payload is never decoded."""
    for token in islice(_TOKEN.finditer(payload), budget):
        if token[2]:
            continue
        length = min(budget, longest)
        written = (token[1] or token[3] or b"")[: length * _LONGEST_CHARACTER]
        value = jsontext.unescaped(written.decode(errors="ignore"))[:length]
        yield from _readings(value)
        if (budget := budget - len(value) - 1) <= 0:
            return


def _readings(text: str) -> Iterator[str]:
    """The text, then what it says if it holds JSON, which may hold JSON in its turn."""
    yield text
    for _ in range(_MAX_JSON_IN_JSON):
        if (inner := jsontext.unescaped(text)) == text:
            return
        yield (text := inner)
