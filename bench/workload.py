"""Entries as runtimes write them."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

NODES_PER_RUN = 20
START_MS = 1_790_000_000_000

Entries = dict[str, bytes]

_NUMBERS = itertools.count()
_STARTS: dict[str, int] = {}


def new_id() -> str:
    number = next(_NUMBERS)
    return f"exec-{START_MS + number:x}-{number % 256:x}"


def run_entry(run_id: str, closed: bool = True, **fields: Any) -> tuple[str, bytes]:
    # A run closes with the start that it opened with, or it would be another attempt.
    started = _STARTS.pop(run_id, None) or START_MS + next(_NUMBERS)
    if not closed:
        _STARTS[run_id] = started
    entry = {
        "id": run_id,
        "workflow": f"workflows/wf-{hash(run_id) % 10}.js",
        "status": "done" if closed else "running",
        "startedAt": started,
        "endedAt": started + 900 if closed else None,
        "params": {"text": os.urandom(70).hex()},
    }
    return f"dag:log:{run_id}:exec", msgspec.json.encode(entry | fields)


def node_entry(run_id: str, seq: int, closed: bool = True, **fields: Any) -> tuple[str, bytes]:
    entry = {
        "seq": seq,
        "node": f"unpack:{seq}",
        "kind": "node",
        "state": "done" if closed else "running",
        "startedAt": START_MS + seq,
        "endedAt": START_MS + seq + 7 if closed else None,
        # Random, so that a database cannot gain by compressing it.
        "input": {"text": os.urandom(70).hex()},
        "result": {"ok": True, "value": seq} if closed else None,
    }
    return f"dag:log:{run_id}:n:{seq:06d}", msgspec.json.encode(entry | fields)


def whole_runs(run_ids: Iterable[str], closed: bool = True) -> Iterator[tuple[str, bytes]]:
    for run_id in run_ids:
        yield run_entry(run_id, closed)
        yield from (node_entry(run_id, seq + 1, closed) for seq in range(NODES_PER_RUN))


def new_runs(count: int) -> Iterator[tuple[str, bytes]]:
    return whole_runs(new_id() for _ in range(count))


def opens_and_closes(runs: int) -> list[Entries]:
    """The entries of some runs as they open, and then as they close."""
    run_ids = [new_id() for _ in range(runs)]
    return [dict(whole_runs(run_ids, closed)) for closed in (False, True)]


def tree(root: str, rows: int, rows_per_run: int) -> Iterator[tuple[str, bytes]]:
    """One flat run, or a root whose every node leads to a small run. All ids start with `root`.

    The nodes follow one another in time, so that every one is on the critical path.
    """

    def times(first: int, count: int) -> dict[str, Any]:
        return {"startedAt": START_MS + first * 7, "endedAt": START_MS + (first + count) * 7}

    yield run_entry(root, **times(0, rows))
    if rows_per_run >= rows:
        yield from (node_entry(root, n + 1, **times(n, 1)) for n in range(rows))
        return
    for seq, first in enumerate(range(0, rows, rows_per_run), 1):
        child, whole = f"{root}-{seq:06d}", times(first, rows_per_run)
        yield node_entry(root, seq, kind="sub", childExecutionId=child, **whole)
        yield run_entry(child, parentExecutionId=root, parentNode=f"unpack:{seq}", **whole)
        yield from (node_entry(child, n, **times(first + n, 1)) for n in range(1, rows_per_run))


def in_batches(entries: Iterable[tuple[str, bytes]], size: int) -> Iterator[Entries]:
    rest = iter(entries)
    while batch := dict(itertools.islice(rest, size)):
        yield batch
