"""The TypeScript writer however its process ends, and with servers that fail."""

import json
import signal
import time
from contextlib import ExitStack

import pytest
import redis

from tests.client.writer.programs import statuses
from tests.support import servers
from tests.support.servers import free_port, wait_for
from tests.typescript.programs import BUN, NODE

JOURNAL = "dag:log:unconfirmed"
SECRET = "correct-horse-9"

on_both = pytest.mark.parametrize("engine", [NODE, BUN], ids=["node", "bun"])


def program(body, **options):
    return f"""
        import {{ once }} from "node:events";
        import {{ setTimeout as sleep }} from "node:timers/promises";
        import {{ LogWriter }} from "rp-dag-client";
        const log = new LogWriter({json.dumps(options)});
        const logRun = (nodes = 1, input) => log.run("w", (run) => {{
          for (let n = 0; n < nodes; n++) run.node("n", () => n, {{ input }});
        }}, {{ id: "r" }});
        const told = () => once(process.stdin, "data");
        const report = () => console.log(JSON.stringify(log.counts));
        {body}
    """


def tell(process):
    process.stdin.write("\n")
    process.stdin.flush()


def stored(sql):
    return sql("SELECT count(*) FROM nodes")[0][0]


@on_both
@pytest.mark.parametrize(
    ("ending", "code"), [("", 0), ("process.exit(3)", 3), ("throw new Error('crash')", 1)]
)
def test_it_flushes_however_the_program_ends(programs, api, cache, sql, engine, ending, code):
    _, errors = programs.run(program(f"logRun(3); {ending}"), engine=engine, exit_code=code)
    assert (statuses(api), stored(sql), cache.keys("dag:log:*")) == ({"r": "done"}, 3, [])
    assert "rp-dag-client:" not in errors


@on_both
@pytest.mark.parametrize(
    ("handler", "code"),
    [
        ("", -signal.SIGTERM),
        ("process.once('SIGTERM', () => process.exit(7))", 7),
        ("process.on('SIGTERM', () => sleep(300).then(() => clearInterval(busy)))", 0),
    ],
)
def test_sigterm_flushes_and_leaves_the_exit_status_alone(programs, api, engine, handler, code):
    body = f"""
        const busy = setInterval(() => {{}}, 1000);
        {handler};
        logRun();
        process.kill(process.pid, "SIGTERM");
    """
    programs.run(program(body), engine=engine, exit_code=code)
    assert statuses(api) == {"r": "done"}


@on_both
@pytest.mark.parametrize("variable", ["RP_DAG_CACHE_URL", "RP_DAG_URL"])
def test_a_server_that_is_down_delays_the_end_only_by_the_timeout(programs, engine, variable):
    nowhere = f"{'redis' if 'CACHE' in variable else 'http'}://127.0.0.1:{free_port()}"
    source = program("logRun()", exitTimeoutMs=1000)
    _, errors = programs.run(source, engine=engine, **{variable: nowhere})
    assert errors.count("2 entries are uncommitted") == 1


def test_the_next_writer_commits_what_a_killed_one_had_cached(programs, api, cache, sql):
    body = "setInterval(() => {}, 1000); logRun(5); await log.checkpoint(); report();"
    with programs.running(program(body), RP_DAG_URL=f"http://127.0.0.1:{free_port()}") as process:
        assert json.loads(process.stdout.readline())["waiting"] == 6
    assert (statuses(api), cache.hlen(JOURNAL)) == ({}, 1)
    cache.hset(JOURNAL, "damaged", "{")
    programs.run(program(""))
    assert (statuses(api), stored(sql), cache.hlen(JOURNAL)) == ({"r": "done"}, 5, 0)


