"""The shipped alert rules: case by case, and through a real Prometheus and Alertmanager."""

import json
import re
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from infra.local_servers import LOOPBACK, LocalServer
from tests.support.callers import SCRIPT
from tests.support.entries import run
from tests.support.paths import ROOT
from tests.support.servers import free_port, required, wait_for
from tests.support.tokens import SECURED, signed_in, token

pytestmark = pytest.mark.slow


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
            server.alerts += [(alert["status"], alert["labels"]) for alert in alerts]
            self.send_response(204)
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.alerts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def configured(folder, names, config, *options):
    program = required(next(filter(None, map(shutil.which, names)), None), names[0])
    file, port = folder / f"{names[0]}.yml", free_port()
    file.write_text(json.dumps(config))
    listen = f"--web.listen-address={LOOPBACK}:{port}"
    command = [program, f"--config.file={file}", listen, *options]
    return LocalServer(command, port, file.with_suffix(".log"))


def alertmanager(folder, webhook):
    url = f"http://{LOOPBACK}:{webhook.server_port}"
    config = {
        "route": {"receiver": "hook", "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "hook", "webhook_configs": [{"url": url}]}],
    }
    options = f"--storage.path={folder / 'alerts'}", "--cluster.listen-address="
    return configured(folder, ["alertmanager", "prometheus-alertmanager"], config, *options)


def prometheus(folder, service, manager):
    # Only the waits differ from the file that is shipped.
    rules = (ROOT / "examples/alerts.yml").read_text()
    (folder / "rules.yml").write_text(re.sub(r"for: \d+m", "for: 1s", rules))

    def at(server):
        return {"static_configs": [{"targets": [f"{LOOPBACK}:{server.port}"]}]}

    credentials = {"credentials": token("monitor")}
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "rp-dag", "authorization": credentials} | at(service)],
        "alerting": {"alertmanagers": [at(manager)]},
    }
    options = f"--storage.tsdb.path={folder / 'series'}", "--rules.alert.resend-delay=1s"
    return configured(folder, ["prometheus"], config, *options)


def test_the_rules_fire_and_stay_quiet_as_their_cases_say():
    promtool = required(shutil.which("promtool"), "promtool")
    command = [promtool, "test", "rules", ROOT / "tests/system/alert_cases.yml"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_overdue_trigger_reaches_a_webhook_and_clears(serve, webhook, tmp_path):
    api = signed_in(serve(SECURED))
    api.create(owner="billing", expect={"every": "2s"})
    problem = {
        "alertname": "RpDagProblem",
        "kind": "overdue",
        "severity": "critical",
        "workflow": SCRIPT,
        "owner": "billing",
    }

    def clears_while_runs_start():
        now = time.time() * 1000
        signed_in(api, "runtime").store(run(f"at-{now}", started=int(now)))
        time.sleep(0.2)
        return ("resolved", problem) in webhook.alerts

    with alertmanager(tmp_path, webhook) as manager, prometheus(tmp_path, api.service, manager):
        wait_for(lambda: ("firing", problem) in webhook.alerts, 60)
        wait_for(clears_while_runs_start, 60)
        webhook.alerts.clear()
        api.service.stop()
        down = {"alertname": "RpDagDown", "severity": "critical"}
        wait_for(lambda: ("firing", down) in webhook.alerts, 60)
