"""`rp-dag dev`, and the ways to install it."""

import json
import re
import shutil
import signal
import site
import socket
import subprocess
import sys

import pytest

from infra.local_servers import free_port
from tests.support.callers import OverHttp
from tests.support.paths import ROOT
from tests.support.servers import RunningService, wait_for


def dev(folder, *flags, **options):
    # Ports of its own, so that tests side by side do not race for the usual ones.
    service = RunningService(folder, ("dev", *flags), data_dir=folder / "data", **options)
    (folder / "data").mkdir(exist_ok=True)
    ports = {"cache": free_port(), "bus": free_port()}
    (folder / "data" / f"ports-{service.port}.json").write_text(json.dumps(ports))
    return service


def banner(service):
    wait_for(lambda: "another terminal" in service.log.read_text() or service.process.poll(), 90)
    assert service.process.poll() is None, service.log.read_text()
    return service.log.read_text()


def interrupt(service):
    ports = set(re.findall(r"127\.0\.0\.1:(\d+)", banner(service)))
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(30) == 0
    assert "Traceback" not in service.log.read_text()
    service.log.unlink()
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))
    return ports


def test_data_and_ports_last_and_ctrl_c_leaves_nothing_behind(tmp_path):
    with dev(tmp_path) as service:
        api = OverHttp(service.url)
        trigger = api.create()
        ports = interrupt(service)
        assert len(ports) == 3

        service.start()
        assert api.get("/v1/triggers")["items"] == [trigger]
        assert interrupt(service) == ports


def test_the_demo_needs_no_server_and_keeps_to_its_own_store(tmp_path):
    no_servers = "import infra.local_servers as s; s.find_program = lambda *names: None"
    program = (sys.executable, "-c", f"{no_servers}; import rp_dag.__main__")
    with dev(tmp_path, "--demo", program=program, database_url="sqlite:///real.db") as service:
        assert re.search(r"Cache .*embedded.*\n +Bus +off", banner(service))
        api = OverHttp(service.url)
        assert all(api.get("/v1/stats")["executions"].values())
        assert max(row["depth"] for row in api.tree("demo-unpack")["rows"]) == 1
        _, span, *_ = slow = api.tree("demo-slow")["rows"]
        assert (span["kind"], span["parentSeq"], len(slow[0]["logs"])) == ("span", 1, 1)
        assert api.get("/v1/problems", owner="billing")["items"][0]["kind"] == "overdue"
        assert api.tree("demo-handoff")["rows"][-1]["depth"] == 1
        assert api.tree("demo-silent")["rows"][-1]["logs"]
        fulfilled = api.get(
            "/v1/executions", workflow="workflows/order-fulfil.js", status="done", limit=200
        )
        assert len(fulfilled["items"]) > 60
        assert len({run["labels"]["release"] for run in fulfilled["items"]}) == 4
        assert len({event["actor"] for event in api.get("/v1/history")["items"]}) > 1
        wait_for(lambda: [r["state"] for r in api.get("/v1/runtimes")["items"]] == ["current"])
        assert "clock_wrong" not in [item["kind"] for item in api.get("/v1/problems")["items"]]
        interrupt(service)
    assert not (tmp_path / "real.db").exists()


def test_the_demo_fires_from_a_stream_that_lasts(tmp_path):
    with dev(tmp_path, "--demo") as service:
        api = OverHttp(service.url)

        def first_sequence_in_flight():
            banner(service)

            def in_flight():
                runs = api.get("/v1/executions", status="running")["items"]
                return [run["cause"] for run in runs if run.get("cause")]

            [cause, *_] = wait_for(in_flight, 30)
            assert cause["stream"] == "SHOP"
            return cause["sequence"]

        before = first_sequence_in_flight()
        wait_for(lambda: [r.get("delivery") for r in api.get("/v1/runtimes")["items"]] == ["SHOP"])
        interrupt(service)

        service.start()
        assert first_sequence_in_flight() > before
        kinds = {item["kind"] for item in api.get("/v1/problems")["items"]}
        by_the_hour = {"new_error", "run_silent", "step_slower"}  # These depend on the time of day.
        assert kinds - by_the_hour == {"failing", "overdue"}
        interrupt(service)


def install(folder, source, *options):
    """Makes an empty environment, installs `source` in it, and gives its folder of programs."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
    subprocess.run([*pip, "--no-compile", *options, source], check=True)
    return folder / "bin"


@pytest.fixture
def checkout(tmp_path):
    """The work tree as a repository of its own."""
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "node_modules"))
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *arguments], check=True)
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, checkout, way):
    source = f"git+{checkout.as_uri()}"
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", checkout], check=True, capture_output=True)
        [source] = (checkout / "dist").glob("*.whl")
    programs = install(tmp_path / "env", source, "--no-deps")
    # This test is about the package's own files, so it borrows the dependencies to save time.
    [packages] = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    shutil.rmtree(checkout)

    with dev(tmp_path, "--demo", program=[programs / "rp-dag"]) as service:
        banner(service)
        api = OverHttp(service.url)
        assert api.tree("demo-unpack")["rows"]
        assert api.get("/openapi.json")["paths"]
        assert api.request("GET", "/console/main.js").status == 200


@pytest.mark.slow
def test_the_client_installs_alone(tmp_path, checkout):
    programs = install(tmp_path / "env", f"git+{checkout.as_uri()}#subdirectory=client")

    def import_errors(module):
        command = [programs / "python", "-I", "-c", f"import {module}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.stderr if done.returncode else None

    # Each module by name, so that one which is imported only on use is covered too.
    source = checkout / "client"
    modules = [
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__")
        for path in (source / "rp_dag_client").rglob("*.py")
        if path.name not in ("otel.py", "spans.py")  # These need the extra.
    ]
    assert any(name.endswith(".sender") for name in modules)
    assert import_errors(", ".join(modules)) is None
    assert "No module named 'opentelemetry'" in import_errors("rp_dag_client.otel")
    for absent in ("domain", "falcon", "pytest"):
        assert f"No module named '{absent}'" in import_errors(absent)
