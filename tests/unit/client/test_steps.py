import asyncio
import functools
import inspect
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from rp_dag_client import LogWriter, current_run, step
from rp_dag_client._shared.chains import hops_of
from rp_dag_client._writer.warn_once import warned
from tests.unit.client.stored import entries_of


@step
def login(user, password, *scopes, remember=False):
    return user.upper()


class Shop:
    @step("charge card")
    async def charge(self, cents):
        await asyncio.sleep(0)
        return 100 // cents


def test_a_step_is_a_node_with_named_arguments_or_only_a_call():
    log = LogWriter.in_memory()
    assert (login("a", "b"), asyncio.run(Shop().charge(50))) == ("A", 2)
    with log.run("w"):
        assert login("ann", "made-up", "read", remember=True) == "ANN"
        with pytest.raises(ZeroDivisionError):
            asyncio.run(Shop().charge(0))

    _, first, second = entries_of(log)
    arguments = {"user": "ann", "password": "<redacted>", "scopes": ["read"], "remember": True}
    assert (first["node"], first["input"], first["result"]) == ("login", arguments, "ANN")
    assert (second["node"], second["input"]) == ("charge card", {"cents": 0})
    assert second["state"] == "failed"
    assert inspect.iscoroutinefunction(Shop.charge)


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@step
@passing_through
async def divide(a, b):
    await asyncio.sleep(0)
    return a / b


def test_a_plain_wrapper_of_a_coroutine_ends_when_that_does():
    async def work():
        pending = divide(6, 3)
        assert inspect.iscoroutine(pending)
        assert entries_of(log)[1]["state"] == "running"
        assert await pending == 2
        with pytest.raises(ZeroDivisionError):
            await divide(1, 0)
        divide(1, 1).close()

    log = LogWriter.in_memory()
    with log.run("w"):
        asyncio.run(work())
    _, done, failed, never_run = entries_of(log)
    assert (done["state"], done["input"], done["result"]) == ("done", {"a": 6, "b": 3}, 2)
    assert failed["error"] == "ZeroDivisionError: division by zero"
    assert never_run["cancelled"]


def test_anything_callable_is_a_step_and_works_as_before():
    class Doubler:
        def __call__(self, n):
            return 2 * n

    class Prices:
        double = step(Doubler())

        @step
        @classmethod
        def of_class(cls, n):
            return cls.__name__

        @step("named")
        @staticmethod
        def static(n):
            return n

        @step
        @functools.cache  # noqa: B019
        def cached(self, n):
            return n

    log, fraction = LogWriter.in_memory(), step(Fraction)
    with log.run("w"):
        prices = Prices()
        assert (Prices.of_class(1), prices.of_class(1)) == ("Prices", "Prices")
        assert (Prices.static(2), prices.static(2), prices.double(3)) == (2, 2, 6)
        assert (prices.cached(4), Prices.cached.cache_info().misses) == (4, 1)
        assert (step(max)(1, 5), step(functools.partial(pow, 2))(3)) == (5, 8)
        assert isinstance(fraction(1, 2), fraction)
    assert [(node["node"], node["input"]) for node in entries_of(log)[1:]] == [
        *[("of_class", {"n": 1})] * 2,
        *[("named", {"n": 2})] * 2,
        ("Doubler", {"n": 3}),
        ("cached", {"n": 4}),
        ("max", {"args": [1, 5]}),
        ("pow", {"exp": 3}),
        ("Fraction", {"numerator": 1, "denominator": 2}),
    ]
    with pytest.raises(TypeError, match="callable"):
        step(property(len))


def test_a_generators_node_lasts_while_it_is_read():
    @step
    def pages(count):
        yield from range(count)
        raise OSError("gone")

    @step
    async def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"

    async def talk():
        stream = echo()
        heard = [await anext(stream), await stream.asend("hi"), await stream.athrow(KeyError())]
        return heard + [item async for item in stream]

    log = LogWriter.in_memory()
    with log.run("w"):
        reading = pages(1)
        assert (next(reading), entries_of(log)[1]["state"]) == (0, "running")
        with pytest.raises(OSError, match="gone"):
            next(reading)
        assert asyncio.run(talk()) == ["ready", "hi", "caught"]
    assert [node["state"] for node in entries_of(log)[1:]] == ["failed", "done"]


def test_a_decorator_that_supplies_an_argument_cannot_misname_a_secret():
    def connect(session, user, password):
        return session

    log = LogWriter.in_memory()
    with log.run("w"):
        step(functools.wraps(connect)(lambda *args: connect("s", *args)))("ann", "made-up")
    assert "made-up" not in str(entries_of(log))


def test_a_shared_thread_pool_logs_in_the_run_that_wrapped_the_work(caplog):
    warned.clear()
    log = LogWriter.in_memory()
    with ThreadPoolExecutor(2) as threads, log.run("w") as first:
        with log.run("w") as second:
            assert list(threads.map(second.wrap(login), "ab", "xy")) == ["A", "B"]
            assert asyncio.run(first.wrap(Shop().charge)(50)) == 2
            late = second.wrap(login)
        threads.submit(late, "late", "x").result()
        assert not caplog.records
        assert list(threads.map(login, "cd", "xy")) == ["C", "D"]
    assert (len(entries_of(log, first)), len(entries_of(log, second))) == (2, 4)
    [warning] = caplog.messages
    assert "'login' found no run" in warning


def test_each_task_and_thread_has_its_own_current_run():
    log = LogWriter.in_memory()

    async def work():
        async with log.run("w") as run:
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
