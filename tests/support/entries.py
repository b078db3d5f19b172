"""Entries as a runtime writes them. Each is a (cache key, value) pair."""

T0 = 1_790_000_000_000


def run(run_id, status="done", started=T0, **fields):
    ended = None if status == "running" else started + 500
    entry = {"id": run_id, "workflow": "workflows/a.js", "status": status}
    return f"dag:log:{run_id}:exec", entry | {"startedAt": started, "endedAt": ended} | fields


def node(run_id, seq, state="done", started=T0, **fields):
    ended = None if state == "running" else started + 10
    entry = {"seq": seq, "node": f"step-{seq}", "state": state}
    return node_key(run_id, seq), entry | {"startedAt": started, "endedAt": ended} | fields


def sub(run_id, seq, child_id, state="done", **fields):
    return node(run_id, seq, state, kind="sub", childExecutionId=child_id, **fields)


def node_key(run_id, seq):
    return f"dag:log:{run_id}:n:{seq:06d}"


def raw_node(run_id, seq, members):
    """A closed node that ends with these bytes."""
    start = b'{"seq":%d,"node":"raw","state":"done","startedAt":%d,' % (seq, T0)
    return node_key(run_id, seq), start + members + b"}"


def chain(length):
    """Runs c0, c1, ..., each delegating to the next."""
    for n in range(length):
        yield run(f"c{n}", parentExecutionId=f"c{n - 1}" if n else None)
        yield sub(f"c{n}", 1, f"c{n + 1}") if n + 1 < length else node(f"c{n}", 1)


def places(tree):
    return [(row["executionId"], row["seq"], row["depth"]) for row in tree["rows"]]
