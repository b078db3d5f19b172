"""Whatever befalls its processes, the service keeps one projector, and a worker."""

import json
import os
import signal
import sys

import pytest

from tests.support.databases import on_sqlite
from tests.support.entries import run
from tests.support.servers import children, wait_for, workers

pytestmark = on_sqlite

# The service, with a projector that hangs in the step that finds the file `hang`.
HANGING = """
import pathlib, threading
from infra import projector_thread
from projections.projector.projector import Projector
from rp_dag.cli import main

def hanging_step(self, step=Projector.step, flag=pathlib.Path("hang")):
    if flag.exists():
        flag.unlink()
        threading.Event().wait()
    return step(self)

Projector.step, projector_thread._STUCK_AFTER_SECONDS = hanging_step, 3
main()
"""


def logged(service, message):
    lines = map(json.loads, service.log.read_text().splitlines())
    return [line for line in lines if line["message"].startswith(message)]


def projector_of(service):
    serving = workers(service)
    [projector] = set(children(service)) - set(serving)
    return projector


def assert_counts_go_on(api):
    api.store(run("r", "failed"))
    wait_for(lambda: api.get("/v1/errors")["totalCount"] == 1)


def test_a_projector_that_dies_is_replaced(serve):
    api = serve(workers=1)
    [worker], projector = workers(api.service), projector_of(api.service)
    os.kill(projector, signal.SIGKILL)
    assert_counts_go_on(api)
    [line] = logged(api.service, "Replaced the projector")
    assert line["previousPid"] == projector
    assert set(children(api.service)) == {worker, line["pid"]}


def test_a_reload_replaces_every_process(serve):
    api = serve(workers=1)
    before = {*workers(api.service), projector_of(api.service)}
    api.service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: not before & set(children(api.service)), 30)
    assert_counts_go_on(api)
    [line] = logged(api.service, "Replaced the projector")
    [worker] = set(children(api.service)) - {line["pid"]}

    os.kill(worker, signal.SIGKILL)
    assert wait_for(lambda: logged(api.service, f"Worker (pid:{worker})")), "it is still JSON"


def test_no_other_signal_takes_the_projector_or_the_last_worker(serve):
    api = serve(workers=1)
    service, projector = api.service, projector_of(api.service)
    for number, processes in ((signal.SIGTTIN, 3), (signal.SIGTTOU, 2)):
        service.process.send_signal(number)
        wait_for(lambda processes=processes: len(children(service)) == processes, 30)
    left = set(children(service))
    for number in (signal.SIGTTOU, signal.SIGUSR1, signal.SIGWINCH, signal.SIGUSR2):
        service.process.send_signal(number)
    wait_for(lambda: logged(service, "SIGUSR2 is ignored"))
    assert_counts_go_on(api)
    assert projector in left == set(children(service))


@pytest.mark.slow
def test_a_stuck_projector_is_replaced(serve, tmp_path):
    api = serve(workers=1, program=[sys.executable, "-c", HANGING])
    (tmp_path / "hang").touch()
    wait_for(lambda: logged(api.service, "Replaced the projector"), 30)
    assert_counts_go_on(api)
    [line] = logged(api.service, "The projector is stuck")
    assert any(frame.endswith(" hanging_step") for frame in line["stack"])
