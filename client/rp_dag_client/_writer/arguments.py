"""A call's arguments by name, so that secrets are found. `Signature.bind` is too slow."""

import inspect
from collections.abc import Callable
from typing import Any

from rp_dag_client._shared.secrets import is_secret_name

Namer = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any] | None]

_UNNAMED = "<not logged: one may be a secret, and a decorator hides which>"


def argument_namer(function: Callable[..., Any]) -> Namer:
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
