from tests.support.callers import SCRIPT

WEEKDAYS = {"schedule": "0 2 * * 1-5", "timezone": "Europe/Berlin", "grace": "10m"}


def test_options_change_one_field_and_a_schedule_replaces_a_period(api, cli):
    api.create("a", expect={"every": "1d", "grace": "10m"})

    def after(*options):
        cli("triggers", "update", "a", *options)
        return api.get("/v1/triggers")["items"][0].get("expect")

    assert (
        after("--expect-schedule", "0 2 * * 1-5", "--expect-timezone", "Europe/Berlin") == WEEKDAYS
    )
    assert after("--expect-schedule", "@daily") == WEEKDAYS | {"schedule": "@daily"}
    assert "next due" in cli("triggers", "show", "a")
    assert after("--expect-every", "1h") == {"every": "1h", "grace": "10m"}
    assert after("--expect-every", "null") is None


def test_a_schedule_survives_a_file_and_the_history(api, cli):
    file = f"""
triggers:
  - name: a
    topic: t
    script: {SCRIPT}
    expect: {{schedule: "0 2 * * 1-5", timezone: Europe/Berlin, grace: 10m}}
"""
    assert cli.run("triggers", "apply", "-", stdin=file.encode()).returncode == 0
    exported = cli("triggers", "export").encode()
    assert cli.run("triggers", "apply", "-", stdin=exported).returncode == 0
    listed = api.get("/v1/triggers")
    assert (listed["revision"], listed["items"][0]["expect"]) == (1, WEEKDAYS)
    assert "0 2 * * 1-5" in api.request("GET", "/v1/history", format="csv").content.decode()
    assert api.get("/v1/history/verification")["verified"]


def test_a_runtime_that_names_no_scripts_does_not_make_a_trigger_live(api, cli):
    api.create("a")
    api.ok("PUT", "/v1/runtimes/other", {"revision": 1})
    said = cli.run("triggers", "enable", "a", "--wait", "0s").err
    assert ("live" in said, "does not know whether any can run it" in said) == (False, True)
