"""Runs whose steps follow one another."""

from tests.support.entries import T0, node, run

HOUR = 3_600_000


def in_series(run_id, *steps, started=T0, status="done", **fields):
    """Each step is (name, milliseconds) and perhaps its own fields. No name makes a pause."""
    entries, at = [], started
    for name, ms, *own in steps:
        if name:
            more = own[0] if own else {}
            seq = len(entries) + 1
            entries.append(node(run_id, seq, started=at, node=name, endedAt=at + ms, **more))
        at += ms
    return [run(run_id, status, started, endedAt=at, **fields), *entries]


def usual_runs(*steps, count=6, until=T0, **fields):
    """u1 is the latest."""
    for n in range(1, count + 1):
        yield from in_series(f"u{n}", *steps, started=until - n * 60_000, **fields)


def slowdown(until):
    """Runs r0 to r399, over 100 hours. In the last ten, under release v2, `fetch` triples."""
    for n in range(400):
        is_slow = n >= 360
        steps = (f"fetch:{n}", (400 + n % 9 * 10) * (3 if is_slow else 1)), ("store", 50)
        started = until - until % HOUR - (400 - n) * HOUR // 4
        labels = {"release": "v2" if is_slow else "v1"}
        yield from in_series(f"r{n}", *steps, started=started, labels=labels)
