"""Two owners, each with a trigger and a failed run, which are named for what they handle."""

from domain.times import now_ms
from tests.support.entries import run


def two_owners(api, clock=now_ms):
    for owner, name in {"billing": "invoices", "shipping": "parcels"}.items():
        script = f"{name}.js"
        trigger = api.create(name, f"{name}.due", script=script, owner=owner)
        fired_by = {"id": trigger["id"], "revision": trigger["revision"]}
        started = int(clock()) - 5000
        fields = {"workflow": script, "trigger": fired_by, "error": f"No {name}"}
        api.store(run(f"{name}-1", "failed", started, **fields))
