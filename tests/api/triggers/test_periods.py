"""`periods=true` says since when each trigger has been enabled, and on which topics."""


def periods(api, trigger, **query):
    return api.get("/v1/triggers", periods="true", **query)["periods"][trigger["id"]]


def period(trigger):
    return {"since": trigger["updatedAt"]} | {key: trigger[key] for key in ("revision", "topic")}


def test_only_an_edit_of_the_topic_begins_another_period(api):
    made = api.create("T", "a")
    api.update(made, name="Renamed")
    moved = api.update(made, topic="b")
    api.update(made, params={"n": 1})
    assert periods(api, made) == [period(made), period(moved)]
    assert periods(api, made, revision=made["revision"]) == [period(made)]


def test_a_disabled_trigger_has_none_and_starts_afresh(api):
    made = api.create("T", "a")
    api.update(made, enabled=False)
    api.update(made, topic="b")
    assert periods(api, made) == []
    enabled = api.update(made, enabled=True)
    assert periods(api, made) == [period(enabled)]
