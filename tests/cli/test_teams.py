import json

from tests.support.callers import SCRIPT

FILE = f"""owner: "billing"
triggers:
  - name: nightly
    topic: t
    script: {SCRIPT}
    expect: {{every: 1d, within: 15m}}
""".encode()


def test_an_owners_file_is_applied_listed_and_exported(api, cli):
    api.create("nightly", "other")
    assert "+ billing/nightly" in cli("triggers", "apply", "-", "--prune", stdin=FILE)
    [row] = cli("triggers", "list", "--owner", "billing").splitlines()
    assert row.split("\t")[6:] == ["billing", "every 1d, within 15m"]
    assert "\tbilling/nightly\t" in cli("history", "list")

    for options in ((), ("--json",), ("--owner", "billing"), ("--owner", "billing", "--json")):
        exported = cli.run("triggers", "export", *options)
        assert ("15m" in exported.out) == ("--owner" in options)
        assert ("leaves out 1 trigger" in exported.err) != ("--owner" in options)
        cli("triggers", "apply", "-", "--prune", "--check", stdin=exported.out.encode())
    assert "No trigger has the owner" in cli.fails("triggers", "export", "--owner", "biling")
    emptied = FILE.replace(b'"billing"', b"")
    assert "owner is null" in cli.fails("triggers", "apply", "-", "--prune", stdin=emptied)
    taken = cli("triggers", "apply", "-", "--take-over", stdin=FILE.replace(b"billing", b"2026"))
    assert "owner: none → 2026" in taken


def test_a_shared_name_is_told_apart_by_its_owner(api, cli):
    ids = [api.create("Café run", owner=owner)["id"] for owner in ("a", "b", None)]
    assert "'a/Café run', 'b/Café run', '/Café run'" in cli.fails("triggers", "delete", "Café run")
    typed = ("a/Café\u00a0run", "b/Cafe\u0301 run", "/Café run ")
    assert [json.loads(cli("triggers", "show", name, "--json"))["id"] for name in typed] == ids


def test_options_set_and_remove_each_field(api, cli):
    def after(*arguments):
        trigger = json.loads(cli("triggers", *arguments, "--json"))
        return trigger.get("owner"), trigger.get("expect")

    create = ("create", "a", "--topic", "t", "--script", SCRIPT, "--owner", "billing")
    assert after(*create, "--expect-every", "1d") == ("billing", {"every": "1d"})
    assert after("update", "a", "--expect-within", "5m")[1] == {"every": "1d", "within": "5m"}
    shown = {" ".join(text.split()) for text in cli("triggers", "show", "a").splitlines()}
    assert {"owner billing", "expect every 1d, within 5m"} <= shown
    assert after("update", "a", "--expect-every", "null")[1] == {"within": "5m"}
    assert after("update", "a", "--expect-within", "null", "--owner", "null") == (None, None)


def test_numbers_are_shown_with_their_own_digits(api, cli):
    numbers = ("0.10000000000000001", "1.10", "1e400", "-0", "9" * 30)
    params = f'{{"n": [{", ".join(numbers)}]}}'
    cli("triggers", "create", "a", "--topic", "t", "--script", SCRIPT, "--params", params)
    shown = {text.strip(" ,") for text in cli("triggers", "show", "a").splitlines()}
    assert set(numbers) <= shown
    assert params in cli("history", "diff", "0")
    cli("triggers", "update", "a", "--params", params.replace(numbers[0], "0.1"))
    for command in (("history", "list"), ("history", "diff", "1")):
        assert "params.n[0]: 0.10000000000000001 → 0.1" in cli(*command)
    assert "0.1 → 0.10000000000000001" in cli("history", "restore", "1", "--dry-run")


def test_a_delete_can_be_guarded(api, cli):
    api.update(api.create("a"), topic="theirs")
    assert "has changed" in cli.fails("triggers", "delete", "a", "--if-revision", "1")
    assert "Deleted a" in cli("triggers", "delete", "a", "--if-revision", "2")


def test_a_wait_is_for_the_runtimes_that_can_run_the_script(api, cli):
    def report(name, revision, **more):
        api.ok("PUT", f"/v1/runtimes/{name}", {"revision": revision, **more})

    def waited(*edit):
        result = cli.run("triggers", *edit, "--wait", "0s", stdin=FILE)
        return result.returncode, result.err

    report("theirs", 0, scripts=["theirs.js"])
    code, said = waited("apply", "-")
    assert (code, f"no listed runtime can run '{SCRIPT}'" in said) == (1, True)
    report("ours", 0, scripts=[SCRIPT])
    code, said = waited("apply", "-")
    assert (code, "1 of 1 runtime has yet to" in said) == (1, True)
    report("ours", 1, scripts=[SCRIPT])
    assert waited("apply", "-")[0] == waited("enable", "nightly")[0] == 0
    assert cli("runtimes", "list").splitlines()[0].split("\t")[-2] == SCRIPT

    # The runtime that has to stop firing counts too.
    code, said = waited("update", "nightly", "--script", "theirs.js")
    assert (code, "2 of 2 runtimes have yet to" in said) == (1, True)

    api.update(api.get("/v1/triggers")["items"][0], script="nobodys.js")
    code, said = waited("disable", "nightly")
    assert (code, "none to wait for" in said) == (0, True)
    assert waited("enable", "nightly")[0] == 1
    report("any", 5)
    assert waited("enable", "nightly")[0] == 0
