"""`@step`: anything callable as a node of the current run."""

import asyncio
import functools
import inspect
import re
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from types import CoroutineType, FunctionType, MethodType, SimpleNamespace
from typing import Any, TypeVar, cast, overload

from rp_dag_client._shared.secrets import is_secret_name
from rp_dag_client._writer.runs import Node
from rp_dag_client._writer.state import Scope, Suspendable, current, innermost, open_run
from rp_dag_client._writer.values import freeze
from rp_dag_client._writer.warn_once import NO_RUN, warn_once

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Makes the node for a call's arguments. With no run, it makes a stand-in that logs nothing.
_Open = Callable[[tuple[Any, ...], dict[str, Any]], AbstractContextManager[Any]]

# With a secret's name after it, as in `fetch_api_key`, the step's result is that secret.
_GETTER = re.compile(r"(?i)_?(get|fetch|load|read|create|generate|issue|refresh|rotate|decrypt)")

_Namer = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any] | None]

_UNNAMED = "<not logged: one may be a secret, and a decorator hides which>"


@overload
def step(name: _Function) -> _Function: ...
@overload
def step(name: str | None = None) -> Callable[[_Function], _Function]: ...
def step(name: Any = None) -> Any:
    """Log each call as a node, with its arguments and result. Without a run, only call it."""
    if name is None or isinstance(name, str):
        return lambda function: _logged(function, name)
    return _logged(name, None)


def _logged(function: Any, name: str | None) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(_logged(function.__func__, name))
    if not callable(function):
        raise TypeError(f"@step needs a name or something callable, not {type(function).__name__}")
    named = function.func if isinstance(function, functools.partial) else function
    open_node = _node_opener(function, name or getattr(named, "__name__", type(named).__name__))
    wrap = next((wrap for is_kind, wrap in _KINDS if _calls(function, is_kind)), _plain)
    call = wrap(function, open_node)
    # Only a function passes `inspect.iscoroutinefunction`, which frameworks ask of an async one.
    if isinstance(function, FunctionType) or wrap is not _plain:
        return functools.wraps(function)(call)
    return _CallableStep(function, call)


def _calls(function: Any, is_kind: Callable[[Any], bool]) -> bool:
    return is_kind(function) or is_kind(type(function).__call__)


class _GetterNode(Node):
    """The node of a step whose name may say that its result is a secret."""

    __slots__ = ()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        result, masker = self.result, self._run.masker
        if masker and type(result) in (str, bytes):
            result = masker.result_of(self._name, result)
        if self._state is not None:
            self._state.close(result, error, self._stated)


def _node_opener(function: Any, name: str) -> _Open:
    arguments = _argument_namer(function)
    node_type = _GetterNode if _GETTER.match(name) else Node
    no_run = (
        f"The step {name!r} found no run, so it is not logged. In a thread or a forked process, "
        "call it through `run.wrap(function)`. For any other process, use `run.delegate`"
    )

    def open_node(args: tuple[Any, ...], kwargs: dict[str, Any]) -> AbstractContextManager[Any]:
        if (run := open_run(current.get())) is None:
            warn_once(NO_RUN, no_run)
            return nullcontext(SimpleNamespace())
        return node_type(run, name, freeze(arguments(args, kwargs), run.masker))

    return open_node


def _plain(function: Any, open_node: _Open) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        scope, outside = open_node(args, kwargs), innermost.get()
        node, inside = scope.__enter__(), innermost.get()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            scope.__exit__(type(error), error, None)
            raise
        if type(result) is CoroutineType and isinstance(node, Node):
            innermost.set(outside)  # The caller may start others beside it.
            return _ending_with(result, node, inside)
        node.result = result
        scope.__exit__(None, None, None)
        return result

    return call


