"""The TypeScript client as a package, and the clients that are generated from OpenAPI."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bus import BusClient
from tests.support.callers import run_path
from tests.support.entries import node, run
from tests.support.paths import ROOT
from tests.support.servers import clean_environment, wait_for
from tests.typescript.programs import BUN, NODE

CONSUMERS = Path(__file__).with_name("consumers")
ENGINES = {"node": NODE, "bun": BUN}


def call(folder, *command, **variables):
    environment = clean_environment(**variables)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def two_runs(api):
    api.store(run("good"), node("good", 1, node="pack"))
    event = {"headers": {}, "data": {}, "format": "json", "size": 2, "exact": True, "text": "{}"}
    api.store(
        run("bad", "failed", error="Stopped", cause={"topic": "file.a"}, event=event),
        node("bad", 1, "failed", node="ship", cancelled=True),
    )


def install(folder):
    """Gives a project outside the checkout that has installed the tarball."""
    # Packing builds anew, so it is done in a copy: other tests are using the checkout's build.
    clone, project = folder / "clone", folder / "project"
    ignored = shutil.ignore_patterns("dist", "node_modules")
    shutil.copytree(ROOT / "client-ts", clone / "client-ts", ignore=ignored)
    for name in ("node_modules", "scripts", ".venv"):
        (clone / name).symlink_to(ROOT / name)
    (clone / "client-ts" / "node_modules").symlink_to(ROOT / "client-ts" / "node_modules")
    project.mkdir()
    call(clone / "client-ts", "npm", "pack", "--pack-destination", project)
    (project / "package.json").write_text('{"type": "module"}')
    others = ["@types/node@20", "openapi-fetch@0.17"]
    call(project, "npm", "install", "--no-audit", "--no-fund", *project.glob("*.tgz"), *others)
    return project


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
def test_it_is_imported_by_its_name(programs, engine):
    source = """
        import { BusEvent } from "rp-dag-client";
        console.log(new BusEvent("a", Buffer.from("[17]")).json()[0]);
    """
    assert programs.run(source, engine=engine) == ("17\n", "")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_tarball_works_outside_the_checkout(api, two_runs, cache_server, bus_server, tmp_path):
    """It is one test so that the package is packed and installed only once."""
    project = install(tmp_path)
    servers = {"RP_DAG_CACHE_URL": cache_server.url, "RP_DAG_BUS_URL": bus_server.url}
    servers["RP_DAG_URL"] = api.url
    [example] = re.findall(r"(?s)```ts\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    (project / "readme.ts").write_text(example)
    for source in CONSUMERS.glob("*.ts"):
        shutil.copy(source, project)
    compiler = [ROOT / "node_modules" / ".bin" / "tsc", "--strict", "--module", "nodenext"]
    call(project, *compiler, *project.glob("*.ts"))

    assert json.loads(call(project, "node", "api.js", **servers)) == [2, ["bad"], True, 404]

    for name, engine in ENGINES.items():
        command = [*engine, "readme.js"]
        with subprocess.Popen(command, cwd=project, env=clean_environment(**servers)) as process:
            try:
                wait_for(lambda: [r for r in api.get("/v1/runtimes")["items"] if r["revision"]])
                with BusClient(bus_server.url) as bus:
                    bus.publish("file.uploaded", {"engine": name})
                    bus.flush()
                [fired] = wait_for(lambda: api.run_ids() - {"good", "bad"})
            finally:
                process.terminate()
        [row] = api.tree(fired)["rows"]
        assert (row["input"], row["result"]) == ({"depth": 2, "engine": name}, {"bytes": 1024})
        assert api.get("/v1/runtimes")["items"] == []
        api.ok("DELETE", run_path(fired), reason="The next engine starts afresh")


@pytest.mark.slow
def test_openapi_python_client_generates_a_client_that_works(api, two_runs, tmp_path):
    call(tmp_path, sys.executable, "-m", "venv", "--without-pip", "env")
    programs = tmp_path / "env" / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    call(tmp_path, *pip, "install", "--no-compile", "openapi-python-client~=0.29.1")
    # It has no parser for JSON Lines. Any other part that it had to leave out fails the test.
    settings = {"content_type_overrides": {"application/jsonl": "application/octet-stream"}}
    (tmp_path / "settings.json").write_text(json.dumps(settings | {"post_hooks": []}))
    options = ["--url", f"{api.url}/openapi.json", "--config", "settings.json"]
    options += ["--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    call(tmp_path, programs / "openapi-python-client", "generate", *options)

    shutil.copy(CONSUMERS / "api.py", tmp_path)
    read = call(tmp_path, programs / "python", "api.py", api.url).split()
    assert {"get_executions", "get_history", "get_problems", "get_why"} <= set(read)
