import json
import re

from tests.support.callers import SCRIPT

FILE = f"- {{name: a, topic: t, script: {SCRIPT}}}".encode()


def revision(api):
    return api.get("/v1/triggers")["revision"]


def test_check_exits_with_3_on_drift_and_changes_nothing(api, cli):
    def check(*flags, file=FILE):
        return cli.run("triggers", "apply", "-", "--check", *flags, stdin=file).returncode

    assert (check(), check("--json"), revision(api)) == (3, 3, 0)
    api.create("a", "t"), api.create("extra")
    assert (check(), check("--prune"), check(file=b"- name: !env A")) == (0, 3, 1)
    assert revision(api) == 2


def test_each_command_that_saves_warns_alike_and_strict_refuses(api, cli):
    api.delete(api.create("deleted", script="gone.js"))
    [warning] = api.create("old", script="gone.js")["warnings"]
    file = b"- {name: a, topic: t, script: gone.js}"
    for command in [
        ("triggers", "create", "new", "--topic", "t", "--script", "gone.js"),
        ("triggers", "update", "old", "--topic", "moved"),
        ("triggers", "apply", "-", "--dry-run"),
        ("triggers", "apply", "-"),
        ("history", "restore", "--trigger", "deleted"),
    ]:
        before = revision(api)
        assert warning["message"] in cli.fails(*command, "--strict", stdin=file), command
        assert revision(api) == before
        result = cli.run(*command, stdin=file)
        assert (result.returncode, result.err.count(warning["message"])) == (0, 1), command


def test_the_etags_that_are_printed_guard_an_edit(api, cli):
    api.create("a")
    shown = re.search(r"etag +(1-\w+)", cli("triggers", "show", "a"))[1]
    update = ("triggers", "update", "a", "--topic", "moved", "--if-revision")
    assert "other content" in cli.fails(*update, "1-0000")
    cli(*update, shown)

    apply = ("triggers", "apply", "-")
    planned = re.search(r"--if-revision (2-\w+)", cli.run(*apply, "--dry-run", stdin=FILE).err)[1]
    assert "other content" in cli.fails(*apply, "--if-revision", "2-0000", stdin=FILE)
    cli(*apply, "--if-revision", planned, stdin=FILE)
    cli(*update, 3)
    assert revision(api) == 4


def test_a_guarded_restore_does_not_undo_an_edit_made_since_its_dry_run(api, cli):
    api.update(api.create("a"), topic="moved")
    restore = ("history", "restore", 1)

    def planned():
        return re.search(r"--if-revision (\S+)", cli.run(*restore, "--dry-run").err)[1]

    stale = planned()
    api.create("by a colleague")
    assert "have changed" in cli.fails(*restore, "--if-revision", stale)
    assert revision(api) == 3
    assert "1 updated, 1 deleted" in cli(*restore, "--if-revision", planned())


def test_params_that_repeat_a_key_are_refused(api, cli):
    create = ("triggers", "create", "a", "--topic", "t", "--script", SCRIPT)
    assert "repeats the key 'a'" in cli.fails(*create, "--params", '{"a":1,"a":2}')


def test_one_changed_key_of_25_is_shown_with_both_values(api, cli):
    params = {f"key{n}": f"value {n}" for n in range(25)}
    api.update(api.create(params=params), params=params | {"key20": "changed"})
    for shown in (cli("history", "list"), cli("history", "diff", 1, 2)):
        assert 'params.key20: "value 20" → "changed"' in shown
        assert "key19" not in shown
    [change] = json.loads(cli("history", "diff", 1, 2, "--json"))["items"][0]["changes"]
    assert change["before"] == params


def test_match_says_that_a_topic_lacks_the_segment_for_a_wildcard(api, cli):
    api.create(topic="file.uploaded.>")
    assert "It wants one more segment, for '>'" in cli("triggers", "match", "file.uploaded")
