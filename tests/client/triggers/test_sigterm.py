"""A runtime that gets SIGTERM leaves the list of runtimes."""

import signal
import subprocess
import sys

from tests.client.triggers.test_following import EXAMPLE
from tests.client.writer.programs import running, script
from tests.support.servers import clean_environment, wait_for


def test_the_example_runtime_leaves_the_list_and_still_dies(api, bus_server, cache_server):
    environment = clean_environment(
        RP_DAG_URL=api.url, RP_DAG_CACHE_URL=cache_server.url, RP_DAG_BUS_URL=bus_server.url
    )
    with subprocess.Popen([sys.executable, EXAMPLE], env=environment) as runtime:
        try:
            wait_for(lambda: api.get("/v1/runtimes")["items"])
            runtime.terminate()
            assert runtime.wait(10) == -signal.SIGTERM
        finally:
            runtime.kill()
    assert api.get("/v1/runtimes")["items"] == []


def test_the_handler_stays_while_it_is_needed_and_replaces_no_other(api, cache_server, tmp_path):
    source = """
        def handler():
            return signal.getsignal(signal.SIGTERM)

        with TriggerCache(leave_on_sigterm=False):
            assert handler() is signal.SIG_DFL
        with TriggerCache():
            LogWriter().close()
            assert handler() is not signal.SIG_DFL
        assert handler() is signal.SIG_DFL

        signal.signal(signal.SIGTERM, print)
        with TriggerCache():
            assert handler() is print
        assert handler() is print
    """
    with running(script(tmp_path, source), cache_server.url, api.url) as program:
        assert program.wait(20) == 0
