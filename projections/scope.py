"""The scope of the request that this thread is answering.

The middleware sets it, and the few functions that load runs, counts and triggers apply it. So a
route gets the caller's view without asking for it. The projector has no request, and sees all.
"""

from contextvars import ContextVar

from domain.scope import UNSCOPED

request_scope = ContextVar("request_scope", default=UNSCOPED)
