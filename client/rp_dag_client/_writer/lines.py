"""The log lines of one node or run: the first, the last, and how many came between."""

from itertools import count

from rp_dag_client._shared.text import CUT
from rp_dag_client._writer.entries import Line, in_place_of
from rp_dag_client._writer.masking import Masker

FIRST_LINES, LAST_LINES = 50, 50
MAX_MESSAGE_LENGTH = 4_000
_MAX_MASKED_LENGTH = 64_000  # Masked before the cut, so that a long secret is learned whole.


class Lines:
    """It takes no lock, since signal handlers log too."""

    __slots__ = ("_lines", "_numbers", "has_news")

    def __init__(self) -> None:
        self.has_news = False  # Whether its entry is due to be sent again.
        self._numbers = count()
        # Each with its number, by slot. The last lines take turns in the slots after the first.
        self._lines: dict[int, tuple[int, Line]] = {}

    def add(self, line: Line) -> None:
        number = next(self._numbers)
        slot = number if number < FIRST_LINES else FIRST_LINES + number % LAST_LINES
        self._lines[slot] = number, line

    def kept(self) -> list[Line]:
        # A dict is copied in one step even without the GIL, while other threads add lines.
        numbered = sorted(self._lines.copy().values())
        lines = [line for _, line in numbered]
        if len(lines) > FIRST_LINES and (omitted := numbered[-1][0] + 1 - len(lines)):
            lines.insert(FIRST_LINES, in_place_of(omitted, lines[FIRST_LINES - 1].at))
        return lines


def message_of(text: str, masker: Masker | None) -> str:
    if masker:
        text = masker.text(_ends(text, _MAX_MASKED_LENGTH))
    return _ends(text, MAX_MESSAGE_LENGTH)


def _ends(text: str, length: int) -> str:
    """Without its middle, since a traceback ends in what matters most."""
    half = (length - len(CUT)) // 2
    return text if len(text) <= length else text[:half] + CUT + text[-half:]
