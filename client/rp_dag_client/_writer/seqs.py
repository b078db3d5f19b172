"""Node numbers that stay unique when a process forks in the middle of a run."""

import logging
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from itertools import count, repeat

MAX_SEQ = 999_999

log = logging.getLogger("rp_dag_client")


class Seqs:
    """`next(seqs.numbers)` gives a new seq. Nodes up to `inherited` are another process's."""

    __slots__ = ("_file", "inherited", "numbers")

    def __init__(self) -> None:
        self.numbers: Iterator[int] = count(1)
        self.inherited = -1  # With -1, even the run's own record (seq 0) belongs to this process.
        self._file: _FileCounter | None = None

    @property
    def is_shared(self) -> bool:
        """Whether a forked process may be drawing from these numbers."""
        return self._file is not None

    def last(self) -> int:
        if self._file:
            return self._file.move(0)
        last = next(self.numbers) - 1
        # Reading the count used up a seq. Give it back, so that a late node leaves no gap.
        self.numbers = count(last + 1)
        return last

    def share(self) -> int:
        """Before a fork: go on with a counter that both processes will hold. Gives the last seq."""
        if self._file is None:
            self._file = file = _FileCounter()
            private, self.numbers = self.numbers, file
            file.start_after(next(private) - 1)
        return self.last()

    def inherit(self, last: int | None) -> None:
        """In the child of a fork. `last` is what `share` gave, or None if it was not called."""
        if last is None:
            self.inherited, self.numbers = MAX_SEQ, map(_refuse, repeat(None))
        else:
            self.inherited = last


def _refuse(_: None) -> int:
    log.warning("A node is not logged: its run was not shared with this forked process")
    return 0


class _FileCounter(Iterator[int]):
    """The offset of an empty file. Forked processes share it, and POSIX makes a seek atomic.

    So there is no lock that a killed process could leave held, and nothing is written.
    """

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._started = threading.Event()

    def start_after(self, last: int) -> None:
        os.lseek(self._descriptor, last, os.SEEK_SET)
        self._started.set()

    def move(self, by: int) -> int:
        if not self._started.is_set():
            self._started.wait(1)
        try:
            return os.lseek(self._descriptor, by, os.SEEK_CUR)
        except OSError:  # The child has closed the descriptors that it inherited.
            return _refuse(None)

    def __next__(self) -> int:
        return self.move(1)
