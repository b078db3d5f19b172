import asyncio

from rp_dag_client import LogWriter, TriggerCache

GREET = {"topic": "user.>", "script": "welcome.py", "params": {"language": "en"}}


def test_publishing_runs_the_callback_for_the_enabled_triggers_that_match():
    log = LogWriter.in_memory()

    def execute(trigger, event):
        with log.run(trigger.script, trigger.params | event.json(), trigger=trigger, event=event):
            pass

    triggers = [GREET, GREET | {"enabled": False}, GREET | {"topic": "order.*"}]
    with TriggerCache.in_memory(execute, triggers) as cache:
        assert [each.id for each in cache.publish("user.joined", {"name": "Ada"})] == ["trigger-1"]
        [run] = log.runs
        assert (run["status"], run["params"]) == ("done", {"language": "en", "name": "Ada"})
        cache.publish("user.joined", b"not JSON")
        cache.publish("user.joined", {}, {"Rp-Dag-Hops": "16"})
        assert (cache.failed_firings, cache.held_back) == ({"trigger-1": 1}, {"trigger-1": 1})
        assert (len(log.runs), cache.denied) == (1, [])


def test_an_error_that_its_run_shows_is_no_failed_firing():
    log = LogWriter.in_memory()

    def execute(trigger, event):
        with log.run(trigger.script, trigger=trigger):
            raise KeyError("name")

    with TriggerCache.in_memory(execute, [GREET]) as cache:
        cache.publish("user.joined", {})
        assert ([run["status"] for run in log.runs], cache.failed_firings) == (["failed"], {})


def test_a_coroutine_runs_on_the_loop_that_started_the_cache():
    loops = []

    async def execute(trigger, event):
        await asyncio.sleep(0.01)
        loops.append(asyncio.get_running_loop())

    async def main():
        async with TriggerCache.in_memory(execute, [GREET]) as cache:
            await asyncio.to_thread(cache.publish, "user.joined")
            assert loops == [asyncio.get_running_loop()]
            cache.publish("user.left")
        assert len(loops) == 2

    asyncio.run(main())
