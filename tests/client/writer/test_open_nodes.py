import logging
import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pytest

from rp_dag_client import step
from tests.support.callers import run_path
from tests.support.servers import wait_for

logger = logging.Logger("app")


@pytest.fixture(autouse=True)
def capturing(log):
    logger.handlers = [log.handler()]


def test_a_node_that_hangs_shows_its_lines_without_an_entry_for_each(api, log):
    def last_line():
        return api.tree(run.id)["rows"][0].get("logs", [{}])[-1].get("message")

    with log.run("w") as run, run.node("hangs"):
        assert log.flush(20)
        began = time.monotonic()
        for n in range(300):
            logger.info("line %d", n)
            time.sleep(0.002)
        wait_for(lambda: last_line() == "line 299")
        assert log.counts.committed <= 4 + time.monotonic() - began


@step
def in_a_fork():
    logger.info("forked")


def test_a_forked_worker_nests_its_nodes_and_keeps_their_lines(log, logged):
    fork = multiprocessing.get_context("fork")
    with log.run("w") as run, ProcessPoolExecutor(1, fork) as pool:
        pool.submit(int).result()
        with run.node("outer"):
            pool.submit(run.wrap(in_a_fork)).result()
    inner = logged.rows(run)[1]
    assert (inner["parentSeq"], inner["logs"][0]["message"]) == (1, "forked")


def test_a_forked_workers_first_node_shows_while_it_hangs(log, logged):
    def hang():
        with run.node("hangs"):
            signal.pause()

    with log.run("w") as run:
        (worker := multiprocessing.get_context("fork").Process(target=hang)).start()
        try:
            [row] = wait_for(lambda: logged.rows(run), 60)
        finally:
            worker.kill()
            worker.join()
    assert (row["node"], row["state"]) == ("hangs", "running")


@pytest.mark.parametrize("waits", [True, False])
def test_only_a_parent_that_waited_has_handled_its_childs_failure(api, log, waits):
    def work(context):
        with suppress(KeyError), log.run("child", parent=context) as child, child.node("work"):
            raise KeyError("a")

    with log.run("w") as run, run.delegate("job") as job:
        if waits:
            work(job.context)
    if not waits:
        work(job.context)
    assert log.flush(20)
    row = api.get(run_path(run.id, "/tree"))["rows"][1]
    assert row.get("derived", {}).get("handled", False) is waits
