"""The lowest version of each dependency that pyproject.toml allows does the main job."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from tests.conftest import CATALOGUE
from tests.support.callers import SCRIPT, OverHttp
from tests.support.entries import node, places, run, sub
from tests.support.identity_provider import IdentityProvider
from tests.support.paths import ROOT
from tests.support.servers import RunningService, clean_environment, wait_for

pytestmark = pytest.mark.slow


def lowest_versions():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    bounds = {need: re.fullmatch(r"([^<>=]+)>=([\d.]+)(,<[\d.]+)?", need) for need in needs}
    assert all(bounds.values()), f"each dependency needs a lower bound: {bounds}"
    return [f"{bound[1]}=={bound[2]}" for bound in bounds.values()]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowest")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
    subprocess.run([*pip, "--no-compile", ROOT, *lowest_versions()], check=True)
    return folder / "bin" / "rp-dag"


@pytest.mark.timeout(600)
def test_the_main_job_runs(program, postgres, cache_server, cache, bus_server, tmp_path):
    """Both databases in one test, so that parallel test workers do not each install."""
    database = postgres.new_database()
    servers = {"cache_url": cache_server.url, "bus_url": bus_server.url, "workers": 1}
    with IdentityProvider() as provider:
        secured = CATALOGUE | provider.settings | {"ACCESS_JWT_SECRET": "s" * 32}
        for url in (f"sqlite:///{tmp_path / 'test.db'}", database):
            with RunningService(
                tmp_path, program=[program], environment=secured, database_url=url, **servers
            ) as service:
                api = OverHttp(service.url, cache)
                api.headers = provider.bearer(perm=["dag/*"])
                edit_commit_and_read(api, [program], secured, tmp_path)
            assert "Traceback" not in service.log.read_text()
    postgres.drop_database(database)


def edit_commit_and_read(api, program, settings, folder):
    environment = clean_environment(RP_DAG_URL=api.url, **settings)

    def cli(*arguments, status=0):
        result = subprocess.run(
            [*program, *arguments], env=environment, cwd=folder, capture_output=True, text=True
        )
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        return result.stdout + result.stderr

    environment["RP_DAG_TOKEN"] = cli("token", "--role", "operator", "--subject", "me").strip()
    api.create()
    (folder / "triggers.yaml").write_text(f"- {{name: Scan, topic: a.b, script: {SCRIPT}}}\n")
    cli("triggers", "apply", "triggers.yaml")
    assert [item["name"] for item in json.loads(cli("triggers", "list", "--json"))["items"]] in (
        ["Scan", "Unpack"],
        ["Unpack", "Scan"],
    )
    assert "Scan" in cli("history", "list")

    child = run("child", parentExecutionId="root")
    api.store(run("root"), sub("root", 1, "child"), child, node("child", 1, node="resize"))
    assert places(api.tree("root")) == [("root", 1, 0), ("child", 1, 1)]
    assert "resize" in cli("runs", "tree", "root")
    assert "root" in cli("runs", "list")
    assert "triggers" in cli("--help")
    assert "--nonsense" in cli("runs", "list", "--nonsense", status=2)

    metrics = api.request("GET", "/metrics").content.decode()
    assert "rp_dag_keys_committed_total 4.0" in metrics
    assert "rp_dag_trigger_revision 2.0" in metrics
    wait_for(lambda: set(api.get("/readyz")["checks"].values()) == {"up"})
