import json
import subprocess
import sys
import threading

from tests.support.callers import SCRIPT, run_path
from tests.support.cli import Cli
from tests.support.entries import node, raw_node, run, sub
from tests.support.servers import PROGRAM, free_port

HOSTILE = "[bold]x[/] \x1b]0;title\x07\x9b2J\ttab\nline"


def test_a_trigger_lives_its_life_by_name(api, cli):
    params = '{"n": 3544790567247868102}'
    cli("triggers", "create", "Unpack", "--topic", "a.>", "--script", SCRIPT, "--params", params)
    cli("triggers", "update", "Unpack", "--topic", "b", "--reason", "moved")
    cli("triggers", "disable", "Unpack")
    [trigger] = api.get("/v1/triggers")["items"]
    assert cli("triggers", "list").split("\t")[:5] == [
        trigger["id"],
        "Unpack",
        "b",
        SCRIPT,
        "disabled",
    ]
    assert "3544790567247868102" in cli("triggers", "show", trigger["id"])
    assert json.loads(cli("triggers", "enable", "Unpack", "--json"))["enabled"]
    assert "revision 4" in cli.fails(
        "triggers", "update", "Unpack", "--name", "x", "--if-revision", 1
    )
    cli("triggers", "delete", "Unpack")

    assert "topic: a.> → b\tmoved" in cli("history", "list", "--trigger", "Unpack")
    assert "1 created" in cli("history", "restore", "--trigger", "Unpack")
    assert (
        cli("--json", "triggers", "list").strip().encode()
        == api.request("GET", "/v1/triggers").content
    )
    assert "enabled: false → true" in cli("history", "diff", 3)
    assert cli("triggers", "match", "b").startswith("fires\tUnpack")
    assert (
        "2020-01-01T00:00:00.000Z: revision 0"
        in cli.run("triggers", "list", "--at", "2020-01-01").err
    )


def test_errors_are_one_line_that_names_the_cause(api, cli):
    twins = api.create("Twin"), api.create("Twin")
    assert twins[1]["id"] in cli.fails("triggers", "disable", "Twin")
    for cause, arguments in {
        "'nobody'": ["triggers", "show", "nobody"],
        "empty segment": ["triggers", "create", "x", "--topic", "a..b", "--script", "s"],
        "--params": ["triggers", "create", "x", "--params", "{oops"],
        "No run": ["runs", "tree", ".."],
        "--since": ["runs", "list", "--since", "soon"],
        "no revision 9": ["triggers", "list", "--revision", 9],
        "Cannot reach": ["stats", "--url", f"127.0.0.1:{free_port()}"],
        "URL must": ["stats", "--url", "ftp://x"],
    }.items():
        [message] = cli.fails(*arguments).splitlines()
        assert cause in message


def test_runs_are_listed_shown_and_explained(api, cli):
    api.store(run("..", "failed", error="boom"), raw_node("..", 1, b'"result":3544790567247868102'))
    api.store(sub("..", 3, "c", "failed"), run("c", "failed", parentExecutionId=".."))
    api.store(node("c", 1, "failed", node="cause", error="cut \ud83d"))

    assert [row.split("\t")[0] for row in cli("runs", "list", "--roots").splitlines()] == [".."]
    tree = cli("runs", "tree", "..")
    assert "1 node missing" in tree
    assert "\n  ✗ cause #1" in tree
    assert "incomplete" in tree
    assert "cause" in cli("runs", "why", "..")
    assert "3544790567247868102" in cli("runs", "show", "..", 1)
    assert (
        cli("runs", "show", "c", "--json").strip().encode()
        == api.request("GET", run_path("c")).content
    )
    assert len(json.loads(cli("runs", "export", ".."))["rows"]) == 3
    assert "100.0%" in cli("stats")
    assert cli("workflows", "list") == f"a\t{SCRIPT}\t\n"


def test_users_text_stays_text_in_a_pipe_and_on_a_terminal(api, cli):
    api.create(HOSTILE, reason=HOSTILE)
    api.store(
        run("r", "failed", workflow=HOSTILE, error=HOSTILE), node("r", 1, "failed", node=HOSTILE)
    )
    assert len(cli("triggers", "list").splitlines()) == 1
    for command in (
        "triggers list",
        "history list",
        "runs list",
        "runs tree r",
        "runs why r",
        "runs show r",
        "history list --csv",
    ):
        shown = cli.on_terminal(*command.split())
        assert "[bold]x[/]" in shown
        assert not {"\x07", "\x9b"} & set(shown), command
    assert "\x1b[31m" in cli.on_terminal("runs", "tree", "r")
    assert "\x1b" not in cli("runs", "tree", "r")


def test_watch_follows_a_run_to_its_end(api, cli):
    api.store(run("r", "running"), node("r", 1, "running"))
    command = [*PROGRAM, "runs", "tree", "r", "--watch"]
    with subprocess.Popen(command, env=cli.environment, stdout=subprocess.PIPE, text=True) as watch:
        assert "running" in watch.stdout.readline()
        threading.Timer(1.5, api.store, [node("r", 1), node("r", 2), run("r")]).start()
        assert "The log is complete" in cli.on_terminal("runs", "tree", "r", "--watch")
        assert [text.split()[1] for text in watch.stdout][:2] == ["step-1", "step-2"]
    assert watch.returncode == 0


def test_calling_the_api_imports_none_of_the_servers_libraries(cli):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "history", "verify"]
    imports = subprocess.run(
        command, env=cli.environment, capture_output=True, text=True, check=True
    ).stderr
    loaded = {text.rpartition("|")[2].strip().partition(".")[0] for text in imports.splitlines()}
    assert "urllib3" in loaded
    assert not loaded & {"falcon", "gunicorn", "psycopg", "eventsourcing", "redis", "nats", "jwt"}


def test_the_shell_completes_trigger_names(api, cli):
    api.create("Unpack")
    assert "_RP_DAG_COMPLETE" in cli("completion", "bash")
    assert cli("--version").startswith("rp-dag 0.")
    asking = Cli(
        api.url,
        _RP_DAG_COMPLETE="bash_complete",
        COMP_WORDS="rp-dag triggers show U",
        COMP_CWORD="3",
    )
    assert asking() == "plain,Unpack\n"
