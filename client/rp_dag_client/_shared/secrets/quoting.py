"""Where a quoted value in text ends."""

import re

from rp_dag_client._shared.text import CUT

Span = tuple[int, int]

QUOTE = r"""\\{0,7}["']"""  # Escaped, in JSON inside JSON.

_TO_QUOTE = {q: re.compile(rf"(?:[^\\{q}\n]++|\\.|{q}{q}(?=\w))*+") for q in "'\""}


def closing_quote(text: str, start: int, quote: str) -> int:
    """Where the string ends, which is the line's end if it was cut short."""
    if len(quote) == 1:
        end = end_of(_TO_QUOTE[quote], text, start)
    else:  # A quote with more backslashes is part of the value.
        found = re.compile(rf"(?<!\\){re.escape(quote)}|\n|\Z").search(text, start)
        end = found.start() if found else len(text)
    return end - len(CUT) if text.endswith(CUT, start, end) else end


def end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
