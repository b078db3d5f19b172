"""The client in clean environments: with each end of redis-py's range, and other libraries."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib

import pytest
import redis

from rp_dag_client import LogWriter
from tests.client.writer.programs import running, script, statuses
from tests.support import servers
from tests.support.callers import run_path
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
    return install(tmp_path_factory.mktemp("green"), "gevent", "eventlet")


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


def runs_by(api, label):
    """Each labelled thing's runs, oldest first, each as its attempts' states."""
    found = {}
    for listed in reversed(api.get("/v1/executions")["items"]):
        if name := listed.get("labels", {}).get(label):
            run = api.get(run_path(listed["id"]))
            attempts = [*reversed(run["derived"].get("earlierAttempts", [])), run]
            states = ("cancelled" if each.get("cancelled") else each["status"] for each in attempts)
            found.setdefault(name, []).append(" ".join(states))
    return found


def failures_in(api):
    """Each workflow's error, and how many failed and were handled, on which all views agree."""
    stats = {each["workflow"]: each for each in api.get("/v1/stats/workflows")["items"]}
    found = {}
    for group in api.get("/v1/errors")["items"]:
        runs = stats[group["workflow"]]
        assert group["count"] == runs["failed"] - runs["cancelled"]
        assert group["handled"] == runs["handled"]
        found[group["workflow"]] = group["pattern"], group["count"], group["handled"]
    return found


def delegated(cache_url, url):
    log = LogWriter(cache_url, url=url)
    with log, log.run("parent", id="parent") as run, run.delegate("send") as node:
        return node.context


@pytest.mark.slow
def test_the_celery_recipe(serve, cache_server, broker, tmp_path):
    api = serve(workers=1)
    (tmp_path / "more_tasks.py").write_text("""if True:
        import logging
        from celery.exceptions import Ignore
        from celery.utils.log import get_task_logger
        from celery_tasks import app, logged

        @app.task(bind=True)
        def flaky(task):
            with logged(task) as run, run.node("call"):
                if task.request.retries == 0:
                    raise task.retry(countdown=0)
                if task.request.retries == 1:
                    raise task.retry(exc=OSError("busy"), countdown=0)

        @app.task(bind=True, autoretry_for=[OSError], default_retry_delay=0)
        def automatic(task, parent=None):
            with logged(task, parent=parent) as run, run.node("call"):
                if not task.request.retries:
                    raise OSError("busy")

        @app.task(bind=True)
        def ignored(task):
            with logged(task) as run, run.node("call"):
                logging.getLogger("shop").info("charged", extra={"order": 4711})
                get_task_logger(__name__).warning("nothing to do")
                raise Ignore
    """)
    context = delegated(cache_server.url, api.url)
    send = f"""if True:
        from celery import Celery
        app = Celery(broker={broker!r})
        for b in (2, 0):
            app.send_task("celery_tasks.divide", [6, b], task_id=f"by-{{b}}")
        for name in ("flaky", "automatic", "ignored"):
            app.send_task(f"more_tasks.{{name}}", task_id=name)
        app.send_task("more_tasks.automatic", [{context!r}], task_id="below")
    """
    subprocess.run([sys.executable, "-c", send], check=True)
    shutil.copy(EXAMPLES / "celery_tasks.py", tmp_path)
    # Each process ends right after its task, well before the writer would send by itself.
    worker = [sys.executable, "-m", "celery", "--app", "more_tasks", "--broker", broker, "worker"]
    worker += ["--concurrency=2", "--max-tasks-per-child=1", "--without-mingle", "--without-gossip"]
    worker += ["--loglevel=INFO"]
    expected = {"by-2": ["done"], "by-0": ["failed"], "ignored": ["done"]}
    expected |= {"automatic": ["failed done"], "below": ["failed done"]}
    expected["flaky"] = ["cancelled failed done"]
    with running(worker, cache_server.url, api.url, cwd=tmp_path) as process:
        try:
            wait_for(lambda: runs_by(api, "task") == expected, 60)
        finally:
            process.terminate()
            process.wait(30)
    assert api.tree("by-2")["rows"][0]["result"] == 3
    charged, idle = api.tree("ignored")["rows"][0]["logs"]
    assert (charged["message"], charged["fields"]) == ("charged", {"order": 4711})
    assert idle["message"] == "nothing to do"
    assert [row["state"] for row in api.tree("parent")["rows"]] == ["done", "done"]
    assert failures_in(api) == {
        "celery_tasks.divide": ("ZeroDivisionError: division by zero", 1, 0),
        "more_tasks.flaky": ("OSError: busy", 1, 1),
        "more_tasks.automatic": ("OSError: busy", 2, 2),
    }
    assert {p["workflow"] for p in api.get("/v1/problems")["items"]} <= {"celery_tasks.divide"}


