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
_NODE_BYTES_UNPADDED = 160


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


def node_entry(
    run_id: str, seq: int, closed: bool = True, size: int = 300, **fields: Any
) -> tuple[str, bytes]:
    entry = {
        "seq": seq,
        "node": f"unpack:{seq}",
        "kind": "node",
        "state": "done" if closed else "running",
        "startedAt": START_MS + seq,
        "endedAt": START_MS + seq + 7 if closed else None,
        # Random, so that a database cannot gain by compressing it.
        "input": {"text": os.urandom((size - _NODE_BYTES_UNPADDED) // 2).hex()},
        "result": {"ok": True, "value": seq} if closed else None,
    }
    return f"dag:log:{run_id}:n:{seq:06d}", msgspec.json.encode(entry | fields)


def whole_runs(
    run_ids: Iterable[str], closed: bool = True, size: int = 300
) -> Iterator[tuple[str, bytes]]:
    for run_id in run_ids:
        yield run_entry(run_id, closed)
        yield from (node_entry(run_id, seq + 1, closed, size) for seq in range(NODES_PER_RUN))


def opens_and_closes(count: int, size: int = 300, scattered: bool = False) -> list[Entries]:
    """`count` entries opened, then closed. If scattered, neighbours are of different runs."""
    run_ids = [new_id() for _ in range(count // (NODES_PER_RUN + 1) + 1)]
    phases = [list(whole_runs(run_ids, closed, size))[:count] for closed in (False, True)]
    if scattered:
        phases = [sorted(phase, key=lambda pair: pair[0].split(":")[3:]) for phase in phases]
    return [dict(phase) for phase in phases]


def tree(root: str, rows: int, rows_per_run: int, size: int = 300) -> Iterator[tuple[str, bytes]]:
    """One flat run, or a root whose every node leads to a small run. All ids start with `root`."""
    yield run_entry(root, startedAt=START_MS)
    if rows_per_run >= rows:
        yield from (node_entry(root, seq + 1, size=size) for seq in range(rows))
        return
    for seq in range(1, rows // rows_per_run + 1):
        child = f"{root}-{seq:06d}"
        yield node_entry(root, seq, size=size, kind="sub", childExecutionId=child)
        yield run_entry(child, parentExecutionId=root, parentNode=f"unpack:{seq}")
        yield from (node_entry(child, own, size=size) for own in range(1, rows_per_run))


def chain(root: str, depth: int) -> Iterator[tuple[str, bytes]]:
    """`depth` runs, each the only child of the one before."""
    run_ids = [root, *(f"{root}-{n}" for n in range(1, depth))]
    for run_id, child in itertools.zip_longest(run_ids, run_ids[1:]):
        yield run_entry(run_id, startedAt=START_MS)
        yield node_entry(run_id, 1, childExecutionId=child)


def in_batches(entries: Iterable[tuple[str, bytes]], size: int) -> Iterator[Entries]:
    rest = iter(entries)
    while batch := dict(itertools.islice(rest, size)):
        yield batch
