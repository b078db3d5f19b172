"""The process that runs the projector, which thus shares no GIL with requests."""

import os
import select
from typing import Any

from gunicorn.workers.base import Worker


class ProjectorProcess(Worker):
    """As a worker, it is ended by gunicorn if it freezes, and is stopped with the others."""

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
