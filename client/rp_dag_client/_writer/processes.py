"""Hooks on the ways in which a process ends, so that writers can flush first."""

import atexit
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import util as multiprocessing_util


def at_exit(callback: Callable[[], None]) -> None:
    """Like atexit, but also in multiprocessing's children, most of which skip atexit."""

    def register(function: Callable[[], None]) -> None:
        multiprocessing_util.Finalize(None, function, exitpriority=-100)  # After the others.

    atexit.register(callback)
    register(callback)
    # A child clears its finalisers as it starts, even those of modules that it has just imported.
    multiprocessing_util.register_after_fork(callback, register)


class SigtermHandler:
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
            if running.parent is not None:  # Else it is the main greenlet, and there may be no hub.
                hub = sys.modules[hubs].get_hub()
                if running is getattr(hub, "greenlet", hub):
                    spawn: Callable[..., object] = library.spawn
                    return spawn
    return None
