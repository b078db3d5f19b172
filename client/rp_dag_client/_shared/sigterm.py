"""The process's one SIGTERM handler: it lets writers and trigger caches finish, and then dies."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

# It starts its owner's last work without waiting, and returns a function that waits for that work.
Finish = Callable[[], Callable[[], None]]

_FINISHES: dict[object, Finish] = {}


def register(owner: object, finish: Finish) -> bool:
    """Leaves a program's own handler alone. False if only the main thread could install ours."""
    _FINISHES[owner] = finish
    # Process 1, as in a container, does not die of a signal that it has no handler for.
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and os.getpid() != 1:
        try:
            signal.signal(signal.SIGTERM, _handle)
        except ValueError:
            return False
    return True


def unregister(owner: object) -> None:
    _FINISHES.pop(owner, None)
    if not _FINISHES:
        _uninstall()


def _is_installed() -> bool:
    return signal.getsignal(signal.SIGTERM) is _handle


def _uninstall() -> None:
    if _is_installed():
        with suppress(ValueError):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _handle(number: int, frame: object) -> None:
    if not _is_installed():
        return  # A later handler calls the one before it. The end is for that one to decide.
    signal.signal(number, lambda *_: None)  # A second signal must not cut the last work short.
    if spawn := _spawner_if_in_event_loop():
        spawn(_die, number)
    else:
        _die(number)


def _die(number: int) -> None:
    try:
        # All start before any is waited for, so that their timeouts do not add up.
        for wait in [finish() for finish in list(_FINISHES.values())]:
            wait()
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


def _after_fork() -> None:
    """The parent finishes its own work. A child that starts none dies as promptly as ever."""
    _FINISHES.clear()
    _uninstall()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
