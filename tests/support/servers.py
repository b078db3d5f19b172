"""Real servers, started privately on loopback. A missing one fails the run."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import psycopg
import redis
import urllib3

from infra import local_servers
from infra.local_servers import LOOPBACK, LocalServer
from tests.support.forked import ForkedProcess

PROGRAM = (sys.executable, "-m", "rp_dag")


@cache
def _own_ports():
    """A block of ports that no other test process uses, claimed by holding its first.

    It lies below the kernel's ephemeral range, so that no outgoing connection takes the port
    of a server that a test has stopped.
    """
    for first in range(11_000, 32_000, 1000):
        with suppress(OSError):
            socket.create_server((LOOPBACK, first)).detach()  # Open until this process ends.
            return itertools.cycle(range(first + 1, first + 1000))
    raise AssertionError("every block of test ports is taken")


def free_port():
    return next(port for port in _own_ports() if local_servers.free_port(port) == port)


def wait_for(condition, seconds=15):
    """The condition's first truthy result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def children(server):
    listed = subprocess.run(["pgrep", "-P", str(server.process.pid)], capture_output=True)
    return [int(pid) for pid in listed.stdout.split()]


def workers(service):
    """Those that answer requests. The first child of a new service runs its projector."""
    wait_for(lambda: len(children(service)) > 1)
    return sorted(children(service))[1:]


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()


@contextmanager
def frozen(server):
    """Suspends the server and its children, and enters only once none of them can run.

    PostgreSQL's backends leave its process group, so each is signalled by its id. They are
    listed after their parent has stopped: until then it can fork one that the list would miss.
    """
    family = [server.process.pid]
    try:
        _signal(family, signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(server.process.pid, os.WUNTRACED)[1])
        family += children(server)
        _signal(family[1:], signal.SIGSTOP)
        wait_for(lambda: _states(family) <= {"T", "Z"})  # Stopped, or ended and not yet reaped.
        yield
    finally:
        _signal(family, signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _states(pids):
    command = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))]
    return {state[0] for state in subprocess.check_output(command, text=True).split()}


def required(program, name):
    assert program, f"{name} is not installed; `make test` installs it"
    return program


def cache_server(folder, *options):
    program = required(local_servers.find_cache_server(), "valkey-server or redis-server")
    server = local_servers.cache_server(program, free_port(), folder, *options)
    server.url = f"redis://{LOOPBACK}:{server.port}"
    return server


@contextmanager
def cache_cluster(folder, *options, spares=0):
    """Three primaries, followed by `spares` members that hold no slots."""
    with ExitStack() as stack:
        members, gossip = [], [str(free_port()) for _ in range(3 + spares)]
        for port in gossip:
            (folder / port).mkdir()
            clustered = ["--cluster-enabled", "yes", "--cluster-port", port]
            members.append(stack.enter_context(cache_server(folder / port, *clustered, *options)))
        clients = [stack.enter_context(redis.Redis.from_url(member.url)) for member in members]
        for n, client in enumerate(clients):
            if n < 3:
                slots = n * 5462, min(n * 5462 + 5461, 16383)
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            # Members with equal epochs settle them by gossip, which could outbid a promotion.
            client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
        for client in clients:
            client.execute_command("CLUSTER", "MEET", LOOPBACK, members[0].port, gossip[0])

        def has_joined(client):
            # A member is "ok" before it has heard of a spare, whose promotion it would then miss.
            nodes = client.execute_command("CLUSTER", "NODES").splitlines()
            met = sum(b"handshake" not in node for node in nodes)
            return met == len(members) and b"state:ok" in client.execute_command("CLUSTER", "INFO")

        wait_for(lambda: all(map(has_joined, clients)), 30)
        yield members


def bus_server(folder, *options):
    program = required(local_servers.find_program("nats-server"), "nats-server")
    server = local_servers.bus_server(program, free_port(), folder, *options)
    server.url = f"nats://{LOOPBACK}:{server.port}"
    return server


def postgres_program(name):
    patterns = ("usr/lib/postgresql/*", "opt/homebrew/opt/postgresql*", "usr/local/opt/postgresql*")
    installed = [path for pattern in patterns for path in Path("/").glob(f"{pattern}/bin/initdb")]
    initdb = required(shutil.which("initdb") or max(installed, default=None), "PostgreSQL")
    return str(Path(initdb).resolve().with_name(name))


class Postgres(LocalServer):
    def __init__(self, folder, *settings):
        self.folder, self._names = folder, itertools.count()
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid} if os.geteuid() == 0 else {}
        if self.owner:
            shutil.chown(folder, **self.owner)
        options = ["--username=rp", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        initdb = [postgres_program("initdb"), *options, "data"]
        subprocess.run(initdb, cwd=folder, check=True, capture_output=True, **self.owner)
        port = free_port()
        command = [postgres_program("postgres"), "-Ddata", f"-h{LOOPBACK}", f"-p{port}", "-k", ""]
        command += [part for setting in settings for part in ("-c", setting)]
        super().__init__(command, port, folder / "log", signal.SIGINT, cwd=folder, **self.owner)

    def start(self):
        super().start()
        ready = [postgres_program("pg_isready"), "--quiet", f"--dbname={self.url()}"]
        wait_for(lambda: subprocess.run(ready).returncode == 0, 60)

    def url(self, database="postgres"):
        return f"postgresql://rp@{LOOPBACK}:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_server(*settings):
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), *settings) as server:
        yield server


def clean_environment(**variables):
    """The environment less whatever the developer has set for rp-dag."""
    ours = ("RP_DAG_", "WORKFLOW", "MODULE_PROXY", "ACCESS_JWT_")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | variables


class RunningService(LocalServer):
    """`rp-dag serve`, or another command that serves, as a real process."""

    def __init__(
        self,
        folder,
        command=("serve",),
        program=PROGRAM,
        environment=None,
        **settings,
    ):
        port = free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        variables = {f"RP_DAG_{name.upper()}": str(value) for name, value in settings.items()}
        variables |= {"RP_DAG_BIND": f"{LOOPBACK}:{port}", **(environment or {})}
        log = folder / f"service-{port}.log"
        super().__init__(
            [*program, *command], port, log, env=clean_environment(**variables), cwd=folder
        )

    def start(self):
        super().start()
        wait_for(self._answers, 60)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            health = urllib3.request("GET", f"{self.url}/healthz", retries=False)
            return health.status == 200 and health.json()["status"] == "ok"
        except urllib3.exceptions.HTTPError:
            return False

    def kill(self):
        """Quicker than `stop`, which waits for the connections that clients keep open."""
        if self.process.poll() is None:
            self.signal_all(signal.SIGKILL)
            self.process.wait()


class ForkedService(RunningService):
    """`rp-dag serve` with the same master and workers, but without the cost of its imports."""

    def launch(self):
        self.process = ForkedProcess(["serve"], stdout=self.log, stderr=self.log, **self._options)

    def start(self):
        self.launch()
        wait_for(self._answers, 60)
