"""Commits what other writers cached and did not live to confirm."""

import time

from rp_dag_client._http.client import Client
from rp_dag_client._writer.backlog import BATCH_ENTRIES, MAX_KEY_LENGTH
from rp_dag_client._writer.staging import Staging

_EVERY_SECONDS = 60.0


class Recovery:
    def __init__(self, staging: Staging, api: Client) -> None:
        self._staging = staging
        self._api = api
        self._seen: set[str] | None = None  # The journal's batches a round ago.
        self._due_at = 0.0

    def run_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        batches = self._staging.unconfirmed()
        for batch, writer_lives in batches.items():
            if self._is_abandoned(batch, writer_lives):
                self._commit(batch)
        self._seen, self._due_at = set(batches), time.monotonic() + _EVERY_SECONDS

    def _is_abandoned(self, batch: str, writer_lives: bool | None) -> bool:
        if self._seen is None:
            return not writer_lives
        # A writer whose machine has gone can look alive, so age counts too.
        return writer_lives is False or batch in self._seen

    def _commit(self, batch: str) -> None:
        keys = [key for key in self._staging.keys_of(batch) if len(key) <= MAX_KEY_LENGTH]
        # A batch in a journal of format 1 can be larger than one commit may be.
        for start in range(0, len(keys), BATCH_ENTRIES):
            verdict = self._api.commit(keys[start : start + BATCH_ENTRIES])
            self._staging.delete(verdict["committed"])
        self._staging.confirm([batch])
