import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.errors import InvalidError, NotFoundError
from domain.times import from_ms
from domain.triggers.trigger_set import EditMetadata, TriggerSet, deleted_triggers
from domain.triggers.verification import verify

FIELDS = {"name": "Unpack", "topic": "file.*", "script": "a.js"}


def at(milliseconds):
    return EditMetadata("ops", None, from_ms(milliseconds))


@pytest.fixture
def triggers():
    made = TriggerSet.from_latest([])
    made.create("a", FIELDS | {"params": msgspec.Raw(b'{"x":1,"y":2}')}, at(1000))
    return made


def test_a_new_trigger_is_enabled_and_the_first_is_revision_one(triggers):
    assert (triggers.get("a").enabled, triggers.get("a").revision, triggers.version) == (True, 1, 1)


def test_an_edit_that_changes_nothing_is_no_event(triggers):
    triggers.update("a", {"name": "Unpack", "params": msgspec.Raw(b'{"y":2.0,"x":1}')}, at(2000))
    assert len(triggers.collect_events()) == 1


def test_time_does_not_run_backwards_with_a_replicas_clock(triggers):
    assert triggers.update("a", {"enabled": False}, at(5)).updated_at == "1970-01-01T00:00:01.000Z"


def test_a_refused_edit_changes_nothing(triggers):
    with pytest.raises(InvalidError, match="script is required"):
        triggers.create("b", {"name": "n", "topic": "t"}, at(2000))
    with pytest.raises(NotFoundError):
        triggers.delete("b", at(2000))
    assert (triggers.version, list(triggers.triggers)) == (1, ["a"])


def test_editing_a_copy_leaves_the_set_as_it_was(triggers):
    head = triggers.head_hash
    triggers.copy().delete("a", at(2000))
    assert (triggers.version, triggers.head_hash, list(triggers.triggers)) == (1, head, ["a"])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.text(), st.integers(0, 99))))
def test_any_edits_verify_and_each_triggers_last_event_gives_the_set(edits):
    triggers = TriggerSet.from_latest([])
    for trigger_id, name, time in edits:
        if name is not None:
            triggers.put(trigger_id, FIELDS | {"name": name}, at(time))
        elif trigger_id in triggers.triggers:
            triggers.delete(trigger_id, at(time))
    events = triggers.collect_events()

    lines = [msgspec.json.encode(event.as_edit()) for event in events]
    assert verify(lines, triggers.head_hash, (len(events), triggers.triggers.values())).verified
    latest = {event.trigger_id: event for event in events}
    last = sorted(latest.values(), key=lambda event: event.originator_version)
    again = TriggerSet.from_latest(last)
    assert (again.triggers, again.head_hash) == (triggers.triggers, triggers.head_hash)
    assert {gone.id for gone in deleted_triggers(last)} == latest.keys() - triggers.triggers.keys()
