"""The service on servers of its own, and the faults that can befall it."""

import os
import random
import signal
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import redis

from infra import local_servers
from infra.db.disk_watch import REMEMBERED_FOR_SECONDS
from tests.support import servers
from tests.support.callers import OverHttp
from tests.support.entries import node, run
from tests.support.load import Load
from tests.support.replicas import (
    PostgresPair,
    cache_replica,
    crashed,
    promote_cache,
    subscriber,
    switch_cache_over,
)
from tests.support.servers import children, frozen, stopped, wait_for

CALLS = {
    "commit": ("POST", "/v1/commits", {"keys": ["dag:log:probe:exec"]}),
    "edit": ("POST", "/v1/triggers/apply", []),
    "read": ("GET", "/v1/stats"),
    "catalogue": ("GET", "/v1/workflows"),
}
BROKEN_BY = {"database": {"commit", "edit", "read"}, "cache": {"commit"}, "bus": set()}


def statuses(api):
    def timed(call):
        began = time.monotonic()
        answer = api.request(*call)
        # The promise is five seconds; the rest is room for a busy machine.
        assert time.monotonic() - began < 6.5, call
        assert answer.status == 200 or answer.headers["Retry-After"]
        return answer.status

    with ThreadPoolExecutor() as threads:
        readiness = threads.submit(api.request, "GET", "/readyz")
        return dict(zip(CALLS, threads.map(timed, CALLS.values()), strict=True)), readiness.result()