def test_entries_reach_the_cache_while_the_service_hangs(programs, serve, cache):
    api = serve(program=servers.PROGRAM, workers=1)
    body = """
        await log.run("w", told, { id: "r" });
        await log.checkpoint();
        report();
        await log.flush(30_000);
        process.stdin.destroy();
    """
    with ExitStack() as stack:
        with servers.frozen(api.service):
            process = stack.enter_context(programs.running(program(body), RP_DAG_URL=api.url))
            wait_for(lambda: cache.exists("dag:log:r:exec"))
            tell(process)
            process.stdout.readline()
            assert json.loads(cache.get("dag:log:r:exec"))["status"] == "done"
        assert process.wait(30) == 0
    assert (statuses(api), cache.keys("dag:log:*")) == ({"r": "done"}, [])


def test_a_full_queue_keeps_the_run_and_its_failure_until_the_cache_is_back(
    programs, serve, sql, tmp_path
):
    body = """
        await log.run("w", async (run) => {
          for (let n = 0; n < 1000; n++) run.node("n", () => "x ".repeat(500));
          run.node("last", () => { throw new Error("no"); });
        }, { id: "r" }).catch(() => {});
        console.log(await log.flush(300));
        await log.flush(30_000);
        report();
    """
    source = program(body, maxEntries=100, maxBytes=20_000)
    with servers.cache_server(tmp_path) as server:
        api = serve(cache_url=server.url, workers=1)
        server.stop()
        with programs.running(source, RP_DAG_URL=api.url, RP_DAG_CACHE_URL=server.url) as process:
            assert process.stdout.readline() == "false\n"
            server.start()
            counts = json.loads(process.stdout.readline())
        assert counts == {"committed": 91, "waiting": 0, "dropped": 911, "rejected": 0}
        assert (statuses(api), stored(sql)) == ({"r": "failed"}, 90)
        assert "left out: the writer's queue was full" in json.dumps(api.tree("r"))


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
def test_more_than_the_cache_can_hold_is_all_stored(programs, serve, sql, tmp_path, policy):
    source = program("logRun(3000, 'x '.repeat(500)); await log.flush(50_000); report();")
    with servers.cache_server(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.config_set("maxmemory", client.info()["used_memory"] + 1_000_000)
        client.config_set("maxmemory-policy", policy)
        api = serve(cache_url=server.url, workers=1)
        output, _ = programs.run(source, RP_DAG_URL=api.url, RP_DAG_CACHE_URL=server.url)
        assert (json.loads(output)["rejected"], stored(sql)) == (0, 3000)


def test_it_writes_to_a_cluster(programs, serve, sql, tmp_path):
    with servers.cache_cluster(tmp_path) as members:
        api = serve(cache_url=members[0].url, workers=1)
        programs.run(program("logRun(50)"), RP_DAG_URL=api.url, RP_DAG_CACHE_URL=members[0].url)
        assert stored(sql) == 50
        for member in members:
            with redis.Redis.from_url(member.url) as client:
                assert client.keys("dag:log:*") == []


def test_an_open_run_is_sent_again_and_shows_its_lines(programs, api):
    body = """
        await log.run("w", (run) => run.node("long", async () => {
          await log.flush();
          run.log("halfway");
          await told();
          report();
        }), { id: "r" });
    """
    with programs.running(program(body, heartbeatMs=100)) as process:
        wait_for(lambda: statuses(api) and "halfway" in json.dumps(api.tree("r")))
        time.sleep(0.5)
        tell(process)
        # Without heartbeats there would be the run, and its node twice.
        assert json.loads(process.stdout.readline())["committed"] > 3


def test_a_secret_that_is_learned_later_is_removed_from_what_was_sent(programs, api):
    body = f"""
        await log.run("w", async (run) => {{
          run.node("echo", () => "it is {SECRET}");
          await log.flush();
          run.node("login", () => ({{ password: "{SECRET}" }}));
        }}, {{ id: "r" }});
        await log.close();
    """
    programs.run(program(body))
    tree = json.dumps(api.tree("r"))
    assert "it is " in tree
    assert SECRET not in tree


def test_a_refused_run_is_counted_and_costs_no_other(programs, api):
    body = "log.run('w', () => {}, { id: 'a\\nb' }); logRun(); await log.close(); report();"
    output, errors = programs.run(program(body))
    assert (statuses(api), json.loads(output)["rejected"]) == ({"r": "done"}, 1)
    assert "could not be stored" in errors
