"""An identity provider's signing keys, kept up to date from its JWKS URL."""

import logging
import math
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import jwt
import msgspec
from jwt.types import JWKDict

from infra.download import download

log = logging.getLogger(__name__)

PUBLIC_ALGORITHMS = ("EdDSA", "ES256", "RS256")

_FETCH_TIMEOUT_SECONDS = 5
_MAX_ANSWER_BYTES = 2**20
# Fetches for unknown key ids, and retries while the provider fails, are at least this far apart.
_COOLDOWN_SECONDS = 5
_CALLER_WAIT_SECONDS = 2


class ProviderKeys:
    """One thread in each worker does all the fetching, so a known key never waits for it.

    PyJWT's own client is not used: it fetches in the caller's thread, under a lock that every
    caller needs, and stops serving keys that have expired while the provider is down.
    """

    def __init__(self, url: str, refresh_seconds: float) -> None:
        self._url = url
        self._refresh_seconds = refresh_seconds
        self._published: list[JWKDict] | None = None
        self._keys: dict[str, jwt.PyJWK] = {}
        self.version = 0  # Rises when the keys change.
        self.failing = False
        self._lock = threading.Lock()
        self._requests: SimpleQueue[threading.Event] = SimpleQueue()
        self._asked_at = -math.inf
        self._answered = threading.Event()
        self._answered.set()

    def start(self) -> None:
        """Fetch at once, so that even an idle worker has the keys when an outage begins."""
        self._requests.put(threading.Event())
        threading.Thread(target=self._follow, name="provider-keys", daemon=True).start()

    def find(self, key_id: str) -> jwt.PyJWK | None:
        if key_id not in self._keys:
            self._ask_provider()
        return self._keys.get(key_id)

    def _ask_provider(self) -> None:
        """Callers share one fetch. They wait for it briefly, and only if the last one worked."""
        with self._lock:
            now = time.monotonic()
            if self._answered.is_set() and now - self._asked_at >= _COOLDOWN_SECONDS:
                self._asked_at, self._answered = now, threading.Event()
                self._requests.put(self._answered)
            answered, seconds = self._answered, self._asked_at + _CALLER_WAIT_SECONDS - now
        if not self.failing:
            answered.wait(seconds)

    def _follow(self) -> None:
        while True:
            answered = threading.Event()
            pause = min(self._refresh_seconds, _COOLDOWN_SECONDS if self.failing else math.inf)
            with suppress(Empty):
                answered = self._requests.get(timeout=pause)
            try:
                self._fetch()
            except Exception as error:  # Whatever the provider sent, the next fetch must happen.
                if not self.failing:
                    log.warning("ACCESS_JWT_JWKS_URL cannot be read: %.200s", error)
                self.failing = True
            else:
                if self.failing:
                    log.info("ACCESS_JWT_JWKS_URL can be read again")
                self.failing = False
            answered.set()

    def _fetch(self) -> None:
        answer = download(self._url, _FETCH_TIMEOUT_SECONDS, _MAX_ANSWER_BYTES)
        published = msgspec.json.decode(answer, type=dict).get("keys")
        if not isinstance(published, list):
            raise ValueError('its answer has no "keys"; use the provider\'s jwks_uri')
        if published != self._published:
            # The keys are set first, so that whoever reads the new version gets the new keys.
            self._keys, self._published = _signing_keys(published), published
            self.version += 1
            if not self._keys:
                log.warning("ACCESS_JWT_JWKS_URL lists no public EdDSA, ES256 or RS256 signing key")


def _signing_keys(published: list[JWKDict]) -> dict[str, jwt.PyJWK]:
    try:
        keys = jwt.PyJWKSet(published).keys
    except jwt.PyJWKSetError:
        return {}
    return {
        key.key_id: key
        for key in keys
        if key.key_id
        and key.algorithm_name in PUBLIC_ALGORITHMS
        and key.public_key_use in ("sig", None)
        and not is_private(key)
    }


def is_private(key: jwt.PyJWK) -> bool:
    return hasattr(key.key, "public_key")
