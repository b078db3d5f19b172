"""Running `rp-dag` as a person would."""

import os
import pty
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.forked import ForkedProcess
from tests.support.servers import clean_environment


@dataclass
class Result:
    returncode: int
    out: str
    err: str


class Cli:
    def __init__(self, url, **environment):
        self.environment = clean_environment(RP_DAG_URL=url, TZ="UTC", **environment)

    def run(self, *arguments, stdin=None):
        with tempfile.TemporaryDirectory() as folder:
            given, out, err = (Path(folder, name) for name in ("in", "out", "err"))
            given.write_bytes(stdin or b"")
            code = ForkedProcess(arguments, self.environment, Path.cwd(), out, err, given).wait()
            result = Result(code, out.read_bytes().decode(), err.read_bytes().decode())
        assert "Traceback" not in result.err, result.err
        return result

    def __call__(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert result.returncode == 0, result.err
        return result.out

    def fails(self, *arguments, stdin=None):
        result = self.run(*arguments, stdin=stdin)
        assert (result.returncode != 0, result.out) == (True, "")
        return result.err

    def on_terminal(self, *arguments, columns=200):
        ours, theirs = pty.openpty()
        environment = self.environment | {"TERM": "xterm", "COLUMNS": str(columns), "NO_COLOR": ""}
        terminal = os.ttyname(theirs)
        process = ForkedProcess(arguments, environment, Path.cwd(), terminal, terminal)
        with ThreadPoolExecutor(1) as reader:
            shown = reader.submit(_read_to_end, ours)
            try:
                process.wait()
            finally:
                process.send_signal(signal.SIGKILL)
                os.close(theirs)  # Only now, since the reader ends when nobody has it open.
        return shown.result().decode()


def _read_to_end(terminal):
    shown = b""
    with suppress(OSError):
        while chunk := os.read(terminal, 65536):
            shown += chunk
    os.close(terminal)
    return shown
