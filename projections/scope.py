"""The scope of the request that this thread is answering.

The middleware sets it, and the few functions that load runs, counts and triggers apply it. So a
route gets the caller's view without asking for it. The projector has no request, and sees all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from domain.scope import UNSCOPED

request_scope = ContextVar("request_scope", default=UNSCOPED)


def is_scoped() -> bool:
    """Whether the request sees only some workflows."""
    return request_scope.get().workflows is not None


@contextmanager
def unscoped() -> Iterator[None]:
    """For a judgement that must be the same for every caller, and that shows no text."""
    token = request_scope.set(UNSCOPED)
    try:
        yield
    finally:
        request_scope.reset(token)
