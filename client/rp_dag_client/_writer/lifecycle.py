"""Starts and stops each writer's thread: after a fork, on close, at exit and on SIGTERM."""

import atexit
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import util as multiprocessing_util
from typing import TYPE_CHECKING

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
            self.needs_handler = not _SIGTERM.install()

    def forget_parent(self) -> None:
        """After a fork: the parent sends what was queued, and the child has no sender thread."""
        self.backlog.start_afresh(self._start_in_child)
        if self.sender:
            self.sender.disown()
        self.sender = None
        self.needs_handler = self.flush_on_sigterm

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


class _SigtermHandler:
    """Calls `before_death`, then lets the signal kill the process as it would have."""

    def __init__(self, before_death: Callable[[], None]) -> None:
        self._before_death = before_death

    def install(self) -> bool:
        """Leaves a program's own handler alone. False if only the main thread could do it."""
        # Process 1, as in a container, does not die of a signal that it has no handler for.
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and os.getpid() != 1:
            try:
                signal.signal(signal.SIGTERM, self)
            except ValueError:
                return False
        return True

    def uninstall(self) -> None:
        if self._is_installed():
            with suppress(ValueError):
                signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _is_installed(self) -> bool:
        return signal.getsignal(signal.SIGTERM) is self

    def __call__(self, number: int, frame: object) -> None:
        if not self._is_installed():
            return  # A later handler calls the one before it. The end is for that one to decide.
        signal.signal(number, lambda *_: None)  # A second signal must not cut the flush short.
        if spawn := _spawner_if_in_event_loop():
            spawn(self._die, number)
        else:
            self._die(number)

    def _die(self, number: int) -> None:
        try:
            self._before_death()
        finally:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)


def _spawner_if_in_event_loop() -> Callable[..., object] | None:
    """An idle gevent or eventlet program gets signals in its event loop, which must not wait."""
    for package, hubs in (("gevent", "gevent.hub"), ("eventlet", "eventlet.hubs")):
        if (library := sys.modules.get(package)) and hubs in sys.modules:
            running = sys.modules["greenlet"].getcurrent()
            if running.parent is not None:  # The main greenlet has no parent, and may have no hub.
                hub = sys.modules[hubs].get_hub()
                if running is getattr(hub, "greenlet", hub):
                    spawn: Callable[..., object] = library.spawn
                    return spawn
    return None


def _flush_at_end(writers: Sequence[Lifecycle]) -> None:
    """Flushes the writers side by side, so that their timeouts do not add up."""
    began = time.monotonic()
    flushes = [(w.exit_timeout, w.sender, w.sender.flush()) for w in writers if w.sender]
    for timeout, sender, done in flushes:
        if not done.wait(began + timeout - time.monotonic()) and (waiting := sender.waiting):
            log.warning("%d entries are uncommitted; the next start sends those cached", waiting)


def close(writers: Sequence[Lifecycle]) -> None:
    _flush_at_end([writer for writer in writers if writer in _OPEN])
    for writer in _OPEN.intersection(writers):
        _OPEN.discard(writer)
        writer.needs_handler = False
        if writer.sender:
            writer.sender.stop()
    if not any(writer.flush_on_sigterm for writer in list(_OPEN)):
        _SIGTERM.uninstall()


def _close_all() -> None:
    close(list(_OPEN))


def _before_death() -> None:
    writers = [writer for writer in list(_OPEN) if writer.flush_on_sigterm]
    for writer in writers:
        writer.backlog.abandon_put()
    _flush_at_end(writers)


def _after_fork() -> None:
    _SIGTERM.uninstall()  # A child that never logs dies as promptly as ever.
    for writer in _OPEN:
        writer.forget_parent()


_SIGTERM = _SigtermHandler(_before_death)
_at_exit(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
