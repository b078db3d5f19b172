"""Private server processes on loopback, for `rp-dag dev` and the tests."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from domain.errors import SetupError

LOOPBACK = "127.0.0.1"

_START_SECONDS = 30
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class LocalServer:
    """A process that listens on a port, and that does not outlive the one that started it."""

    def __init__(
        self,
        command: Sequence[str],
        port: int,
        log: Path | None,
        stop_signal: int = signal.SIGTERM,
        host: str = LOOPBACK,
        **options: Any,
    ) -> None:
        self.port = port
        self.log = log
        self._host = host
        self._command = command
        self._stop_signal = stop_signal
        self._options = options

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        with (self.log or Path(os.devnull)).open("ab") as output:
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output if self.log else None,
                stderr=output if self.log else None,
                # Ctrl-C must reach only the parent, which stops the servers in order.
                start_new_session=True,
                preexec_fn=self._end_with_parent,
                **self._options,
            )
        try:
            self._wait_until_listening()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if self.process.poll() is None:
            self.process.send_signal(self._stop_signal)
            try:
                self.process.wait(15)
            except subprocess.TimeoutExpired:
                self.signal_all(signal.SIGKILL)
                self.process.wait()

    def signal_all(self, number: int) -> None:
        """Signal the process and its workers."""
        os.killpg(self.process.pid, number)

    def _end_with_parent(self) -> None:
        if _prctl:
            _prctl(_PR_SET_PDEATHSIG, int(self._stop_signal))

    def _wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((self._host, self.port), 1):
                return
            time.sleep(0.02)
        where = f"; see {self.log}" if self.log else ""
        raise SetupError(f"{Path(self._command[0]).name} did not start{where}")


def find_program(*names: str) -> str | None:
    # Debian puts nats-server in /usr/sbin, which only root has on its PATH.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def find_cache_server() -> str | None:
    return find_program("valkey-server", "redis-server")


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((LOOPBACK, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


def cache_server(program: str, port: int, folder: Path, *options: str) -> LocalServer:
    command = [program, "--bind", LOOPBACK, "--port", str(port), "--save", "", "--dir", str(folder)]
    return LocalServer([*command, *options], port, folder / "cache.log")


def embedded_cache_server(port: int, folder: Path) -> LocalServer:
    script = f"import fakeredis; fakeredis.TcpFakeServer(({LOOPBACK!r}, {port})).serve_forever()"
    return LocalServer([sys.executable, "-P", "-c", script], port, folder / "cache.log")


def bus_server(program: str, port: int, folder: Path, *options: str) -> LocalServer:
    command = [program, "--addr", LOOPBACK, "--port", str(port), *options]
    return LocalServer(command, port, folder / "bus.log")