class Deployment:
    def __init__(self, stack, folder, database, disk=None):
        """With a `disk`, the database lives there, so that it can be filled."""
        self._folder, self._disk = folder, disk
        self.recoveries = []  # Seconds from each promotion until every call worked again.
        parts = {"cache": servers.cache_server(folder), "bus": servers.bus_server(folder)}
        self.parts = {name: stack.enter_context(server) for name, server in parts.items()}
        settings = {"cache_url": parts["cache"].url, "bus_url": parts["bus"].url}
        # Not under pytest's folder, which PostgreSQL's user may not enter.
        data = disk.path if disk else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if database == "postgresql":
            self.pair = stack.enter_context(PostgresPair(data))
            self.parts["database"], settings["database_url"] = self.pair.primary, self.pair.url
        self.service = stack.enter_context(
            servers.RunningService(folder, data_dir=data, max_runs=10**9, **settings)
        )
        cache = stack.enter_context(redis.Redis.from_url(parts["cache"].url, socket_timeout=1))
        self.api = OverHttp(self.service.url, cache)

    def loses_nothing_through(self, faults):
        with Load(self.api) as self.load:
            self._wait_until_well()
            for number, fault in enumerate(faults, 1):
                try:
                    FAULTS[fault](self)
                    time.sleep(0.2)
                    self._wait_until_well()
                    self._wait_until_counted()
                except Exception as error:
                    error.add_note(f"In fault {number} of {len(faults)}: {fault}")
                    raise
        self.load.audit(self.api)

    def kill_worker(self):
        os.kill(random.choice(children(self.service)), signal.SIGKILL)

    def kill_service(self):
        self.service.signal_all(signal.SIGKILL)
        self.service.process.wait()
        wait_for(lambda: local_servers.free_port(self.service.port) == self.service.port)
        self.service.start()

    def terminate_service(self):
        with socket.create_connection(("127.0.0.1", self.service.port)):
            self.service.process.terminate()
            assert self.service.process.wait(8) == 0
        self.service.start()

    def reload_service(self):
        before = set(children(self.service))
        self.service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not before & set(children(self.service)), 30)

    def resize_service(self):
        """One worker more and then one fewer, which retires the oldest."""
        size = len(children(self.service))
        for number, wanted in ((signal.SIGTTIN, size + 1), (signal.SIGTTOU, size)):
            self.service.process.send_signal(number)
            wait_for(lambda wanted=wanted: len(children(self.service)) == wanted, 30)

    def outage(self, name, manner):
        self.api.put(run("probe"))
        with manner(self.parts[name]):
            wait_for(lambda: name != "bus" or self.api.get("/readyz")["checks"]["bus"] == "down")
            answered, readiness = statuses(self.api)
        assert answered == {call: 503 if call in BROKEN_BY[name] else 200 for call in CALLS}
        assert readiness.json["ready"] == (name == "bus")
        assert name == "bus" or readiness.json["checks"][name] == "down"

    def fail_over_synchronously(self, manner):
        self.pair.start_standby(synchronous=True)
        self.load.wait_for_progress()
        with manner(self.pair.primary):
            self._promote_database()
        self.pair.standby.stop()

    def fail_over_asynchronously(self):
        """The standby is cut off first, so that acknowledged commits and edits are really lost."""
        self.pair.start_standby(synchronous=False)
        replicated = self.load.acknowledged()
        self.pair.catch_up_and_cut_off()
        self.load.wait_for_progress()
        with crashed(self.pair.primary):
            self.load.allow_loss(but=replicated)
            self._promote_database()

    def fail_over_cache(self):
        primary = self.parts["cache"]
        with cache_replica(primary, self._folder) as replica:
            keys = self.api.put(run("replicated"))
            with redis.Redis.from_url(replica.url) as client:
                wait_for(lambda: client.exists(*keys), 30)
            primary.process.kill()
            primary.process.wait()
            assert self.api.request("GET", "/readyz").json["checks"]["cache"] == "down"
            self._time_recovery(partial(promote_cache, replica, primary))
        assert self.api.call("commitLog", keys=keys)["committed"] == keys

    def switch_cache_over(self):
        primary = self.parts["cache"]
        with cache_replica(primary, self._folder) as replica:
            self.load.wait_for_progress()
            switch_cache_over(primary, replica)
            # While the demoted server is still there to be read by mistake.
            with redis.Redis.from_url(primary.url) as cache:
                runtime = OverHttp(self.service.url, cache)
                for _ in range(20):
                    keys = runtime.put(run(os.urandom(8).hex()))
                    assert runtime.call("commitLog", keys=keys)["committed"] == keys
                    cache.delete(*keys)

    def publish_database(self):
        with subscriber(self.pair.primary.url()) as green:
            self._wait_until_well()
            acknowledged = {(name,) for name in self.load.committed.copy() - self.load.may_be_lost}
            wait_for(lambda: acknowledged <= set(green.execute("SELECT id FROM runs")), 60)

    def fill_disk(self):
        def refused():
            # Random, so that it cannot be compressed into the room left inside the files.
            name, result = os.urandom(8).hex(), os.urandom(500_000).hex()
            keys[:] = self.api.put(run(name), node(name, 1, result=result))
            status = self.api.request("POST", "/v1/commits", {"keys": keys}).status
            assert status in (200, 503)
            return status == 503

        keys = []
        with self._disk.full():
            # Each worker learns of it from a write of its own, and any may answer this.
            wait_for(lambda: refused() and self.api.request("GET", "/readyz").status == 503, 60)
        time.sleep(REMEMBERED_FOR_SECONDS)  # A worker that gets no commit stays unready so long.
        if "database" in self.parts:
            # PostgreSQL ends itself if it has no room for its WAL, and then needs starting.
            wait_for(self.pair.restart_if_ended, 60)
        self._wait_until_well()
        assert self.api.call("commitLog", keys=keys)["committed"] == keys
        self.api.cache.delete(*keys)

    def _promote_database(self):
        self._time_recovery(self.pair.promote)
        self.parts["database"] = self.pair.primary

    def _time_recovery(self, promote):
        began = time.monotonic()
        promote()
        self._wait_until_well()
        self.recoveries.append(time.monotonic() - began)

    def _wait_until_counted(self):
        """A read says `behind` unless a projector has dealt with all that came before it."""
        wait_for(lambda: "behind" not in self.api.get("/v1/errors"), 30)

    def _wait_until_well(self):
        def well():
            answered, readiness = statuses(self.api)
            return {*answered.values(), readiness.status} == {200}

        self.load.wait_for_progress()
        wait_for(well, 30)


FAULTS = {
    "worker_killed": Deployment.kill_worker,
    "service_killed": Deployment.kill_service,
    "service_terminated": Deployment.terminate_service,
    "service_reloaded": Deployment.reload_service,
    "service_resized": Deployment.resize_service,
    "disk_full": Deployment.fill_disk,
    "cache_failover": Deployment.fail_over_cache,
    "cache_switchover": Deployment.switch_cache_over,
    "database_published": Deployment.publish_database,
    "database_failover_asynchronous": Deployment.fail_over_asynchronously,
    "database_failover_synchronous": partial(Deployment.fail_over_synchronously, manner=crashed),
    "database_failover_from_frozen": partial(Deployment.fail_over_synchronously, manner=frozen),
} | {
    f"{name}_{manner.__name__}": partial(Deployment.outage, name=name, manner=manner)
    for name in BROKEN_BY
    for manner in (stopped, frozen)
}
FAULTS_ON = {
    "sqlite": [fault for fault in FAULTS if not fault.startswith("database")],
    "postgresql": list(FAULTS),
}
