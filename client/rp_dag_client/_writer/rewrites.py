"""Entries that were sent before their run learned a secret that they hold."""

from collections import OrderedDict
from collections.abc import Mapping

from rp_dag_client._writer.entries import Logged, render
from rp_dag_client._writer.known_secrets import KnownSecrets
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.redaction import Redactor

MAX_ENTRIES = 5000
MAX_BYTES = 8 * 1024 * 1024


class Rewrites:
    """Holds the latest entries sent. A second commit replaces the first in the database."""

    def __init__(self) -> None:
        self._sent: OrderedDict[str, tuple[Logged, bytes]] = OrderedDict()
        self._bytes = 0

    def note(self, key: str, logged: Logged, rendered: bytes) -> None:
        if earlier := self._sent.pop(key, None):
            self._bytes -= len(earlier[1])
        self._sent[key] = logged, rendered
        self._bytes += len(rendered)
        while len(self._sent) > MAX_ENTRIES or self._bytes > MAX_BYTES:
            self._bytes -= len(self._sent.popitem(last=False)[1][1])

    def due(self, batch: Mapping[str, Logged], redact: Redactor | None) -> dict[str, Logged]:
        """Those to send again, given what the runs in this batch have learned since their last."""
        maskers = {masker for _, masker in batch.values() if masker}
        news = {masker: secrets for masker in maskers if (secrets := masker.take_news())}
        earlier: dict[Masker, list[str]] = {}
        for key, ((_, masker), _) in self._sent.items() if news else ():
            if masker in news and key not in batch:
                earlier.setdefault(masker, []).append(key)
        due = {}
        for masker, keys in earlier.items():
            texts = {key: self._sent[key][1].decode() for key in keys}
            suspects = KnownSecrets(news[masker]).suspects(list(texts.values()))
            for key, text in texts.items():
                logged, rendered = self._sent[key]
                if text in suspects and render(logged, redact) != rendered:
                    due[key] = logged
        return due
