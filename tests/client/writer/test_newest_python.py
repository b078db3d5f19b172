"""The client's tests again, on the newest plain Python and the newest free-threaded one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT

# What the client's unit tests import.
PACKAGES = "attrs httpx loguru numpy pandas pydantic pytest pytest-timeout sqlalchemy structlog"
# The programs of these tests run on the new Python, and the service stays on this one.
WITH_A_SERVICE = [f"tests/client/writer/test_{name}.py" for name in ("processes", "links")]


def find(name):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = os.pathsep.join([str(cache / "rp-dag" / name / "bin"), os.environ["PATH"]])
    found = shutil.which(name, path=path)
    assert found, f"{name} is missing. Run: scripts/install-test-programs --slow"
    return found


def run(*command, **variables):
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


# Importing hiredis would turn the GIL back on.
@pytest.mark.parametrize(("name", "gil"), [("python3.15", "1"), ("python3.14t", "0")])
@pytest.mark.timeout(600)
@pytest.mark.slow
def test_the_client_passes_its_tests(tmp_path, monkeypatch, name, gil):
    python = tmp_path / "env" / "bin" / "python"
    run(find(name), "-m", "venv", tmp_path / "env")
    pip = [python, "-m", "pip", "install", "--no-compile", "--constraint", "requirements/dev.txt"]
    run(*pip, "./client[otel]", *PACKAGES.split())

    monkeypatch.setenv("PYTHON_GIL", gil)
    quick = ["-m", "pytest", "-q", "-m", "not slow", "-p", "no:cacheprovider"]
    quick += ["--basetemp", tmp_path / "tests"]
    run(python, *quick, "--noconftest", "tests/unit/client")  # conftest.py imports the service.
    run(sys.executable, *quick, *WITH_A_SERVICE, TEST_PROGRAMS_PYTHON=str(python))
