"""Private servers, and `rp-dag serve` on them with its default settings."""

import http.client
import io
import itertools
import re
import secrets
import subprocess
import tarfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jwt
import msgspec
import redis

from bench.baseline import Baseline, connect
from bench.workload import in_batches
from tests.support import servers
from tests.support.paths import ROOT

_JSON = {"Content-Type": "application/json"}
_SECRET = secrets.token_hex(32)


def token_for(*workflows: str) -> str:
    """A token with every right, for a service that was started with `secured`."""
    claims = {"sub": "bench", "exp": time.time() + 86_400, "perm": ["*/*"]}
    return jwt.encode(claims | ({"workflows": workflows} if workflows else {}), _SECRET, "HS256")


class HttpClient:
    """One kept-alive connection."""

    def __init__(self, port: int, token: str | None = None) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._headers = _JSON | ({"Authorization": f"Bearer {token}"} if token else {})

    def send(self, path: str, body: object = None) -> bytes:
        verb, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        request = verb, path, content, self._headers
        try:
            self._connection.request(*request)
            response = self._connection.getresponse()
        except ConnectionError:  # The server closed the idle connection.
            self._connection.close()
            self._connection.request(*request)
            response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {response.status}: {answer[:200]!r}")
        return answer

    def json(self, path: str, body: object = None) -> Any:
        return msgspec.json.decode(self.send(path, body))

    def commit(self, keys: list[str]) -> None:
        if len(self.json("/services/dag/commitLog", {"keys": keys})["committed"]) != len(keys):
            raise RuntimeError("A key was not committed")

    def whole_tree(self, run_id: str) -> bytes:
        return self.send("/services/dag/executionTree", {"id": run_id})


class Service(HttpClient):
    """A running `rp-dag serve`, and a connection to it."""

    def __init__(self, process: Any, database_url: str, token: str | None = None) -> None:
        super().__init__(process.port, token)
        self.process, self.database_url = process, database_url

    def peak_worker_megabytes(self) -> int:
        statuses = (
            Path(f"/proc/{pid}/status").read_text() for pid in servers.children(self.process)
        )
        return max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) // 1000

    def wait_for_projector(self) -> None:
        while "behind" in self.json("/v1/errors?limit=1"):
            time.sleep(0.2)

    def execute(self, statement: str) -> None:
        with closing(connect(self.database_url)) as connection:
            connection.execute(statement)

    def stored_megabytes(self) -> int:
        sql = "SELECT pg_database_size(current_database())"
        if self.database_url.startswith("sqlite"):
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with closing(connect(self.database_url)) as connection:
            [(size,)] = connection.execute(sql)
        return int(size) // 10**6


class Deployment:
    """One cache and one kind of database. Each service or baseline gets a database of its own."""

    def __init__(self, stack: ExitStack, kind: str, scale: float, revision: str | None) -> None:
        self.stack, self._scale = stack, scale
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.cache_url = stack.enter_context(servers.cache_server(self.folder)).url
        self.cache = redis.Redis.from_url(self.cache_url)
        self.postgres = (
            stack.enter_context(servers.postgres_server()) if kind == "postgresql" else None
        )
        self._files = itertools.count()
        self._environment = _source_at(revision, self.folder / "revision") if revision else {}

    def scaled(self, count: int) -> int:
        return round(count * self._scale)

    def new_database(self) -> str:
        if self.postgres:
            return str(self.postgres.new_database())
        return f"sqlite:///{self.folder}/{next(self._files)}.db"

    def service(self, max_runs: int = 10**9, secured: bool = False) -> Service:
        url = self.new_database()
        process = servers.RunningService(
            self.folder,
            environment=self._environment | ({"ACCESS_JWT_SECRET": _SECRET} if secured else {}),
            database_url=url,
            cache_url=self.cache_url,
            max_runs=max_runs,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)  # A graceful stop would wait for idle connections.
        return Service(process, url, token_for() if secured else None)

    def baseline(self) -> Baseline:
        return self.stack.enter_context(closing(Baseline(self.new_database(), self.cache_url)))

    def load(self, entries: Iterable[tuple[str, bytes]], *stores: Service | Baseline) -> None:
        for batch in in_batches(entries, 2000):
            self.cache.mset(batch)
            for store in stores:
                store.commit(list(batch))
            self.cache.flushall()

    def vacuum_and_checkpoint(self, *services: Service) -> None:
        """Do now what the projector, autovacuum and the checkpointer would do in a measurement."""
        for service in services:
            service.wait_for_projector()
        for service in services if self.postgres else ():
            service.execute("VACUUM ANALYZE")
            service.execute("CHECKPOINT")


def _source_at(revision: str, folder: Path) -> dict[str, str]:
    """The variables that make the service run the source of a git revision."""
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{folder}:{folder}/client"}


@contextmanager
def open_deployment(
    kind: str, scale: float = 1, revision: str | None = None
) -> Iterator[Deployment]:
    with ExitStack() as stack:
        yield Deployment(stack, kind, scale, revision)
