"""Work in pools, whose threads and processes start differently on newer Pythons."""

import asyncio
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest
from opentelemetry.sdk.trace import TracerProvider

from rp_dag_client import LogWriter, step
from rp_dag_client.otel import SpanProcessor


@pytest.mark.parametrize("in_a_task", [False, True])
def test_a_pools_thread_logs_nothing_in_the_run_that_started_it(in_a_task):
    log, logger, provider = LogWriter.in_memory(), logging.Logger("shop"), TracerProvider()
    logger.addHandler(log.handler())
    provider.add_span_processor(SpanProcessor())
    tracer = provider.get_tracer("test")

    def log_all(owner):
        step(f"{owner}'s step")(lambda: None)()
        tracer.start_span(f"{owner}'s span").end()
        logger.info(owner)

    async def task(owner):
        log_all(owner)

    def work(owner):
        return asyncio.run(task(owner)) if in_a_task else log_all(owner)

    with ThreadPoolExecutor(1) as pool:
        with log.run("a") as a, tracer.start_as_current_span("request"):
            a.wrap(pool.submit)(int).result()  # This starts the thread.
            with log.run("b") as b:
                pool.submit(work, "nobody").result()
                pool.submit(b.wrap(work), "b").result()
        pool.submit(work, "nobody").result()
    a, b = log.runs
    assert [(node["node"], node.get("logs")) for node in a["nodes"]] == [("request", None)]
    assert "logs" not in a
    assert [node["node"] for node in b["nodes"]] == ["b's step", "b's span"]
    assert [line["message"] for line in b["logs"]] == ["b"]


def test_a_thread_inherits_the_programs_own_variables_as_python_has_it():
    own, seen = ContextVar("own", default=False), []
    own.set(True)
    with LogWriter.in_memory().run("w"):
        thread = threading.Thread(target=lambda: seen.append(own.get()))
        thread.start()
        thread.join()
    assert seen == [bool(getattr(sys.flags, "thread_inherit_context", False))]


POOL = """
import multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor
from rp_dag_client import LogWriter, step

@step
def double(n):
    return 2 * n

if __name__ == "__main__":
    log, (method, workers, forks) = LogWriter.in_memory(), sys.argv[1:]
    with log.run("w") as run:
        if forks:
            os.waitpid(os.fork() or os._exit(0), 0)
        with ProcessPoolExecutor(int(workers), multiprocessing.get_context(method)) as pool:
            assert list(pool.map(run.wrap(double), range(4))) == [0, 2, 4, 6]
    for line in log.runs[0].get("logs", []):
        print(line["level"], line["message"])
"""


def warnings_and_lines(folder, *arguments):
    (path := folder / "pool.py").write_text(POOL)
    done = subprocess.run([sys.executable, path, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr.splitlines(), done.stdout.splitlines()


@pytest.mark.parametrize("method", ["forkserver", "spawn"])
def test_wrap_in_a_pool_that_does_not_fork_warns_once_and_the_run_says_so(tmp_path, method):
    [warning], [line] = warnings_and_lines(tmp_path, method, "2", "")
    assert "not forked during the run" in warning
    assert "`run.delegate`" in warning
    assert line.startswith("WARNING `run.wrap` cannot reach")


def test_the_worker_warns_if_the_run_has_forked_for_something_else(tmp_path):
    [warning], _ = warnings_and_lines(tmp_path, "spawn", "1", "forks")
    assert "not forked during the run" in warning
