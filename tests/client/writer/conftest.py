import subprocess

import pytest

from rp_dag_client import LogWriter
from tests.client.writer.programs import running, script
from tests.support.callers import run_path


class Logged:
    """What the service holds of a run, once the writer has sent it all."""

    def __init__(self, api, log):
        self._api, self._log = api, log

    def get(self, run, suffix=""):
        assert self._log.flush(20)
        return self._api.get(run_path(run.id, suffix))

    def rows(self, run):
        assert self._log.flush(20)
        return self._api.tree(run.id)["rows"]


@pytest.fixture
def log(api, cache_server):
    with LogWriter(cache_server.url, url=api.url) as writer:
        yield writer


@pytest.fixture
def logged(api, log):
    return Logged(api, log)


@pytest.fixture
def program(api, cache_server, tmp_path):
    """Runs a program to its end, checks how it ended, and gives its standard error."""

    def run(source, *arguments, exit_code=0):
        command = [*script(tmp_path, source), *arguments]
        with running(command, cache_server.url, api.url, stderr=subprocess.PIPE) as process:
            errors = process.communicate(timeout=60)[1].decode()
        assert process.returncode == exit_code, errors
        return errors

    return run
