"""gunicorn's master process, which here keeps one projector beside its workers."""

import logging
import os
import select
import signal
from typing import Any

from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker

log = logging.getLogger(__name__)


class ProjectorProcess(Worker):
    """The projector has its own process, so that it shares no GIL with requests.

    gunicorn takes it for a worker, and so ends it if it freezes and stops it with the others.
    """

    app: Any

    def load_wsgi(self) -> None:
        for listener in self.sockets:
            listener.close()
        self._is_stuck = self.app.load_projector()

    def run(self) -> None:
        # A thread cannot be ended from outside, so a stuck one ends its process.
        while self.alive and os.getppid() == self.ppid and not self._is_stuck():
            self.notify()
            # Each signal writes to this pipe.
            if select.select([self.PIPE[0]], [], [], 1)[0]:
                os.read(self.PIPE[0], 64)


class Master(Arbiter):
    _projector: Any = None

    def manage_workers(self) -> None:
        """gunicorn calls this each second, and after each signal.

        Its own version would count the projector as a worker, and retire it for being the oldest.
        """
        # A reload makes a new `cfg`, and replaces every process.
        if self._projector not in self.WORKERS.values() or self._projector.cfg is not self.cfg:
            self._start_projector()
        for _ in range(self.num_workers - len(self._workers())):
            self.spawn_worker()
        wanted = [self._projector, *self._workers()[-self.num_workers :]]
        for pid, process in list(self.WORKERS.items()):
            if process not in wanted:
                self.kill_worker(pid, signal.SIGTERM)

    def handle_usr2(self) -> None:
        log.warning("SIGUSR2 is ignored. To upgrade rp-dag, stop it and start the new release")

    def _workers(self) -> list[Any]:
        """The workers that serve requests, oldest first."""
        return [each for each in self.WORKERS.values() if not isinstance(each, ProjectorProcess)]

    def _start_projector(self) -> None:
        previous, self.worker_class = self._projector, ProjectorProcess
        self._projector = self.WORKERS[self.spawn_worker()]
        self.worker_class = self.cfg.worker_class
        if previous:
            pids = {"pid": self._projector.pid, "previousPid": previous.pid}
            log.warning("Replaced the projector", extra={"fields": pids})
