"""Bearer tokens: checking them, and minting them from the shared secret."""

import logging
import time
import warnings
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

import jwt
import msgspec

from domain.access import ROLES, Caller, ClaimRules, MappedRoles, claim_at, has_scope, rights_in
from domain.errors import InvalidError, SetupError, UnauthorizedError, quoted
from domain.scope import UNSCOPED, Scope
from domain.times import duration_ms
from domain.triggers.names import check_owner
from infra.provider_keys import PUBLIC_ALGORITHMS, ProviderKeys, is_private

log = logging.getLogger(__name__)

_SAFE_SECRET_BYTES = 32
# How far ahead an issuer's clock may be, for `nbf`. `exp` is held to the second.
_CLOCK_SKEW_SECONDS = 60

# The claims by which providers mark a token that they sign but do not mean for an API.
_NOT_FOR_ACCESS = {
    "token_use": ("id",),  # Cognito
    "typ": ("ID", "Refresh", "Offline", "Logout"),  # Keycloak
    "tokenName": ("id_token", "refresh_token"),  # PingAM, once ForgeRock
    "tok_type": ("IT",),  # Oracle
}

# _check_secret warns of a short secret once, at start; PyJWT would do so for every token.
warnings.filterwarnings("ignore", category=jwt.InsecureKeyLengthWarning)


