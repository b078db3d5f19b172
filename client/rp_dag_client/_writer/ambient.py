"""Which run is current in a task, a thread or a forked process."""

import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from types import CoroutineType
from typing import Any, Protocol
from weakref import WeakValueDictionary

from rp_dag_client._writer.nesting import Nested, NodeElsewhere, first_open, innermost, node_around
from rp_dag_client._writer.seqs import Seqs

_MAX_RUNS_SHARED_BY_A_FORK = 64  # Each takes a file descriptor.

# A run's id, and the process and the order in which it was made. Ids alone may be reused.
Handle = tuple[str, int, int]


class AmbientRun(Protocol):
    id: str
    _handle: Handle
    _is_open: bool
    _outer: Any
    _seqs: Seqs


current: ContextVar[AmbientRun | None] = ContextVar("rp_dag_run", default=None)
_handed_on: ContextVar[AmbientRun | None] = ContextVar("rp_dag_handed_on", default=None)
_alive: WeakValueDictionary[Handle, AmbientRun] = WeakValueDictionary()
_numbers = count()
_forking = threading.local()


def register(run: AmbientRun) -> Handle:
    handle = run.id, os.getpid(), next(_numbers)
    _alive[handle] = run
    return handle


def nearest_open(run: AmbientRun | None) -> Any:
    # A task keeps the context that it began in, and may outlive that run.
    while run is not None and not run._is_open and run is not _handed_on.get():
        run = run._outer
    return run


class InRun:
    """What `Run.wrap` gives. Pickled, it finds its run in a process forked during that run."""

    def __init__(self, run: Any, node: Nested | None, function: Callable[..., Any]) -> None:
        self._run, self._node, self._function = run, node, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with self._as_current():
            result = self._function(*args, **kwargs)
        return self._awaited(result) if type(result) is CoroutineType else result

    def __reduce__(self) -> tuple[Any, ...]:
        node = first_open(self._node)
        seq = node._seq if node and node._run is self._run else 0
        return _unpickled, (self._run and self._run._handle, seq, self._function)

    async def _awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        with self._as_current():
            return await coroutine

    @contextmanager
    def _as_current(self) -> Iterator[None]:
        before = current.get(), _handed_on.get(), innermost.get()
        # The node in which it is called, or else the one in which it was wrapped.
        innermost.set(self._run and (node_around(self._run) or self._node or self._run))
        current.set(self._run)
        _handed_on.set(self._run)
        try:
            yield
        finally:
            current.set(before[0])
            _handed_on.set(before[1])
            innermost.set(before[2])


def _unpickled(handle: Handle | None, seq: int, function: Callable[..., Any]) -> InRun:
    run: Any = _alive.get(handle) if handle else None
    return InRun(run, NodeElsewhere(run, seq) if run and seq else None, function)


def _living_runs() -> list[AmbientRun]:
    # valuerefs() copies in one step, while other threads may be making runs.
    return [run for reference in _alive.valuerefs() if (run := reference()) is not None]


def _before_fork() -> None:
    _forking.last_seqs = last_seqs = {}
    own = nearest_open(current.get())
    runs = sorted((r for r in _living_runs() if r._is_open), key=lambda run: run is own)
    for run in runs[-_MAX_RUNS_SHARED_BY_A_FORK:]:
        with suppress(OSError):  # Unshared, the child warns of each node.
            last_seqs[id(run)] = run._seqs.share()


def _after_fork_in_child() -> None:
    current.set(None)  # This may be a pool's worker, which will work for other runs too.
    innermost.set(None)
    for run in _living_runs():
        run._seqs.inherit(_forking.last_seqs.get(id(run)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
