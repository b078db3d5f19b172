import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest

from rp_dag_client import current_run, hide, step
from rp_dag_client._shared.chains import hops_of
from tests.unit.client.memory_log import MemoryLog


@step
def login(user, password, *scopes, remember=False):
    return user.upper()


class Shop:
    @step("charge card")
    async def charge(self, cents):
        await asyncio.sleep(0)
        return 100 // cents


def test_a_step_is_a_node_with_named_arguments_or_only_a_call():
    log = MemoryLog(hide("password"))
    assert (login("a", "b"), asyncio.run(Shop().charge(50))) == ("A", 2)
    with log.run():
        assert login("ann", "made-up", "read", remember=True) == "ANN"
        with pytest.raises(ZeroDivisionError):
            asyncio.run(Shop().charge(0))

    _, first, second = log.entries()
    arguments = {"user": "ann", "password": "<redacted>", "scopes": ["read"], "remember": True}
    assert (first["node"], first["input"], first["result"]) == ("login", arguments, "ANN")
    assert (second["node"], second["input"]) == ("charge card", {"cents": 0})
    assert second["state"] == "failed"
    assert inspect.iscoroutinefunction(Shop.charge)


def test_a_generator_is_refused_when_it_is_decorated():
    with pytest.raises(TypeError, match="generator"):
        step(lambda: (yield))


def test_each_task_and_thread_has_its_own_current_run():
    log = MemoryLog()

    async def work():
        async with log.run() as run:
            await asyncio.sleep(0)
            with run.sub("s", "w") as child:
                await asyncio.sleep(0)
                assert current_run() is child
            assert current_run() is run
            with ThreadPoolExecutor(1) as threads:
                assert threads.submit(current_run).result() is None
            assert await asyncio.to_thread(current_run) is run
            outliving = asyncio.create_task(later())
        assert (current_run(), await outliving) == (None, None)

    async def later():
        return current_run()

    async def main():
        await asyncio.gather(work(), work())

    asyncio.run(main())


@pytest.mark.parametrize("text", ["", "-1", "1.5", "²", "x", "9" * 5000])
def test_malformed_hops_count_as_none(text):
    assert (hops_of({"Rp-Dag-Hops": text}), hops_of({"RP-DAG-HOPS": " 3"})) == (0, 3)
