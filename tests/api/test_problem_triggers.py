"""Which triggers a problem is shown on."""

from tests.support.two_owners import two_owners


def test_a_workflows_error_is_shown_on_its_triggers_but_not_on_another_owners(api, clock):
    two_owners(api, clock)
    api.create("also", script="invoices.js", owner="billing")
    api.create("off", script="invoices.js", owner="billing", enabled=False)
    api.create("borrowed", script="invoices.js", owner="shipping")
    names = {trigger["id"]: trigger["name"] for trigger in api.get("/v1/triggers")["items"]}
    shown_on = {
        problem["workflow"]: {names[each] for each in problem["triggerIds"]}
        for problem in api.get("/v1/problems")["items"]
    }
    assert shown_on == {"invoices.js": {"invoices", "also"}, "parcels.js": {"parcels"}}
