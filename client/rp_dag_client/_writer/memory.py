"""What `LogWriter.in_memory` has in place of a queue and a service."""

import json
from typing import Any

from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.entries import Entry, Logged
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.redaction import Redactor
from rp_dag_client._writer.rewrites import Rewrites


class Memory(Backlog):
    """Keeps each key's latest entry, as rp-dag does."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        super().__init__(max_entries, max_bytes)
        self._kept: dict[str, Logged] = {}

    def put(self, key: str, entry: Entry, size: int, masker: Masker | None) -> None:
        with self._lock:
            self._opened.pop(key, None)
            self._kept[key] = entry, masker

    def runs(self, redact: Redactor | None) -> list[dict[str, Any]]:
        self.put_again()
        runs: dict[str, dict[str, Any]] = {}
        nodes: dict[str, list[Any]] = {}
        values = Rewrites(redact).render(self._kept.copy()).values
        for key, value in values.items():
            stored = json.loads(value)
            if key.endswith(":exec"):
                runs[key.removesuffix(":exec")] = stored
            else:
                nodes.setdefault(key.rpartition(":n:")[0], []).append(stored)
        return [
            run | {"nodes": sorted(nodes.get(prefix, ()), key=lambda node: node["seq"])}
            for prefix, run in runs.items()
        ]
