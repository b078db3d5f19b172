"""Tokens for a service that was started with the settings in SECURED."""

import copy

from domain.scope import Scope
from infra.tokens import Tokens

SECURED = {"ACCESS_JWT_SECRET": "a-secret-of-at-least-thirty-two-bytes"}


def token(role="operator", subject="someone", workflows=None, owners=None):
    scope = Scope(*(None if own is None else frozenset(own) for own in (workflows, owners)))
    return Tokens(SECURED, None).mint(role, subject, 600, scope)


def signed_in(api, role="operator", subject="someone", workflows=None, owners=None):
    """Another caller of the same service, with a token of its own."""
    caller = copy.copy(api)
    caller.headers = {"Authorization": f"Bearer {token(role, subject, workflows, owners)}"}
    return caller
