"""examples/log-writer.mjs, which follows docs/runtimes.md."""

import json
import subprocess

from tests.support.callers import run_path
from tests.support.entries import run
from tests.support.paths import ROOT
from tests.support.servers import clean_environment


def test_the_node_writer_logs_a_run_and_recovers_what_another_left(api, cache, cache_server):
    left = api.put(run("left"))
    cache.hset("dag:log:unconfirmed", "dead", json.dumps(left))

    environment = clean_environment(RP_DAG_URL=api.url, RP_DAG_CACHE_URL=cache_server.url)
    command = ["node", ROOT / "examples" / "log-writer.mjs"]
    run_id = subprocess.check_output(command, env=environment, text=True, timeout=60).strip()

    why = api.get(run_path(run_id, "/why"))
    assert ([row["node"] for row in why["path"]], why["error"]) == (
        ["charge"],
        "Error: card declined",
    )
    assert (why["derived"]["verdict"], why["derived"]["rows"]) == ("complete", 2)
    assert (api.run_ids(), cache.keys()) == ({run_id, "left"}, [left[0].encode()])
