"""An error group names a trigger edit only if that could explain it."""

import pytest

from tests.support.entries import run


@pytest.mark.parametrize(
    ("is_edited", "hours_before", "is_named"),
    [(False, 1, False), (True, 1, True), (True, 169, False)],
)
def test_only_a_recent_change_is_named(api, clock, is_edited, hours_before, is_named):
    trigger = api.create()
    if is_edited:
        trigger = api.update(trigger, topic="moved")
    clock.advance(hours=hours_before)
    fired = {"id": trigger["id"], "revision": trigger["revision"]}
    api.store(run("a", "failed", clock.now, error="boom", trigger=fired))
    [group] = api.get("/v1/errors")["items"]
    assert ("triggerEdit" in group, group["firstTrigger"]) == (is_named, fired)
