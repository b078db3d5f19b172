"""Who may call what. A grant gives modes on one of the original's methods, or on all."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from domain.errors import ForbiddenError
from domain.scope import NOTHING, UNSCOPED, Scope


class Right(NamedTuple):
    method: str
    mode: str

    def __str__(self) -> str:
        return f"dag/{self.method}({self.mode})"


# The modes are the original's, which asks for `w` on three methods that only read.
READ_WORKFLOWS = Right("listWorkflows", "r")
READ_TRIGGERS = Right("listTriggers", "r")
READ_ACTIVE_TRIGGERS = Right("activeTriggers", "w")
READ_HISTORY = Right("listTriggerHistory", "r")
READ_RUNS = Right("listExecutions", "r")
READ_TREES = Right("executionTree", "w")
READ_STATS = Right("stats", "r")
DESCRIBE_SELECTION = Right("describeSelection", "r")
INSPECT_SELECTION = Right("inspectSelection", "w")
COMMIT = Right("commitLog", "w")
CREATE = Right("createTrigger", "w")
UPDATE = Right("updateTrigger", "w")
DELETE = Right("deleteTrigger", "w")
PIN = Right("pinExecution", "w")
ERASE = Right("eraseExecution", "w")
RESOLVE = Right("resolveError", "w")

EDITS = {"created": CREATE, "updated": UPDATE, "deleted": DELETE}

_VIEWER = (
    READ_WORKFLOWS,
    READ_TRIGGERS,
    READ_ACTIVE_TRIGGERS,
    READ_RUNS,
    READ_TREES,
    READ_STATS,
    DESCRIBE_SELECTION,
    INSPECT_SELECTION,
)
ROLES = {
    "runtime": (COMMIT, READ_WORKFLOWS, READ_TRIGGERS, READ_ACTIVE_TRIGGERS),
    "deployer": (READ_WORKFLOWS, READ_TRIGGERS, *EDITS.values()),
    "operator": (*_VIEWER, READ_HISTORY, *EDITS.values(), PIN, ERASE, RESOLVE),
    "auditor": (*_VIEWER, READ_HISTORY),
    "viewer": _VIEWER,
    "monitor": (READ_STATS, READ_WORKFLOWS),
}
RIGHTS = (*ROLES["operator"], COMMIT)

_WILDCARDS = ("*", "all")
_LISTED_GRANT = re.compile(r"([^/()]+)/([^/()]+)(?:\(([a-z]*)\))?")


@dataclass(frozen=True)
class Caller:
    """Each right has its own scope: someone may view every team's work and edit only one's."""

    subject: str
    scopes: Mapping[Right, Scope]

    @property
    def rights(self) -> frozenset[Right]:
        return frozenset(self.scopes)

    def scope_of(self, *any_of: Right) -> Scope:
        return reduce(Scope.union, (self.scopes.get(right, NOTHING) for right in any_of), NOTHING)

    def require(self, *any_of: Right) -> None:
        if not self.rights:  # Most often a wrong claim name or role map, not one missing grant.
            raise ForbiddenError(
                "The token is valid, but none of its grants or roles gives a right in rp-dag"
            )
        if self.rights.isdisjoint(any_of):
            wanted = " or ".join(map(str, any_of)) or "a right that nobody has"
            raise ForbiddenError(f"This needs {wanted}, which the token does not grant")


# With no key configured, every request comes from this caller.
ANYONE = Caller("anonymous", dict.fromkeys(RIGHTS, UNSCOPED))


class MappedRoles(NamedTuple):
    """What one of a provider's roles or groups is here."""

    roles: Sequence[str]
    scope: Scope = UNSCOPED


@dataclass(frozen=True)
class ClaimRules:
    """Where a token holds its grants and its provider's roles, and what those roles are here."""

    grants_claim: str
    roles_claim: str
    role_map: Mapping[str, MappedRoles]

    def scopes(
        self, claims: Mapping[str, object], more: Iterable[Right] = ()
    ) -> dict[Right, Scope]:
        """Groups add up for each right that they give. The token's own claims limit them all."""
        granted = rights_in(claim_at(claims, self.grants_claim)).union(more)
        scopes = dict.fromkeys(granted, UNSCOPED)
        for name in _strings(claim_at(claims, self.roles_claim)):
            roles, scope = self.role_map.get(name, MappedRoles(()))
            for right in (right for role in roles for right in ROLES[role]):
                scopes[right] = scope.union(scopes.get(right, NOTHING))
        limit = _claimed_scope(claims)
        return {right: scope.intersection(limit) for right, scope in scopes.items()}


def _claimed_scope(claims: Mapping[str, object]) -> Scope:
    """A claim that is malformed allows nothing."""
    workflows, owners = (
        frozenset(_strings(claims[name])) if name in claims else None
        for name in ("workflows", "owners")
    )
    return Scope(workflows, owners)


def has_scope(claim: object, scope: str) -> bool:
    """OAuth lists scopes with spaces between them; some providers use an array."""
    return scope in _strings(claim) or (isinstance(claim, str) and scope in claim.split(" "))


def claim_at(claims: object, path: str) -> object:
    """The claim at a dotted path. A claim's own name may hold dots too, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    for name, inner in claims.items():
        if path.startswith(f"{name}.") and (found := claim_at(inner, path[len(name) + 1 :])):
            return found
    return None


def _strings(claim: object) -> list[str]:
    return [item for item in (claim if isinstance(claim, list) else [claim]) if type(item) is str]


def rights_in(perm: object) -> frozenset[Right]:
    """What a token's claim of grants gives. Whatever is malformed in it grants nothing."""
    return frozenset(
        right
        for service, method, modes in _grants(perm)
        for right in RIGHTS
        if service in ("dag", *_WILDCARDS)
        and method in (right.method.lower(), *_WILDCARDS)
        and re.fullmatch("[rwx]+", modes)
        and right.mode in modes
    )


def _grants(perm: object) -> Iterator[tuple[str, str, str]]:
    """Each grant in the claim, as its service, method and modes in lower case."""
    for listed in perm if isinstance(perm, list) else ():
        if isinstance(listed, str) and (match := _LISTED_GRANT.fullmatch(listed.strip().lower())):
            yield match[1], match[2], "rw" if match[3] is None else match[3]
    for kind, services in _members(perm):
        for service, methods in _members(services) if kind in ("rp", *_WILDCARDS) else ():
            for method, modes in _members({"*": methods} if isinstance(methods, str) else methods):
                if isinstance(modes, str):
                    yield service, method, modes.lower()


def _members(value: object) -> list[tuple[str, object]]:
    return [(key.lower(), item) for key, item in value.items()] if isinstance(value, dict) else []
