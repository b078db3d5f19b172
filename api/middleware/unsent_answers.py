"""A limit on the memory of large answers that their clients have not read yet.

With it, stalled readers add at most 160 MiB to a worker, plus three times the largest answer and
1 MiB for each reader. They never hold up a commit or an edit.
"""

import errno
import threading
import time
from collections.abc import Iterator

from api.responses import LargeBody
from domain.errors import UnavailableError

MAX_UNSENT_BYTES = 64 * 1024 * 1024

# A client that takes longer than this over one chunk gives way when another needs the room.
_STALLED_SECONDS = 1
# The wait is short, because the request keeps its concurrency slot while it waits.
_LONGEST_WAIT_SECONDS = 3
_CHECK_SECONDS = 0.05


class UnsentAnswers:
    def __init__(self) -> None:
        self._answers: set[_Answer] = set()
        self._lock = threading.Lock()

    def admit(self, body: LargeBody) -> Iterator[bytes]:
        """Wait until the others hold less than the limit, so an answer of any size has its turn."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if self._make_room():
                    self._answers.add(answer := _Answer(body))
                    return answer
            time.sleep(_CHECK_SECONDS)
        raise UnavailableError("service", "too many large answers are being sent")

    def _make_room(self) -> bool:
        self._answers = {answer for answer in self._answers if answer.body}
        for answer in sorted(self._answers, key=_Answer.stalled_seconds, reverse=True):
            if sum(each.memory() for each in self._answers) < MAX_UNSENT_BYTES:
                return True
            if answer.stalled_seconds() < _STALLED_SECONDS:
                return False
            answer.close()
        return True


class _Answer(Iterator[bytes]):
    """A WSGI body. The server closes it at its end; closing it earlier cuts the client off."""

    def __init__(self, body: LargeBody) -> None:
        self.body: LargeBody | None = body
        self._sending_since: float | None = time.monotonic()

    def __next__(self) -> bytes:
        self._sending_since = None  # The time that we take over a chunk is not the client's.
        if (body := self.body) is None:
            # The server then drops the connection, so the part sent cannot pass for the whole.
            raise ConnectionResetError(errno.ECONNRESET, "The client is too slow")
        chunk = next(body)
        self._sending_since = time.monotonic()
        return chunk

    def close(self) -> None:
        self.body = None

    def memory(self) -> int:
        return body.memory if (body := self.body) else 0

    def stalled_seconds(self) -> float:
        return time.monotonic() - since if (since := self._sending_since) else 0
