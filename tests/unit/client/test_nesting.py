import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from rp_dag_client import LogWriter, step


@pytest.fixture
def log():
    return LogWriter.in_memory()


def parents(stored):
    names = {node["seq"]: node["node"] for node in stored["nodes"]}
    return {node["node"]: names.get(node.get("parentSeq")) for node in stored["nodes"]}


def leaf(name):
    step(name)(lambda: None)()


def test_a_child_run_starts_afresh_and_its_node_is_nested(log):
    with log.run("w") as run:
        with run.node("outer"), run.sub("sub", "child") as child, child.node("first"):
            leaf("second")
        leaf("after")
    assert parents(log.runs[0]) == {"outer": None, "sub": "outer", "after": None}
    assert parents(log.runs[1]) == {"first": None, "second": "first"}
    assert "parentSeq" not in log.runs[1]["nodes"][0]


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_tasks_and_threads_keeps_its_shape(log, seed):
    chance = random.Random(seed)

    async def visit(run, path):
        with run.node(path):
            await asyncio.sleep(chance.random() / 1000)
            count = chance.randint(1, 3) if len(path) < 4 else 0
            await asyncio.gather(*(branch(run, f"{path}{n}") for n in range(count)))

    def branch(run, path):
        loop = asyncio.get_running_loop()
        return chance.choice(
            [
                lambda: visit(run, path),
                lambda: asyncio.to_thread(leaf, path),
                lambda: loop.run_in_executor(None, run.wrap(leaf), path),
                step(path)(lambda: visit(run, f"{path}+")),  # A plain step that gives a coroutine.
            ]
        )()

    with log.run("w") as run:
        asyncio.run(visit(run, "r"))
    found = parents(log.runs[0])
    assert len(found) > 1
    assert found == {path: path[:-1] or None for path in found}


def test_a_task_that_outlives_its_node_goes_to_the_one_around_that(log):
    async def later():
        leaf("late")

    async def main(run):
        with run.node("outer"):
            with run.node("starter"):
                task = asyncio.create_task(later())
            with run.node("waiter"):
                await task

    with log.run("w") as run:
        asyncio.run(main(run))
    assert parents(log.runs[0])["late"] == "outer"


def test_a_pools_thread_keeps_nothing_from_one_call_to_the_next(log):
    with log.run("w") as run, ThreadPoolExecutor(1) as pool:
        early = run.wrap(leaf)
        with run.node("a"):
            pool.submit(run.wrap(leaf), "wrapped in a").result()
            early("called in a")
        pool.submit(early, "beside").result()
    assert parents(log.runs[0]) == {
        "a": None,
        "wrapped in a": "a",
        "called in a": "a",
        "beside": None,
    }


def test_what_is_done_with_a_generators_items_is_not_inside_it(log):
    @step
    def rows():
        with run.node("page"):
            yield
            leaf("read")

    @step
    async def events():
        yield
        leaf("receive")

    async def listen():
        async for _ in events():
            leaf("handle")

    with log.run("w") as run, run.node("all"):
        for _ in rows():
            leaf("use")
        asyncio.run(listen())
    assert parents(log.runs[0]) == {
        "all": None,
        "rows": "all",
        "page": "rows",
        "use": "all",
        "read": "page",
        "events": "all",
        "handle": "all",
        "receive": "events",
    }


def test_a_node_entered_again_inside_one_that_outlived_it_makes_no_ring(log):
    with log.run("w") as run:
        again = run.node("again").__enter__()
        with run.node("inner"):
            again.__exit__(None, None, None)
            with again:
                pass
        leaf("after")
    assert [node.get("parentSeq") for node in log.runs[0]["nodes"]] == [None, 1, 2, None]


def test_failed_seq_names_the_innermost_node_that_the_exception_left(log):
    with suppress(KeyError), log.run("w") as run, run.node("outer"):
        with suppress(KeyError), run.node("caught"):
            raise KeyError("a")
        with run.node("inner"):
            raise KeyError("a")
    assert log.runs[0]["failedSeq"] == 3
