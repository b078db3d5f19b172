"""Real replicas of PostgreSQL and of the cache, and their promotion."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis

from infra.local_servers import LOOPBACK
from tests.support.servers import (
    Postgres,
    cache_server,
    free_port,
    postgres_program,
    postgres_server,
    wait_for,
)


@contextmanager
def crashed(postgres):
    """An immediate shutdown: no checkpoint, and no waiting for a standby. It stays down."""
    postgres.process.send_signal(signal.SIGQUIT)
    postgres.process.wait()
    yield


class PostgresPair:
    """Two servers under one URL. They swap roles at each promotion."""

    def __init__(self, folder):
        folder.chmod(0o755)
        settings = "max_wal_size=128MB", "wal_keep_size=64MB", "wal_level=logical"
        for name in "ab":
            (folder / name).mkdir()
        self.primary, self.standby = (Postgres(folder / name, *settings) for name in "ab")
        hosts = f"{LOOPBACK}:{self.primary.port},{LOOPBACK}:{self.standby.port}"
        self.url = f"postgresql://rp@{hosts}/postgres"
        self._started = {self.primary}

    def __enter__(self):
        self.primary.start()
        return self

    def __exit__(self, *exception):
        for server in self._started:
            server.stop()

    def start_standby(self, synchronous):
        standby = self.standby
        shutil.rmtree(standby.folder / "data")
        options = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        backup = [postgres_program("pg_basebackup"), f"--dbname={self.primary.url()}", *options]
        subprocess.run(backup, cwd=standby.folder, check=True, **standby.owner)
        self._started.add(standby)
        standby.start()
        self._wait_for_replication("state = 'streaming'")
        if synchronous:
            # After the backup, so that the standby will not wait for one of its own once promoted.
            _set(self.primary, "synchronous_standby_names", "*")
            self._wait_for_replication("sync_state = 'sync'")
            self._catch_up()

    def catch_up_and_cut_off(self):
        self._catch_up()
        _set(self.standby, "primary_conninfo", "")
        wait_for(lambda: not self.primary.execute("SELECT 1 FROM pg_stat_replication"), 30)

    def promote(self):
        assert self.standby.execute("SELECT pg_promote()") == [(True,)]
        self.primary, self.standby = self.standby, self.primary

    def restart_if_ended(self):
        """Whether the primary answers."""
        if self.primary.process.poll() is not None:
            self.primary.start()
        try:
            return self.primary.execute("SELECT 1")
        except psycopg.OperationalError:
            return False

    def _catch_up(self):
        [(position,)] = self.primary.execute("SELECT pg_current_wal_lsn()::text")
        self._wait_for_replication(f"flush_lsn >= '{position}'")

    def _wait_for_replication(self, condition):
        query = f"SELECT 1 FROM pg_stat_replication WHERE {condition}"
        wait_for(lambda: self.primary.execute(query), 60)


@contextmanager
def subscriber(url):
    """A server that follows all of that database's tables, as in a blue-green upgrade."""
    dump = [postgres_program("pg_dump"), "--schema-only", url]
    with postgres_server("fsync=off") as server, psycopg.connect(url, autocommit=True) as source:
        restore = [postgres_program("psql"), "--quiet", "-vON_ERROR_STOP=1", server.url()]
        subprocess.run(
            restore, input=subprocess.check_output(dump), check=True, capture_output=True
        )
        source.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        # Or it waits 5 seconds between starting the workers that copy tables.
        _set(server, "wal_retrieve_retry_interval", "20ms")
        server.execute(f"CREATE SUBSCRIPTION green CONNECTION '{url}' PUBLICATION everything")
        copying = "SELECT 1 FROM pg_subscription_rel WHERE srsubstate <> 'r'"
        wait_for(lambda: not server.execute(copying), 90)
        yield server
        server.execute("DROP SUBSCRIPTION green")
        source.execute("DROP PUBLICATION everything")


def _set(server, setting, value):
    server.execute(f"ALTER SYSTEM SET {setting} = '{value}'")
    server.execute("SELECT pg_reload_conf()")


@contextmanager
def cache_replica(primary, folder):
    with redis.Redis.from_url(primary.url) as client:
        client.config_set("repl-diskless-sync-delay", 0)
    own_folder = Path(tempfile.mkdtemp(dir=folder))
    with cache_server(own_folder, "--replicaof", LOOPBACK, str(primary.port)) as replica:
        with redis.Redis.from_url(replica.url) as client:
            wait_for(lambda: client.info("replication")["master_link_status"] == "up", 30)
        yield replica


def switch_cache_over(primary, replica):
    """A planned switchover. The address moves, and the demoted server keeps its connections.

    It then receives nothing more, like a replica that lags.
    """
    with redis.Redis.from_url(primary.url) as old, redis.Redis.from_url(replica.url) as new:
        wait_for(lambda: old.info("replication")["slave0"]["state"] == "online", 30)
        old.execute_command("FAILOVER")
        wait_for(lambda: old.info("replication")["master_failover_state"] == "no-failover", 30)
        assert (old.role()[0], new.role()[0]) == (b"slave", b"master")
        old.replicaof(LOOPBACK, free_port())
        old.config_set("port", free_port())
        new.config_set("port", primary.port)
    primary.process, replica.process = replica.process, primary.process


def promote_cache(replica, primary):
    """The replica takes over the dead primary's address, as a managed cache's endpoint moves."""
    with redis.Redis.from_url(replica.url) as client:
        client.replicaof("NO", "ONE")
        client.config_set("port", primary.port)
    primary.process, replica.process = replica.process, primary.process