def _ending_with(
    coroutine: Coroutine[Any, Any, Any], node: Node, inside: Scope | None
) -> Coroutine[Any, Any, Any]:
    """For a plain function that returns a coroutine, as many decorators' wrappers do."""

    async def finish() -> Any:
        if_never_started.detach()
        try:
            with Suspendable():
                innermost.set(inside)
                node.result = await coroutine
        except BaseException as error:
            node.__exit__(type(error), error, None)
            raise
        node.__exit__(None, None, None)
        return node.result

    def abandon() -> None:
        coroutine.close()
        node.__exit__(None, asyncio.CancelledError("it was never awaited"), None)

    finishing = finish()
    cast(Any, finishing).__qualname__ = cast(Any, coroutine).__qualname__
    if_never_started = weakref.finalize(finishing, abandon)
    return finishing


def _coroutine(function: Any, open_node: _Open) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        with open_node(args, kwargs) as node:
            node.result = await function(*args, **kwargs)
        return node.result

    return call


def _generator(function: Any, open_node: _Open) -> Any:
    def logged(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Generator[Any, Any, Any]:
        with open_node(args, kwargs) as node:
            node.result = yield from function(*args, **kwargs)
        return node.result

    def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        # As `yield from`, but what the caller does between two items is not inside the node.
        inner, inside = logged(args, kwargs), Suspendable()
        advance: Callable[[Any], Any] = inner.send
        given = None
        while True:
            try:
                with inside:
                    item = advance(given)
            except StopIteration as stop:
                return stop.value
            try:
                advance, given = inner.send, (yield item)
            except GeneratorExit:
                with inside:
                    inner.close()
                raise
            except BaseException as error:
                advance, given = inner.throw, error

    return call


def _async_generator(function: Any, open_node: _Open) -> Any:
    async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inside = Suspendable()
        with ExitStack() as ending:
            with inside:
                ending.enter_context(open_node(args, kwargs))
            # What `yield from` would do, if there were an async one.
            inner = function(*args, **kwargs)
            advance = inner.asend(None)
            while True:
                try:
                    with inside:
                        item = await advance
                except StopAsyncIteration:
                    return
                try:
                    sent = yield item
                except GeneratorExit:
                    with inside:
                        await inner.aclose()
                    raise
                except BaseException as error:
                    advance = inner.athrow(error)
                else:
                    advance = inner.asend(sent)

    return call


_KINDS: list[tuple[Callable[[Any], bool], Callable[[Any, _Open], Any]]] = [
    (inspect.iscoroutinefunction, _coroutine),
    (inspect.isgeneratorfunction, _generator),
    (inspect.isasyncgenfunction, _async_generator),
]


class _CallableStep:
    """Stands for a callable that is no function, and keeps its attributes, like `cache_clear`."""

    def __init__(self, original: Any, call: Any) -> None:
        functools.update_wrapper(self, original, updated=())
        self._original, self._call = original, call

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_original"), name)

    def __get__(self, instance: object, owner: object = None) -> Any:
        binds = instance is not None and hasattr(type(self._original), "__get__")
        return MethodType(self, instance) if binds else self

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._original)

    def __mro_entries__(self, bases: object) -> tuple[Any]:
        return (self._original,)


def _argument_namer(function: Callable[..., Any]) -> _Namer:
    """Names a call's arguments, so that secrets are found. `Signature.bind` is too slow."""
    parameters = _parameters(function)
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names = [p.name for p in positional]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else ""
    # A decorator that supplies an argument itself may shift the others to the wrong names.
    may_misname = hasattr(function, "__wrapped__") and any(map(is_secret_name, names))
    required = {p.name for p in positional if p.default is p.empty} if may_misname else None

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        named = dict(zip(names, args, strict=False), **kwargs)
        if required and args and not required <= named.keys():
            return {"args": _UNNAMED, **kwargs}
        if len(args) > len(names):
            named[rest] = args[len(names) :]
        named.pop(receiver, None)
        return named or None

    return arguments


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Many built-in functions have no signature.
        return []
