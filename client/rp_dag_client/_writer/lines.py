"""The log lines of one node or run: the first, the last, and how many came between."""

from collections import deque
from itertools import count

from rp_dag_client._shared.text import CUT
from rp_dag_client._writer.entries import Line, in_place_of
from rp_dag_client._writer.masking import Masker

FIRST_LINES, LAST_LINES = 50, 50
MAX_MESSAGE_LENGTH = 4_000
_MAX_MASKED_LENGTH = 64_000  # Masked before the cut, so that a long secret is learned whole.


class Lines:
    """It takes no lock, since signal handlers log too."""

    __slots__ = ("_first", "_last", "_numbers", "has_news")

    def __init__(self) -> None:
        self.has_news = False  # Whether its entry is due to be sent again.
        self._numbers = count(1)
        self._first: list[Line] = []
        self._last: deque[tuple[int, Line]] = deque(maxlen=LAST_LINES)

    def add(self, line: Line) -> None:
        if (number := next(self._numbers)) <= FIRST_LINES:
            self._first.append(line)
        else:
            self._last.append((number, line))

    def kept(self) -> list[Line]:
        first, last = self._first.copy(), list(self._last)
        total = max((number for number, _ in last), default=0)
        if (omitted := total - FIRST_LINES - LAST_LINES) > 0:
            first.append(in_place_of(omitted, first[-1].at))
        return first + [line for _, line in last]


def message_of(text: str, masker: Masker | None) -> str:
    if masker:
        text = masker.text(_ends(text, _MAX_MASKED_LENGTH))
    return _ends(text, MAX_MESSAGE_LENGTH)


def _ends(text: str, length: int) -> str:
    """Without its middle, since a traceback ends in what matters most."""
    half = (length - len(CUT)) // 2
    return text if len(text) <= length else text[:half] + CUT + text[-half:]
