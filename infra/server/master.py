"""gunicorn's master process, which here keeps one projector beside its workers."""

import logging
import signal
from typing import Any

from gunicorn.arbiter import Arbiter

from infra.server.projector_process import ProjectorProcess

log = logging.getLogger(__name__)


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
        """Oldest first."""
        return [each for each in self.WORKERS.values() if not isinstance(each, ProjectorProcess)]

    def _start_projector(self) -> None:
        previous, self.worker_class = self._projector, ProjectorProcess
        self._projector = self.WORKERS[self.spawn_worker()]
        self.worker_class = self.cfg.worker_class
        if previous:
            pids = {"pid": self._projector.pid, "previousPid": previous.pid}
            log.warning("Replaced the projector", extra={"fields": pids})
