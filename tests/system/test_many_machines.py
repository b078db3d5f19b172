"""Replicas, clusters, passwords and TLS."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import redis

from rp_dag_client import LogWriter
from tests.support import servers
from tests.support.bus import BusClient
from tests.support.callers import OverHttp
from tests.support.entries import node, run, sub
from tests.support.servers import RunningService, clean_environment, free_port, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def folders(tmp_path):
    made = [tmp_path / str(n) for n in range(3)]
    for folder in made:
        folder.mkdir()
    return made


@pytest.fixture
def bus_cluster(folders):
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in folders]
    with ExitStack() as stack:
        options = ["--cluster_name", "test", "--routes", ",".join(routes), "--cluster"]
        yield [
            stack.enter_context(servers.bus_server(f, *options, r))
            for f, r in zip(folders, routes, strict=True)
        ]


@pytest.fixture
def cache_cluster(tmp_path):
    with servers.cache_cluster(tmp_path) as members:
        yield members


def test_three_replicas_start_together_and_share_the_work(
    postgres, cache_cluster, bus_cluster, tmp_path
):
    database = postgres.new_database()
    settings = {
        "database_url": database,
        "cache_url": cache_cluster[0].url,
        "max_runs": 60,
        "workers": 1,
    }
    services = [
        RunningService(tmp_path, bus_url=",".join(b.url for b in bus_cluster), **settings)
        for _ in range(3)
    ]
    cache = redis.RedisCluster.from_url(cache_cluster[0].url)

    def work(number):
        api, chance, ids = apis[number % 3], random.Random(number), []
        for step in range(12):
            ids.append(api.create(f"{number}-{step}")["id"])
            picked = [step * 40 + n for n in chance.sample(range(60), 20)]
            entries = [
                e
                for n in picked
                for e in (run(f"r{n}"), node(f"r{n}", 1), sub(f"r{n}", 2, f"r{n // 4 * 4}"))
            ]
            with cache.pipeline() as pipeline:
                for key, entry in entries:
                    pipeline.set(key, json.dumps(entry))
                pipeline.execute()
            assert api.call("commitLog", keys=[key for key, _ in entries])["failed"] == []
        return ids

    with ExitStack() as stack, ThreadPoolExecutor(6) as threads:
        apis = [OverHttp(service.url) for service in threads.map(stack.enter_context, services)]
        created = [trigger_id for ids in threads.map(work, range(6)) for trigger_id in ids]

        histories = [api.get("/v1/history")["items"] for api in apis]
        assert histories[0] == histories[1] == histories[2]
        assert sorted(event["triggerId"] for event in histories[0]) == sorted(created)
        assert apis[0].get("/v1/history/verification")["verified"]
        wait_for(lambda: len(apis[0].run_ids()) < 250)
        with psycopg.connect(database) as connection:
            counts = (
                "(SELECT count(*) FROM runs), (SELECT sum(runs) FROM trees), kept FROM run_counts"
            )
            wait_for(lambda: len(set(connection.execute(f"SELECT {counts}").fetchone())) == 1)
        assert "deadlock" not in postgres.log.read_text()

        with BusClient(bus_cluster[2].url) as bus:
            heard = bus.listen()
            bus_cluster[0].stop(), bus_cluster[1].stop()
            last = apis[0].create()["revision"]
            wait_for(lambda: heard.get(timeout=15)["revision"] == last)

        with (
            LogWriter(cache_cluster[1].url, url=apis[1].url) as log,
            log.run("w", id="logged") as logged,
        ):
            for _ in range(100):
                with logged.node("n"):
                    pass
        assert len(apis[2].tree("logged")["rows"]) == 100
        assert cache.keys("dag:log:logged:*", target_nodes="all") == []

        cache_cluster[2].stop()
        keys = [f"dag:log:r{n}:exec" for n in range(50)]
        assert apis[0].request("POST", "/v1/commits", {"keys": keys}).status == 503


def test_passwords_and_tls_to_all_three_servers(tmp_path):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cert, key, rules = (str(folder / name) for name in ("cert.pem", "key.pem", "hba"))
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                *subject,
                "-keyout",
                key,
                "-out",
                cert,
            ],
            check=True,
            capture_output=True,
        )
        Path(rules).write_text(
            "hostssl all rp 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256\n"
        )
        postgres = servers.Postgres(
            folder, "ssl=on", f"ssl_cert_file={cert}", f"ssl_key_file={key}", f"hba_file={rules}"
        )
        if postgres.owner:
            shutil.chown(key, **postgres.owner)
        stack.enter_context(postgres).execute("CREATE ROLE app LOGIN PASSWORD 'p@ss/word'")
        postgres.new_database("OWNER app")
        tls_port = free_port()
        cache_tls = [
            "--tls-port",
            str(tls_port),
            "--tls-cert-file",
            cert,
            "--tls-key-file",
            key,
            "--tls-auth-clients",
            "no",
        ]
        stack.enter_context(
            servers.cache_server(tmp_path, "--requirepass", "p@ss/word", *cache_tls)
        )
        bus = stack.enter_context(
            servers.bus_server(
                tmp_path,
                "--tls",
                "--tlscert",
                cert,
                "--tlskey",
                key,
                "--user",
                "app",
                "--pass",
                "p@ss/word",
            )
        )
        environment = {
            "SSL_CERT_FILE": cert,
            "RP_DAG_DATABASE_URL": f"postgresql://app:p%40ss%2Fword@127.0.0.1:{postgres.port}/test0?sslmode=verify-full&sslrootcert={cert}",
            "RP_DAG_CACHE_URL": f"rediss://:p%40ss%2Fword@127.0.0.1:{tls_port}?ssl_ca_certs={cert}",
            "RP_DAG_BUS_URL": f"tls://app:p%40ss%2Fword@127.0.0.1:{bus.port}",
        }
        service = stack.enter_context(RunningService(tmp_path, environment=environment))
        api = OverHttp(service.url)
        wait_for(lambda: set(api.get("/readyz")["checks"].values()) == {"up"})
        api.create(topic="dag.triggers.changed")

        runtime = """
import threading
from rp_dag_client import Client, LogWriter, TriggerCache
fired = threading.Event()
with TriggerCache(lambda *event: fired.set()), LogWriter() as log, log.run("w", id="secure"):
    Client().create_trigger({"name": "n", "topic": "t", "script": "s"})
    assert fired.wait(20)
"""
        subprocess.run(
            [sys.executable, "-c", runtime],
            env=clean_environment(RP_DAG_URL=api.url, **environment),
            check=True,
        )
        assert api.run_ids() == {"secure"}
        assert "word" not in service.log.read_text()