def work_on_rq(broker, cache_url, url, jobs):
    """Runs the jobs to their end, and gives what RQ says of each."""
    queue = f"import redis, rq; queue = rq.Queue(connection=redis.Redis.from_url({broker!r}))"
    for name, (b, options) in jobs.items():
        send = f"{queue}; queue.enqueue('rq_jobs.divide', 6, {b}, job_id={name!r}, {options})"
        subprocess.run([sys.executable, "-c", send], check=True)
    worker = [sys.executable, "-m", "rq.cli", "worker", "--burst", "--url", broker]
    worker += ["-w", "rq_jobs.Worker"]
    with running(worker, cache_url, url, cwd=EXAMPLES, stdout=subprocess.PIPE) as process:
        # Not its exit, which a race in RQ's own unsubscribing can delay by a minute.
        assert any(b"done, quitting" in line for line in process.stdout)
    with redis.Redis.from_url(broker, decode_responses=True) as client:
        return [client.hget(f"rq:job:{name}", "status") for name in jobs]


@pytest.mark.slow
def test_the_rq_recipe(serve, cache_server, broker):
    api, retry = serve(workers=1), "retry=rq.Retry(max=1)"
    below = f"{retry}, parent={delegated(cache_server.url, api.url)!r}"
    jobs = {
        "repeated": (2, "repeat=rq.Repeat(times=2)"),
        "retried": (0, retry),
        "below": (0, below),
    }
    assert work_on_rq(broker, cache_server.url, api.url, jobs) == ["finished", "failed", "failed"]
    twice = ["failed failed"]
    assert runs_by(api, "job") == {"repeated": ["done"] * 3, "retried": twice, "below": twice}
    assert [row["state"] for row in api.tree("parent")["rows"]] == ["done", "failed"]
    assert failures_in(api) == {"rq_jobs.divide": ("ZeroDivisionError: division by zero", 4, 2)}


@pytest.mark.slow
def test_a_service_that_hangs_fails_no_rq_job(serve, cache_server, broker):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url, jobs = f"http://127.0.0.1:{mute.getsockname()[1]}", {"quick": (2, "job_timeout=1")}
        assert work_on_rq(broker, cache_server.url, url, jobs) == ["finished"]
    api = serve(workers=1)
    with LogWriter(cache_server.url, url=api.url):
        recovered = wait_for(lambda: runs_by(api, "job"))
    # A job that outlasts the writer's pause has only its start cached when the commit hangs.
    assert recovered in ({"quick": ["done"]}, {"quick": ["running"]})


@pytest.mark.parametrize("main", ["time.sleep(60)", "while True: pass"], ids=["idle", "busy"])
@pytest.mark.parametrize(
    "patch",
    ["import gevent.monkey; gevent.monkey.patch_all()", "import eventlet; eventlet.monkey_patch()"],
    ids=["gevent", "eventlet"],
)
@pytest.mark.slow
def test_green_threads_flush_on_sigterm(serve, cache_server, programs, patch, main):
    api = serve(workers=1)
    source = f"""if True:
        {patch}
        import time
        from rp_dag_client import LogWriter
        from rp_dag_client._writer import sender
        sender._LINGER_SECONDS = 2  # So that only the flush sends it.
        log = LogWriter()
        log.flush(), time.sleep(0.1)
        with log.run("w", id="r"):
            pass
        print(flush=True)
        {main}
    """
    command = [programs / "python", "-c", source]
    with running(command, cache_server.url, api.url, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM
    assert statuses(api) == {"r": "done"}


@pytest.mark.parametrize("name", ["celery_tasks.py", "rq_jobs.py"])
def test_the_page_shows_the_recipe_that_is_tested(name):
    code = (EXAMPLES / name).read_text().split('"""\n\n', 1)[1]
    assert code in (ROOT / "docs" / "logging.md").read_text()


@pytest.mark.parametrize("library", ["structlog", "loguru"])
def test_the_pages_recipe_for_a_logging_library_stores_fields(program, api, library):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "logging.md").read_text(), re.S)
    [recipe] = [block for block in blocks if library in block]
    logger = "structlog.get_logger()" if library == "structlog" else "logger"
    program(
        f"import logging\nlog = LogWriter()\n{recipe}"
        "with log.run('w', id='r') as run, run.node('pay'):\n"
        f"    {logger}.bind(order=4711, password='made-up-word').info('charged')"
    )
    [line] = api.tree("r")["rows"][0]["logs"]
    fields = {"order": 4711, "password": "<redacted>"}
    assert (line["message"], line["fields"]) == ("charged", fields)
