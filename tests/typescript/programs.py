"""JavaScript programs that use the TypeScript client, each run as a process of its own."""

import subprocess
import textwrap
from contextlib import contextmanager
from itertools import count

from tests.support.paths import ROOT
from tests.support.servers import clean_environment

NODE = ["node"]
BUN = [ROOT / "node_modules" / ".bin" / "bun", "--no-install"]


class Programs:
    """A program imports "rp-dag-client", and finds the test's servers in its environment."""

    def __init__(self, folder, **environment):
        (folder / "node_modules").symlink_to(ROOT / "node_modules")
        self._paths = (folder / f"program-{number}.mjs" for number in count())
        self._environment = environment

    @contextmanager
    def running(self, source, *arguments, engine=NODE, **environment):
        """Gives the process, whose three streams are pipes of text, and kills it afterwards."""
        path = next(self._paths)
        path.write_text(textwrap.dedent(source))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        variables = clean_environment(**self._environment | environment)
        command = [*engine, path, *arguments]
        with subprocess.Popen(command, env=variables, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, source, *arguments, exit_code=0, **options):
        """Runs it to its end, checks how it ended, and gives its standard output and error."""
        with self.running(source, *arguments, **options) as process:
            output, errors = process.communicate(timeout=60)
        assert process.returncode == exit_code, errors
        return output, errors
