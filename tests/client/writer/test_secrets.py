"""Secrets, from a workflow to the cache, its journal and the database."""

import gc
import json
from contextlib import suppress
from random import Random

from rp_dag_client import LogWriter, hide
from rp_dag_client._writer.rendering import MAX_ENTRIES
from rp_dag_client._writer.staging import JOURNAL
from tests.support import servers
from tests.support.callers import SCRIPT
from tests.support.servers import wait_for
from tests.unit.client.planted import MARK, declared, echoed, ordinary, secret_from


def test_no_planted_secret_is_cached_and_ordinary_data_is_stored_unchanged(api, log, cache):
    expected = {}
    with servers.stopped(api.service):  # So that all that is written stays in the cache.
        with log._backlog._lock:  # So that an echo is still queued when its secret is declared.
            for seed in range(300):
                random = Random(seed)
                secret, expected[seed] = secret_from(random), [ordinary(random) for _ in range(3)]
                labels = {"note": echoed(random, secret)}
                with suppress(OSError), log.run(SCRIPT, id=f"r{seed}", labels=labels) as run:
                    with run.node("before", echoed(random, secret)) as node:
                        node.result = expected[seed]
                    with run.sub("s", SCRIPT, declared(random, secret), id=f"c{seed}"):
                        raise OSError(echoed(random, secret))
        wait_for(lambda: cache.dbsize() == 1201)
        cached = [*cache.mget(cache.keys("dag:log:*:*")), *cache.hvals(JOURNAL)]
    assert [value for value in cached if MARK.encode() in value] == []
    assert log.flush(30)
    for seed, value in expected.items():
        assert api.tree(f"r{seed}")["rows"][0]["result"] == value


def test_an_entry_that_was_already_stored_is_stored_again_without_the_secret(api, log, logged):
    with log.run(SCRIPT) as run:
        with run.node("look up") as node:
            node.result = "made-up-4711"
        assert logged.rows(run)[0]["result"] == "made-up-4711"
        with run.node("connect", {"password": node.result}):
            pass
    assert "4711" not in json.dumps([row.get("result") for row in logged.rows(run)])
    assert api.get("/v1/executions", q="made-up-4711", **{"in": "nodes"})["items"] == []


def test_other_runs_do_not_keep_an_entry_from_being_masked_later(log, logged):
    with log.run(SCRIPT) as run:
        with run.node("look up", "made-up-4711"):
            pass
        with log.run(SCRIPT) as other:
            for _ in range(MAX_ENTRIES):
                with other.node("n"):
                    pass
        assert logged.rows(run)[0]["input"] == "made-up-4711"
        with run.node("connect", {"password": "made-up-4711"}):
            pass
    assert logged.rows(run)[0]["input"] == "<redacted>"


def test_a_secret_learned_from_a_runs_last_entry_is_masked_in_the_others(api, cache_server):
    with LogWriter(cache_server.url, url=api.url, redact=hide("iban")) as log:
        with log.run(SCRIPT) as run, run.node("look up", "made-up-4711"):
            pass
        assert log.flush(20)
        with run.node("pay", {"iban": "made-up-4711"}):
            pass
        assert log.flush(20)
    assert api.tree(run.id)["rows"][0]["input"] == "<redacted>"


def test_a_child_that_starts_after_its_parent_has_gone_knows_its_secrets(log, logged):
    with log.run(SCRIPT, {"password": "made-up-4711"}) as run, run.delegate("d") as node:
        context = node.context
    del run, node
    assert log.flush(20)
    gc.collect()
    with log.run(SCRIPT, parent=context) as child, child.node("n", "made-up-4711"):
        pass
    assert logged.rows(child)[0]["input"] == "<redacted>"


def test_masking_is_turned_off_only_by_saying_so(api, cache_server):
    params = {"password": "made-up", "token": "USDC"}
    for options, stored in [
        ({"redact": lambda value: value}, dict.fromkeys(params, "<redacted>")),
        ({"unmasked": ["token"]}, params | {"password": "<redacted>"}),
        ({"mask_secrets": False}, params),
    ]:
        with (
            LogWriter(cache_server.url, url=api.url, **options) as log,
            log.run(SCRIPT) as run,
            run.sub("s", SCRIPT, params),
        ):
            pass
        assert api.tree(run.id)["rows"][0]["input"] == stored
