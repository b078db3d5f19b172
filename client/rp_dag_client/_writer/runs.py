"""Runs and nodes as users hold them. What they log is kept in `state.py`."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from types import CoroutineType, TracebackType
from typing import Any, ParamSpec, Self, TypeVar

from msgspec import Raw

from rp_dag_client._shared.chains import headers_for
from rp_dag_client._shared.text import as_text
from rp_dag_client._writer.delegation import keep_for_children, new_run_id
from rp_dag_client._writer.state import (
    NodeElsewhere,
    NodeState,
    RunKey,
    RunState,
    Scope,
    current,
    first_open,
    innermost,
    living_runs,
    node_around,
    open_run,
    wrapped,
)
from rp_dag_client._writer.values import freeze
from rp_dag_client._writer.warn_once import NO_RUN, warn_once, warned

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_NOT_FORKED = (
    "`run.wrap` cannot reach a process that was not forked during the run, so the steps and lines "
    "of that process are not logged. Pools do not fork by default from Python 3.14 on, nor on "
    "macOS or Windows. Use `run.delegate`, and open `log.run(..., parent=context)` in the worker"
)


def current_run() -> "Run | None":
    """The innermost run that is open in this task or thread."""
    state = open_run(current.get())
    return (state.handle() or Run(state)) if state else None


class _Block(ABC):
    """A node or a run. Nothing here waits, so `async with` is the same as `with`."""

    __slots__ = ("__weakref__", "_stated")

    _stated: object

    def fail(self, error: BaseException | str) -> None:
        """Have this end as failed, without raising. An exception that ends the block wins."""
        self._stated = "failed" if error is None else error

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None: ...

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)


class Node(_Block):
    """One step. Set `result` inside the block; it is read when the block ends."""

    __slots__ = ("_child_id", "_input", "_kind", "_name", "_run", "_state", "result")

    def __init__(
        self, run: RunState, name: str, input: Raw, kind: str = "node", child_id: str | None = None
    ) -> None:
        self.result: Any = None
        self._stated = None
        self._state: NodeState | None = None
        self._run = run
        self._name = name if type(name) is str and name.isascii() else as_text(name)
        self._input = input
        self._kind = kind
        self._child_id = child_id

    def __enter__(self) -> Self:
        if self._state is not None:
            self._state.is_open = False  # Each `with` is a new node, and replaces the last.
        self._state = NodeState.open(self._run, self._name, self._kind, self._input, self._child_id)
        innermost.set(self._state)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._state is not None:
            self._state.close(self.result, error, self._stated)


class Delegation(Node):
    """A `sub` node whose child run is logged elsewhere."""

    __slots__ = ()

    @property
    def context(self) -> str:
        """ASCII text to send along with the work, for `log.run(..., parent=context)`."""
        assert self._child_id is not None
        return self._run.as_parent(self._name, self._child_id).as_context()


class Run(_Block):
    """One execution of a workflow. Threads, tasks and forked children may share it."""

    def __init__(self, state: RunState) -> None:
        self.id = state.id
        self._state = state
        self._stated = None
        state.handle = weakref.ref(self)

    @property
    def failed(self) -> bool:
        """Whether it has ended as failed, by an exception or by `fail`."""
        return self._state.has_failed

    def node(self, name: str, input: object = None) -> Node:
        return Node(self._state, name, freeze(input, self._state.masker))

    def span(self, name: str, input: object = None) -> Node:
        """A node for a call to another system, logged as an OpenTelemetry span would be."""
        return Node(self._state, name, freeze(input, self._state.masker), "span")

    def sub(
        self,
        name: str,
        workflow: str,
        params: object = None,
        *,
        id: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> "ChildRun":
        """A node of this run that delegates to a new run."""
        parent = self._state.as_parent(as_text(name), id or new_run_id())
        child = RunState(self._state.settings, workflow, params, labels=labels, parent=parent)
        return ChildRun(child, Node(self._state, name, child.record.params, "sub", child.id))

    def delegate(self, name: str, input: object = None, *, id: str | None = None) -> Delegation:
        """A node for work done elsewhere. `id` is the id that its child run will have."""
        if masker := self._state.masker:
            keep_for_children(masker)
        child_id = as_text(id or new_run_id())
        return Delegation(self._state, name, freeze(input, masker), "sub", child_id)

    def label(self, labels: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Add or change labels. A value of None removes one."""
        self._state.label(labels, more)

    def wrap(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        """The function, with this run and its open node as current in any thread or fork."""
        return _InRun(self._state, node_around(self._state), function)

    def headers(self) -> dict[str, str]:
        """NATS headers for an event that this run publishes, to name it as the cause."""
        return headers_for(self.id, self._state.hops + 1)

    def __enter__(self) -> Self:
        self._state.open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._state.close(error, self._stated)


class ChildRun(Run):
    """A run and the `sub` node that waits for it. `result` becomes that node's result."""

    def __init__(self, state: RunState, node: Node) -> None:
        super().__init__(state)
        self.result: Any = None
        self._node = node

    def fail(self, error: BaseException | str) -> None:
        super().fail(error)
        self._node.fail(error)

    def __enter__(self) -> Self:
        self._node.__enter__()
        return super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        super().__exit__(kind, error, trace)
        self._node.result = self.result
        self._node.__exit__(kind, error, trace)


class _InRun:
    """What `Run.wrap` gives. Pickled, it finds its run in a process forked during that run."""

    def __init__(
        self, run: RunState | None, node: Scope | None, function: Callable[..., Any]
    ) -> None:
        self._run, self._node, self._function = run, node, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with self._as_current():
            result = self._function(*args, **kwargs)
        return self._awaited(result) if type(result) is CoroutineType else result

    def __reduce__(self) -> tuple[Any, ...]:
        run, node = self._run, first_open(self._node)
        if run and not run.seqs.is_shared:
            # No process has been forked. Saying so here spares a warning from each worker.
            run.warn(_NOT_FORKED)
            warn_once("not forked", _NOT_FORKED)
            run = None
        seq = node.seq if node and node.run is run else 0
        return _unpickled, (run and run.key, seq, self._function)

    async def _awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        with self._as_current():
            return await coroutine

    @contextmanager
    def _as_current(self) -> Iterator[None]:
        before = current.get(), wrapped.get(), innermost.get()
        # Its parent is the node in which it is called, or else the one in which it was wrapped.
        innermost.set(self._run and (node_around(self._run) or self._node or self._run))
        current.set(self._run)
        wrapped.set(self._run)
        try:
            yield
        finally:
            current.set(before[0])
            wrapped.set(before[1])
            innermost.set(before[2])


def _unpickled(key: RunKey | None, seq: int, function: Callable[..., Any]) -> _InRun:
    run = living_runs.get(key) if key else None
    if run is None:
        warned.add(NO_RUN)  # That warning would advise `run.wrap`.
        if key:
            warn_once("not forked", _NOT_FORKED)
    return _InRun(run, NodeElsewhere(run, seq, run) if run and seq else None, function)
