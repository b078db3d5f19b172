"""Events, and their routing to triggers, without a bus."""

import copy
import dataclasses
import pickle

import pytest

from rp_dag_client import Event, Trigger, TriggerCache
from rp_dag_client._triggers.messages import Message
from rp_dag_client._triggers.routes import Routes


def test_events_are_equal_whatever_their_headers():
    plain, event = Event("a", b"1"), Event("a", b"1", {"K": "v"})
    assert plain.headers == {}
    assert repr(event) == "Event(topic='a', data=b'1')"
    assert {plain, event} == {plain}
    for same in (pickle.loads(pickle.dumps(event)), copy.deepcopy(event)):
        assert same.headers == {"K": "v"}
    assert dataclasses.replace(event, data=b"2").headers == {"K": "v"}


@pytest.mark.parametrize("copies", [("e.x", "e.*"), ("e.*", "e.x")])
def test_the_two_copies_for_a_moving_trigger_fire_once(copies):
    old, new = ({topic: [Trigger("i", "t", topic, "s", 1, {})]} for topic in ("e.x", "e.*"))
    routes = Routes()

    def firings(data, *patterns):
        message = Message("e.x", "", (), data)
        return sum(len(list(routes.fired_by(pattern, message))) for pattern in patterns)

    routes.replace(old)
    assert routes.start_moves(new)
    routes.overlap(new)
    assert firings(b"same", *copies, *copies) == 2
    assert firings(b"repeated", "e.x", "e.x") == 2
    routes.replace(new)
    routes.end_moves()
    assert firings(b"repeated", *copies) == 1


@pytest.mark.parametrize("options", [{"name": "n" * 201}, {"name": "a\nb"}, {"max_hops": 0}])
def test_a_cache_refuses_options_that_cannot_work(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TriggerCache(**options)
