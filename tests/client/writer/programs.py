"""Programs that use the client, each run as a process of its own."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager

from tests.support.servers import clean_environment

PYTHON = os.environ.get("TEST_PROGRAMS_PYTHON", sys.executable)  # See test_newest_python.py.


@contextmanager
def running(command, cache_url, url, **options):
    environment = clean_environment(RP_DAG_CACHE_URL=cache_url, RP_DAG_URL=url)
    with subprocess.Popen(command, env=environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def script(folder, source, python=PYTHON):
    """The command for `source`. It is a file, which multiprocessing's children can import."""
    path = folder / "program.py"
    imports = "import multiprocessing, os, signal, sys, time\nfrom rp_dag_client import *\n"
    path.write_text(imports + textwrap.dedent(source))
    return [python, path]


def statuses(api):
    return {run["id"]: run["status"] for run in api.get("/v1/executions")["items"]}
