"""`@step`: a function as a node of the current run."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from rp_dag_client._writer.runs import current_run

_Function = TypeVar("_Function", bound=Callable[..., Any])


@overload
def step(name: _Function) -> _Function: ...
@overload
def step(name: str | None = None) -> Callable[[_Function], _Function]: ...
def step(name: Any = None) -> Any:
    """Log each call as a node, with its arguments and result. Without a run, only call it."""
    if callable(name):
        return _logged(name, None)
    return lambda function: _logged(function, name)


def _logged(function: _Function, name: str | None) -> _Function:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("@step cannot time a generator; open `run.node(...)` inside it")
    node_name = name or getattr(function, "__name__", type(function).__name__)
    arguments = _argument_namer(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        if (run := current_run()) is None:
            return function(*args, **kwargs)
        with run.node(node_name, arguments(args, kwargs)) as node:
            node.result = function(*args, **kwargs)
        return node.result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        if (run := current_run()) is None:
            return await function(*args, **kwargs)
        with run.node(node_name, arguments(args, kwargs)) as node:
            node.result = await function(*args, **kwargs)
        return node.result

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return cast(_Function, functools.wraps(function)(call_async if is_async else call))


def _argument_namer(
    function: Callable[..., Any],
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any] | None]:
    """Arguments go by name, so that `hide` finds them. `Signature.bind` costs more than a node."""
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else ""

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        named = dict(zip(names, args, strict=False), **kwargs)
        if len(args) > len(names):
            named[rest] = args[len(names) :]
        named.pop(receiver, None)
        return named or None

    return arguments
