import json
import time

from rp_dag_client import Run
from rp_dag_client._writer.entries import render


class MemoryLog:
    """Keeps each key's last entry, as the writer's queue does."""

    def __init__(self, redact=None, clock=time.time_ns):
        self._entries, self._redact, self._clock = {}, redact, clock

    def run(self, workflow="w", params=None, **options):
        return Run(self._put, self._clock, workflow, params, None, **options)

    def _put(self, key, entry, size, masker):
        self._entries[key] = entry, masker

    def entries(self, run=None):
        """In the order they opened, so a run's record comes before its nodes."""
        return [
            json.loads(render(logged, self._redact))
            for key, logged in self._entries.items()
            if run is None or run.id in key
        ]
