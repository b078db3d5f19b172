"""Events and the trigger cache, without a bus."""

import copy
import dataclasses
import pickle

import pytest

from rp_dag_client import Event, TriggerCache


def test_events_are_equal_whatever_their_headers():
    plain, event = Event("a", b"1"), Event("a", b"1", {"K": "v"})
    assert plain.headers == {}
    assert repr(event) == "Event(topic='a', data=b'1', stream=None, sequence=None)"
    assert {plain, event} == {plain}
    for same in (pickle.loads(pickle.dumps(event)), copy.deepcopy(event)):
        assert same.headers == {"K": "v"}
    assert dataclasses.replace(event, data=b"2").headers == {"K": "v"}


@pytest.mark.parametrize("options", [{"name": "n" * 201}, {"name": "a\nb"}, {"max_hops": 0}])
def test_a_cache_refuses_options_that_cannot_work(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TriggerCache(**options)
