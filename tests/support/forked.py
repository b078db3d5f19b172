"""`rp-dag` as a process that starts in milliseconds.

It is forked from one that has done the imports, which are most of a start's cost. It has its own
environment, streams, signals and exit code. What is about starting up runs `PROGRAM` instead.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from multiprocessing.connection import wait
from pathlib import Path

from rp_dag.cli import main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])
# An exit code can be read only once, and starting any process reads those that are due.
_exit_codes = threading.Lock()


class ForkedProcess:
    """As much of `subprocess.Popen` as the tests use. The streams are paths."""

    def __init__(self, arguments, env, cwd, stdout, stderr, stdin=os.devnull):
        self.args = ["rp-dag", *map(str, arguments)]
        given = (self.args, env, cwd, stdin, stdout, stderr)
        self._process = _context.Process(target=_run, args=given, daemon=True)
        with _exit_codes:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _exit_codes:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _run(argv, environment, cwd, stdin, stdout, stderr):
    os.setsid()
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOCTTY
    sys.stdin = Path(stdin).open()  # noqa: SIM115
    os.dup2(os.open(stdout, appending, 0o600), sys.stdout.fileno())
    os.dup2(os.open(stderr, appending, 0o600), sys.stderr.fileno())
    # The inherited streams remember what kind of file they had, and this may be a terminal.
    sys.stdout = os.fdopen(1, "w", buffering=1, closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False, errors="backslashreplace")
    sys.argv = argv
    main()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)
