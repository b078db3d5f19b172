"""Starts and stops each writer's thread: after a fork, on close, at exit and on SIGTERM."""

import atexit
import logging
import os
import time
from collections.abc import Callable, Sequence
from multiprocessing import util as multiprocessing_util
from typing import TYPE_CHECKING

from rp_dag_client._shared import sigterm
from rp_dag_client._writer.backlog import Backlog

if TYPE_CHECKING:
    from rp_dag_client._writer.sender import Sender

log = logging.getLogger("rp_dag_client")

_OPEN: set["Lifecycle"] = set()


class Lifecycle:
    """One writer's thread. There is none in a forked child until that child logs something."""

    def __init__(
        self,
        backlog: Backlog,
        new_sender: Callable[[], "Sender"],
        exit_timeout: float,
        flush_on_sigterm: bool,
    ) -> None:
        self.backlog = backlog
        self.exit_timeout = exit_timeout
        self.flush_on_sigterm = self.needs_handler = flush_on_sigterm
        self.sender: Sender | None = None
        self._new_sender = new_sender

    def start(self) -> None:
        self.sender = self._new_sender()
        _OPEN.add(self)
        self.install_handler()

    def install_handler(self) -> None:
        """Only the main thread can install it, so each run tries until that is settled."""
        if self.needs_handler:
            self.needs_handler = not sigterm.register(self, self._on_sigterm)

    def start_last_flush(self) -> Callable[[], None]:
        """Returns a function that waits for the flush, until `exit_timeout` from now."""
        if not (sender := self.sender):
            return lambda: None
        deadline, done = time.monotonic() + self.exit_timeout, sender.flush()

        def wait() -> None:
            if not done.wait(deadline - time.monotonic()) and (left := sender.waiting):
                log.warning("%d entries are uncommitted; the next start sends those cached", left)

        return wait

    def forget_parent(self) -> None:
        """After a fork: the parent sends what was queued, and the child has no sender thread."""
        self.backlog.start_afresh(self._start_in_child)
        if self.sender:
            self.sender.disown()
        self.sender = None
        self.needs_handler = self.flush_on_sigterm

    def _on_sigterm(self) -> Callable[[], None]:
        self.backlog.abandon_put()
        return self.start_last_flush()

    def _start_in_child(self) -> None:
        try:
            self.sender = self._new_sender()
        except RuntimeError:  # No thread can start while the process exits.
            return
        self.install_handler()


def _at_exit(callback: Callable[[], None]) -> None:
    """Like atexit, but also in multiprocessing's children, most of which skip atexit."""

    def register(function: Callable[[], None]) -> None:
        # This priority runs it after the other finalisers.
        multiprocessing_util.Finalize(None, function, exitpriority=-100)

    atexit.register(callback)
    register(callback)
    # A child clears its finalisers as it starts, even those of modules that it has just imported.
    multiprocessing_util.register_after_fork(callback, register)


def close(writers: Sequence[Lifecycle]) -> None:
    # The writers flush side by side, so that their timeouts do not add up.
    for wait in [writer.start_last_flush() for writer in writers if writer in _OPEN]:
        wait()
    for writer in _OPEN.intersection(writers):
        _OPEN.discard(writer)
        writer.needs_handler = False
        sigterm.unregister(writer)
        if writer.sender:
            writer.sender.stop()


def _close_all() -> None:
    close(list(_OPEN))


def _after_fork() -> None:
    for writer in _OPEN:
        writer.forget_parent()


_at_exit(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
