"""Runtimes that each run only some of the scripts."""

from collections import Counter

import pytest

from rp_dag_client import TriggerCache
from tests.client.triggers.reports import report_of
from tests.support.bus import numbered_events
from tests.support.servers import wait_for


@pytest.mark.parametrize("queue", [None, "shared"])
def test_each_runtime_fires_every_event_of_its_own_scripts_and_no_other(api, bus, follow, queue):
    for script in ("a.js", "b.js", "nobodys.js"):
        api.create(script, "e.x", script=script)
    a, b = [], []
    with (
        follow(lambda t, event: a.append((t.script, event.data)), scripts=["a.js"], queue=queue),
        follow(lambda t, event: b.append((t.script, event.data)), scripts=["b.js"], queue=queue),
        numbered_events(bus, b"e.x") as sent,
    ):
        wait_for(lambda: len(sent) >= 200)
    assert Counter(a) == Counter(("a.js", data) for data in sent)
    assert Counter(b) == Counter(("b.js", data) for data in sent)


def test_members_whose_scripts_overlap_fire_each_trigger_once(api, bus, follow):
    for script in "abc":
        api.create(script, "e.x", script=script)
    fired = []

    def member(*scripts):
        return follow(lambda t, e: fired.append((t.script, e.data)), scripts=scripts, queue="q")

    with member("a", "b"), member("b", "c"), numbered_events(bus, b"e.x") as sent:
        wait_for(lambda: len(sent) >= 200)
    assert Counter(fired) == Counter((script, data) for script in "abc" for data in sent)


def test_a_queue_in_which_only_some_name_their_scripts_is_reported(api, follow):
    def reasons_of(cache):
        return [reason["code"] for reason in report_of(api, cache).get("reasons", [])]

    with follow(print, queue="q") as plain, follow(print, queue="other", scripts=["a"]) as other:
        with follow(print, queue="q", scripts=["a"]):
            wait_for(lambda: reasons_of(plain) == ["mixed_queue"])
            wait_for(lambda: report_of(api, other).get("state") == "current")
        assert report_of(api, plain)["state"] == "current"


def test_it_reports_its_scripts_and_follows_a_trigger_in_and_out_of_them(api, follow):
    trigger = api.create("t", "e", script="other.js", owner="billing", expect={"every": "1d"})
    with follow(print, scripts=iter(["b.js", "a.js"])) as cache, follow(print) as plain:
        assert wait_for(lambda: report_of(api, cache))["scripts"] == ["a.js", "b.js"]
        assert "scripts" not in wait_for(lambda: report_of(api, plain))
        assert cache.matching("e") == []
        api.update(trigger, script="a.js")
        [held] = wait_for(lambda: cache.matching("e"))
        assert (held.owner, held.expect) == ("billing", {"every": "1d"})
        revision = api.update(trigger, script="other.js")["revision"]
        wait_for(lambda: report_of(api, cache)["revision"] == revision)
        assert cache.matching("e") == []


@pytest.mark.parametrize(("scripts", "fired"), [({"a": print}, ["a"]), ([], [])])
def test_scripts_also_hold_in_memory(scripts, fired):
    triggers = [{"topic": "t", "script": script} for script in "ab"]
    cache = TriggerCache.in_memory(None, triggers, scripts=scripts)
    assert [trigger.script for trigger in cache.publish("t")] == fired


@pytest.mark.parametrize("scripts", ["a.js", [print]])
def test_what_would_match_no_script_is_refused(scripts):
    with pytest.raises(TypeError, match="collection of texts"):
        TriggerCache(scripts=scripts)