class Tokens:
    def __init__(self, environ: Mapping[str, str], scope: str | None) -> None:
        self._secret = environ.get("ACCESS_JWT_SECRET", "").encode(errors="surrogateescape")
        self._keys = _public_keys(environ.get("ACCESS_JWT_PUBLIC_JWKS", "").strip())
        self._issuer = environ.get("ACCESS_JWT_ISSUER") or None
        self._audience = environ.get("ACCESS_JWT_AUDIENCE") or None
        self._scope = scope
        self._provider = _provider_keys(environ)
        self._rules = _claim_rules(environ)
        named = environ.get("ACCESS_JWT_ACTOR_CLAIM", "").split(",")
        self._actor_claims = [*filter(None, map(str.strip, named)), "sub"]
        self.required = bool(self._secret or self._keys or self._provider)
        # Results are cached, since a runtime sends the same token with every commit.
        self._verified = lru_cache(maxsize=1024)(self._verify)
        if self._secret:
            _check_secret(self._secret)

    def follow_provider(self) -> None:
        """Call it in each worker: it starts a thread, which a fork would lose."""
        if self._provider:
            self._provider.start()

    def caller(self, token: str) -> Caller:
        caller, expires = self._verified(token, self._provider.version if self._provider else 0)
        if expires <= time.time():
            raise UnauthorizedError("The token has expired")
        return caller

    def mint(self, role: str, subject: str, seconds: float, scope: Scope = UNSCOPED) -> str:
        if not self._secret:
            raise SetupError("ACCESS_JWT_SECRET is not set; tokens are signed with it")
        now = int(time.time())
        claims = {
            "sub": subject,
            "iat": now,
            "exp": now + round(seconds),
            "perm": [str(r) for r in ROLES[role]],
        }
        claims |= {name: sorted(own) for name, own in scope._asdict().items() if own is not None}
        optional = {"iss": self._issuer, "aud": self._audience, "scope": self._scope}
        return jwt.encode(claims | {k: v for k, v in optional.items() if v}, self._secret, "HS256")

    def _verify(self, token: str, _keys_version: int) -> tuple[Caller, int]:
        """The version is part of the cache's key, so that no result outlives a removed key."""
        try:
            key, algorithm = self._key_for(jwt.get_unverified_header(token))
            claims = jwt.decode(
                token,
                key,
                [algorithm],
                # `iat` is not checked, or an issuer whose clock is ahead would lock everyone out.
                {"require": ["exp"], "verify_aud": False, "verify_sub": False, "verify_iat": False},
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except jwt.ExpiredSignatureError:
            raise UnauthorizedError("The token has expired") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = "it is not a well-formed JWT" if type(error) is jwt.DecodeError else error
            raise UnauthorizedError(
                f"The token is not valid: {cause!s:.100}".encode(errors="replace").decode()
            ) from None
        if any(claims.get(name) in marks for name, marks in _NOT_FOR_ACCESS.items()):
            raise UnauthorizedError("Send the provider's access token, not an ID or refresh token")
        if self._audience and self._audience not in _audiences(claims):
            raise UnauthorizedError("The token is for another audience")
        if self._scope and not has_scope(claims.get("scope"), self._scope):
            raise UnauthorizedError("The token is for another scope")
        # What `mint` made stays good, whichever claim a provider uses.
        minted = rights_in(claims.get("perm")) if algorithm == "HS256" else ()
        return Caller(self._actor(claims), self._rules.scopes(claims, minted)), int(claims["exp"])

    def _actor(self, claims: Mapping[str, object]) -> str:
        for name in self._actor_claims:
            if isinstance(actor := claim_at(claims, name), str) and actor.strip():
                return actor.encode(errors="replace").decode()
        raise UnauthorizedError(
            f"The token names nobody in {' or '.join(self._actor_claims)}; "
            "ACCESS_JWT_ACTOR_CLAIM can name another claim"
        )

    def _key_for(self, header: Mapping[str, object]) -> tuple[bytes | jwt.PyJWK, str]:
        """The key decides the algorithm; a token only chooses among keys."""
        if header.get("alg") == "HS256" and self._secret:
            return self._secret, "HS256"
        if key := self._keys.get(str(header.get("kid"))):
            return key, key.algorithm_name
        if self._provider and "kid" in header and header.get("alg") in PUBLIC_ALGORITHMS:
            if key := self._provider.find(str(header["kid"])):
                return key, key.algorithm_name
            if self._provider.failing:
                raise jwt.InvalidKeyError("its kid is unknown, and the provider cannot be read")
        raise jwt.InvalidKeyError("no key is configured for its alg and kid")


def _audiences(claims: Mapping[str, object]) -> list[object]:
    if "aud" not in claims and claims.get("token_use") == "access":
        return [claims.get("client_id")]  # Where Cognito's access tokens name their application.
    audience = claims.get("aud")
    return audience if isinstance(audience, list) else [audience]


def _provider_keys(environ: Mapping[str, str]) -> ProviderKeys | None:
    if not (url := environ.get("ACCESS_JWT_JWKS_URL", "").strip()):
        return None
    if not _is_http_url(url):
        raise SetupError("ACCESS_JWT_JWKS_URL must be an https:// or http:// URL with no password")
    if not (environ.get("ACCESS_JWT_ISSUER") and environ.get("ACCESS_JWT_AUDIENCE")):
        raise SetupError(
            "ACCESS_JWT_JWKS_URL needs ACCESS_JWT_ISSUER and ACCESS_JWT_AUDIENCE, since a provider "
            "signs for other tenants and applications with the same keys"
        )
    refresh = environ.get("ACCESS_JWT_JWKS_REFRESH") or "1m"
    if not 1 <= (seconds := (duration_ms(refresh) or 0) / 1000) <= 24 * 3600:
        raise SetupError(f"ACCESS_JWT_JWKS_REFRESH must be from 1s to 24h, not {quoted(refresh)}")
    return ProviderKeys(url, seconds)


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("https", "http") and has_address and parts.username is None


class _ScopedRoles(msgspec.Struct, forbid_unknown_fields=True):
    """Both lists are required, since a forgotten one would give every team's runs or triggers."""

    role: str | list[str]
    workflows: frozenset[str]
    owners: frozenset[str]


_ROLE_MAP = msgspec.json.Decoder(dict[str, str | list[str] | _ScopedRoles])


def _mapped(given: str | list[str] | _ScopedRoles) -> MappedRoles:
    if isinstance(given, _ScopedRoles):
        scope = Scope(given.workflows, frozenset(map(check_owner, given.owners)))
        return MappedRoles(_mapped(given.role).roles, scope)
    return MappedRoles([given] if isinstance(given, str) else given)


def _claim_rules(environ: Mapping[str, str]) -> ClaimRules:
    roles_claim = environ.get("ACCESS_JWT_ROLES_CLAIM")
    document = environ.get("ACCESS_JWT_ROLE_MAP", "").strip()
    if roles_claim and not document:
        raise SetupError("ACCESS_JWT_ROLES_CLAIM needs ACCESS_JWT_ROLE_MAP")
    try:
        given = _ROLE_MAP.decode(document or "{}")
        role_map = {name: _mapped(ours) for name, ours in given.items()}
    except (msgspec.DecodeError, UnicodeError, InvalidError) as error:
        raise SetupError(
            'ACCESS_JWT_ROLE_MAP must be a JSON object such as {"admins": "operator", "billing": '
            f'{{"role": "viewer", "workflows": ["billing/*"], "owners": ["billing"]}}}}: {error}'
        ) from None
    if unknown := {role for ours in role_map.values() for role in ours.roles} - ROLES.keys():
        raise SetupError(
            f"ACCESS_JWT_ROLE_MAP names {quoted(min(unknown))}; the roles are {', '.join(ROLES)}"
        )
    grants_claim = environ.get("ACCESS_JWT_GRANTS_CLAIM") or "perm"
    return ClaimRules(grants_claim, roles_claim or "roles", role_map)


def _check_secret(secret: bytes) -> None:
    try:
        jwt.encode({}, secret, "HS256")
    except jwt.InvalidKeyError:
        raise SetupError("ACCESS_JWT_SECRET must be a shared secret, not a public key") from None
    if len(secret) < _SAFE_SECRET_BYTES:
        log.warning("ACCESS_JWT_SECRET is under %d bytes, so it can be guessed", _SAFE_SECRET_BYTES)


def _public_keys(document: str) -> dict[str, jwt.PyJWK]:
    if not document:
        return {}
    try:
        keys = jwt.PyJWKSet.from_json(document).keys
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        keys = []
    usable = {k.key_id: k for k in keys if k.key_id and k.algorithm_name in PUBLIC_ALGORITHMS}
    if not usable or any(is_private(key) for key in usable.values()):
        raise SetupError(
            'ACCESS_JWT_PUBLIC_JWKS must be {"keys": [...]} with public EdDSA, ES256 or RS256 '
            "keys, each with a kid"
        )
    return usable
