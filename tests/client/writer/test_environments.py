"""The client in clean environments: with each end of redis-py's range, Celery and RQ."""

import subprocess
import sys
import tomllib

import pytest

from tests.client.writer.programs import running, script, statuses
from tests.support import servers
from tests.support.paths import ROOT
from tests.support.servers import wait_for

EXAMPLES = ROOT / "examples"


def lowest_versions():
    project = tomllib.loads((ROOT / "client" / "pyproject.toml").read_text())["project"]
    return [need.split(",")[0].replace(">=", "==") for need in project["dependencies"]]


def install(folder, *packages):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
    subprocess.run([*pip, "--no-compile", ROOT / "client", *packages], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return install(tmp_path_factory.mktemp("queues"), "celery[redis]>=5,<6", "rq>=2,<4")


@pytest.fixture
def broker(tmp_path):
    with servers.cache_server(tmp_path) as server:
        yield server.url


@pytest.mark.parametrize("versions", [lowest_versions(), []], ids=["lowest", "newest"])
@pytest.mark.slow
def test_the_writer_recovers_forks_and_drains_a_full_cache(serve, broker, tmp_path, sql, versions):
    source = """
        import redis
        cache = redis.Redis.from_url(os.environ["RP_DAG_CACHE_URL"])

        def work(log, name, nodes):
            with log.run("w", id=name) as run:
                for _ in range(nodes):
                    with run.node("n", "x" * 1000):
                        pass

        if os.fork() == 0:
            Client.commit = None
            work(log := LogWriter(), "crashed", 1)
            while b"done" not in (cache.get("dag:log:crashed:exec") or b""):
                time.sleep(0.02)
            os._exit(0)
        os.wait()

        cache.config_set("maxmemory", cache.info()["used_memory"] + 1_000_000)
        work(log := LogWriter(), "large", 3000)
        assert log.flush(30) and cache.info("errorstats")["errorstat_OOM"]
        child = multiprocessing.get_context("fork").Process(target=work, args=[log, "forked", 1])
        child.start()
        child.join()
        assert cache.pubsub_channels(), "the child ended its parent's subscription"
    """
    api = serve(cache_url=broker, workers=1)
    command = script(tmp_path, source, install(tmp_path / "env", *versions) / "python")
    with running(command, broker, api.url, cwd=tmp_path) as process:
        assert process.wait(60) == 0
    assert statuses(api) == dict.fromkeys(["crashed", "large", "forked"], "done")
    assert sql("SELECT count(*) FROM nodes") == [(3002,)]


@pytest.mark.slow
def test_the_celery_recipe(serve, cache_server, broker, programs):
    api = serve(workers=1)
    send = f"""if True:
        from celery import Celery
        for b in (2, 0):
            Celery(broker={broker!r}).send_task("celery_tasks.divide", [6, b], task_id=f"by-{{b}}")
    """
    subprocess.run([programs / "python", "-c", send], check=True)
    # Each process ends right after its task, well before the writer would send by itself.
    worker = [programs / "celery", "--app", "celery_tasks", "--broker", broker, "worker"]
    worker += ["--concurrency=2", "--max-tasks-per-child=1", "--without-mingle", "--without-gossip"]
    with running(worker, cache_server.url, api.url, cwd=EXAMPLES) as process:
        try:
            wait_for(lambda: statuses(api) == {"by-2": "done", "by-0": "failed"}, 60)
        finally:
            process.terminate()
            process.wait(30)
    assert api.tree("by-2")["rows"][0]["result"] == 3


@pytest.mark.slow
def test_the_rq_recipe(serve, cache_server, broker, programs):
    api = serve(workers=1)
    send = f"""if True:
        import redis, rq
        queue = rq.Queue(connection=redis.Redis.from_url({broker!r}))
        for b in (2, 0):
            queue.enqueue("rq_jobs.divide", 6, b, job_id=f"by-{{b}}")
    """
    subprocess.run([programs / "python", "-c", send], check=True)
    worker = [programs / "rq", "worker", "--burst", "--url", broker]
    with running(worker, cache_server.url, api.url, cwd=EXAMPLES) as process:
        assert process.wait(60) == 0
    assert statuses(api) == {"by-2": "done", "by-0": "failed"}
    assert api.tree("by-2")["rows"][0]["result"] == 3


@pytest.mark.parametrize("name", ["celery_tasks.py", "rq_jobs.py"])
def test_the_page_shows_the_recipe_that_is_tested(name):
    code = (EXAMPLES / name).read_text().split('"""\n\n', 1)[1]
    assert code in (ROOT / "docs" / "logging.md").read_text()
