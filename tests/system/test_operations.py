"""Metrics, the request log, backups, and input that nobody thought of."""

import json
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.callers import OverHttp
from tests.support.databases import on_both, open_sqlite
from tests.support.entries import node, node_key, run, sub
from tests.support.metrics import metrics
from tests.support.servers import PROGRAM, postgres_program, wait_for, workers


def test_metrics_add_up_across_workers_living_and_dead(serve, bus_server):
    # Not forked, since counting across workers depends on the order of the service's imports.
    api = serve(workers=2, max_runs=10, bus_url=bus_server.url, program=PROGRAM)
    api.create()
    for n in range(100):
        OverHttp(api.url).call("commitLog", keys=[*api.put(run(f"r{n}")), node_key("r", 1), "bad"])
        if n == 50:
            subprocess.run(["kill", "-9", str(workers(api.service)[0])], check=True)
    wait_for(lambda: metrics(api)["rp_dag_announced_revision",] == 1)

    route = ("POST", "/services/dag/commitLog")
    expected = {
        ("rp_dag_commits_total",): 100,
        ("rp_dag_keys_committed_total",): 100,
        ("rp_dag_keys_failed_total", "missing"): 100,
        ("rp_dag_keys_failed_total", "too_large"): 0,
        ("rp_dag_requests_total", *route, "200"): 100,
        ("rp_dag_request_seconds_count", *route): 100,
        ("rp_dag_runs_pruned_total",): 90,
        ("rp_dag_trigger_revision",): 1,
        ("rp_dag_dependency_up", "cache"): 1,
    }
    for _ in range(4):
        assert metrics(api).items() >= expected.items()


def test_each_request_is_one_json_line_without_secrets(serve):
    api = serve()
    api.headers = {"X-Request-ID": "trace-1", "Authorization": "Bearer hunter2"}
    api.commit(node("r", 1, state="hunter2", result="hunter2"))
    api.headers = {}
    generated = api.request("GET", "/v1/executions/hunter2", error="hunter2").headers[
        "X-Request-ID"
    ]
    with socket.create_connection(("127.0.0.1", api.service.port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nAuthorization Bearer hunter2\r\n\r\n")
        assert b"application/problem+json" in connection.recv(4096)

    text = api.service.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    [commit] = [line for line in lines if line.get("requestId") == "trace-1"]
    [read] = [line for line in lines if line.get("requestId") == generated]
    assert (commit["failed"], read["route"], read["status"]) == (1, "/v1/executions/{id}", 404)
    assert "hunter2" not in text


@on_both
def test_a_backup_of_a_running_service_restores_whole(start, database_url, tmp_path, request):
    api, backup = start(), tmp_path / "backup"
    api.create(params={"n": 2**70})
    api.store(run("r"), sub("r", 1, "c"), run("c"), node("c", 1))
    if database_url.startswith("postgres"):
        restored = request.getfixturevalue("postgres").new_database()
        subprocess.run(
            [postgres_program("pg_dump"), "--format=custom", "--file", backup, database_url],
            check=True,
        )
        subprocess.run(
            [postgres_program("pg_restore"), "--no-owner", "--dbname", restored, backup], check=True
        )
    else:
        restored = f"sqlite:///{backup}"
        with closing(open_sqlite(database_url)) as connection:
            connection.execute(f"VACUUM INTO '{backup}'")

    copy = start(database_url=restored)

    assert copy.tree("r") == api.tree("r")
    copy.create()
    head = api.get("/v1/history/verification")["head"]
    assert copy.get("/v1/history/verification", head=head)["keptHeadRevision"] == 1


def test_schemathesis_finds_no_500_and_no_undocumented_answer(serve, tmp_path):
    api = serve(log_level="error")
    api.create()
    api.store(run("0"), node("0", 1))
    checks = "not_a_server_error,status_code_conformance,"
    checks += "content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{api.url}/openapi.json",
        "--checks",
        checks,
    ]
    options = [
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "12",
        "--seed",
        "1",
        "--generation-database",
        "none",
    ]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + api.service.log.read_text()
