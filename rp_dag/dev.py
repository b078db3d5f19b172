"""`rp-dag dev`: the service and private servers for it, watched over by this process."""

import json
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from domain.errors import SetupError
from domain.triggers.catalogue import read_catalogue
from infra import local_servers
from infra.db import connect
from infra.local_servers import LOOPBACK, LocalServer
from infra.server.gunicorn_app import listen
from infra.tokens import Tokens
from rp_dag import demo as demo_platform
from rp_dag.serve import check_settings, prepare_database
from rp_dag.settings import Settings, naming_setting

# Beside the service's default port, and away from those of a Redis or NATS already running.
_USUAL_PORTS = {"cache": 8479, "bus": 8422}


def run_dev(settings: Settings, demo: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            _Dev(stack, demo_platform.settings_for(settings) if demo else settings, demo).run()
        finally:
            signal.signal(
                signal.SIGINT, signal.SIG_IGN
            )  # So a second Ctrl-C cannot cut cleanup short.


class _Dev:
    def __init__(self, stack: ExitStack, settings: Settings, demo: bool) -> None:
        self._stack = stack
        self._settings = settings
        self._demo = demo
        self._environment = os.environ | (demo_platform.ENVIRONMENT if demo else {})
        self._servers: dict[str, LocalServer] = {}
        self._exports = {"RP_DAG_URL": f"http://{settings.bind}"}

    def run(self) -> None:
        settings = self._settings
        # `serve` checks these too, but checking first reports a mistake before any server starts.
        check_settings(settings, Tokens(self._environment, settings.scope))
        read_catalogue(self._environment)
        with naming_setting("bind"):
            listen(*settings.address).close()
        with naming_setting("data_dir"):
            ports = _remembered_ports(settings.data_dir / f"ports-{settings.address[1]}.json")
        cache, bus = self._start_cache(ports["cache"]), self._start_bus(ports["bus"])
        prepare_database(settings)
        self._start_service()
        if self._demo:
            self._stack.enter_context(demo_platform.running(self._settings))
        self._print_banner(cache, bus)
        while all(server.process.poll() is None for server in self._servers.values()):
            time.sleep(0.2)
        stopped = next(name for name, s in self._servers.items() if s.process.poll() is not None)
        raise SetupError(f"the {stopped} stopped; its log is here or in {settings.data_dir}")

    def _start_cache(self, port: int) -> str:
        if self._settings.cache_url:
            return "yours, from RP_DAG_CACHE_URL"
        folder, url = self._settings.data_dir, f"redis://{LOOPBACK}:{port}"
        if program := local_servers.find_cache_server():
            server, note = local_servers.cache_server(program, port, folder), Path(program).name
        else:
            server = local_servers.embedded_cache_server(port, folder)
            note = "embedded and slow; install valkey-server or redis-server for the real one"
        self._servers["cache"] = self._stack.enter_context(server)
        self._settings = replace(self._settings, cache_url=url)
        self._exports["RP_DAG_CACHE_URL"] = url
        return f"{url} ({note})"

    def _start_bus(self, port: int) -> str:
        if self._settings.bus_url:
            return "yours, from RP_DAG_BUS_URL"
        if not (program := local_servers.find_program("nats-server")):
            return "off; install nats-server to announce edits and fire triggers"
        # Two servers must not share a store, and the demo's events stay out of the real one.
        folder, name = self._settings.data_dir, "demo-bus" if self._demo else "bus"
        store = folder / f"{name}-{self._settings.address[1]}"
        server = local_servers.bus_server(
            program, port, folder, "--jetstream", "--store_dir", str(store)
        )
        self._servers["bus"] = self._stack.enter_context(server)
        self._exports["RP_DAG_BUS_URL"] = url = f"nats://{LOOPBACK}:{port}"
        self._settings = replace(self._settings, bus_url=url)
        return f"{url} (nats-server, with JetStream)"

    def _start_service(self) -> None:
        host, port = self._settings.address
        quiet = replace(self._settings, log_level=self._settings.log_level or "warning")
        environment = self._environment | quiet.as_environment()
        command = [sys.executable, "-P", "-m", "rp_dag", "serve"]
        service = LocalServer(command, port, None, host=host, env=environment)
        self._servers["service"] = self._stack.enter_context(service)

    def _print_banner(self, cache: str, bus: str) -> None:
        settings, url = self._settings, self._exports["RP_DAG_URL"]
        database = "PostgreSQL" if connect.is_postgres(settings.database) else settings.database
        exports = " ".join(f"{name}={value}" for name, value in self._exports.items())
        program = os.path.relpath(sys.argv[0]) if sys.argv[0].endswith("rp-dag") else "rp-dag"
        program = "rp-dag" if local_servers.find_program("rp-dag") else program
        example = f"runs tree {demo_platform.SHOWCASE_ID}" if self._demo else "stats"
        print(
            f"rp-dag is running{' with the demo' if self._demo else ''}. Ctrl-C stops it.\n\n"
            f"  Console   {url}\n  Database  {database}\n  Cache     {cache}\n  Bus       {bus}\n\n"
            f"In another terminal, try:\n\n  export {exports}\n  {program} {example}\n",
            flush=True,
        )


def _remembered_ports(record: Path) -> dict[str, int]:
    """The ports of the last start, where they are still free."""
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        preferred = _USUAL_PORTS
        with suppress(FileNotFoundError, ValueError):
            preferred = _USUAL_PORTS | json.loads(record.read_bytes())
        ports = {name: local_servers.free_port(port) for name, port in preferred.items()}
        record.write_text(json.dumps(ports))
    except OSError as error:
        raise SetupError(f"cannot use {record.parent}: {error.strerror}") from None
    return ports
