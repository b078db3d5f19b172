"""The service and the trigger cache on a bus that asks who they are."""

import queue
import re
from contextlib import contextmanager

import pytest

from domain.errors import SetupError
from infra.tokens import Tokens
from rp_dag.serve import check_settings
from rp_dag.settings import Settings
from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import BusClient
from tests.support.credentials import NKey, certificate, operator_mode
from tests.support.databases import on_sqlite
from tests.support.paths import ROOT
from tests.support.servers import wait_for


@contextmanager
def bus_with(config, folder):
    (folder / "bus.conf").write_text(config)
    with servers.bus_server(folder, "--config", str(folder / "bus.conf")) as server:
        yield server


def client_certificate(folder):
    (server, server_key), (user, key) = certificate(folder, "server"), certificate(folder, "user")
    files = f'cert_file: "{server}", key_file: "{server_key}", ca_file: "{user}"'
    query = f"tlsca={server}&tlscert={user}&tlskey={key}"
    return f"tls {{{files}, verify: true}}", f"tls://localhost:PORT?{query}"


def credentials_file(folder):
    config, text = operator_mode()
    (folder / "a b+c.creds").write_text(text, "utf-8-sig", newline="\r\n")
    return config, f"nats://127.0.0.1:PORT?creds={folder}/a%20b+c.creds"


def nkey(folder):
    (folder / "user.nk").write_text(f"{(user := NKey()).seed}\n")
    config = f"authorization {{users: [{{nkey: {user.public}}}]}}"
    return config, f"nats://127.0.0.1:PORT?nkey={folder}/user.nk"


def check_that_an_edit_is_heard(api, cache):
    wait_for(lambda: api.get("/readyz")["checks"]["bus"] == "up")
    revision = api.create()["revision"]
    wait_for(lambda: cache.revision == revision)


@on_sqlite
@pytest.mark.parametrize("way", [client_certificate, credentials_file, nkey])
def test_both_connect_with(way, serve, tmp_path):
    config, url = way(tmp_path)
    with bus_with(config, tmp_path) as server:
        url = url.replace("PORT", str(server.port))
        api = serve(bus_url=url, workers=1)
        with TriggerCache(print, url=api.url, bus_url=url, refresh_seconds=600) as cache:
            check_that_an_edit_is_heard(api, cache)

        without = re.sub(r"[?&](tlscert|creds|nkey)=.*", "", url)
        refused = TriggerCache(print, url=api.url, bus_url=without)
        assert not refused.start(wait=0.5)
        refused.close()


@on_sqlite
def test_a_renewed_file_is_read_without_a_restart(serve, tmp_path, caplog):
    config, url = nkey(tmp_path)
    file, stale = tmp_path / "user.nk", NKey().seed
    accepted = file.read_text()
    file.write_text(stale)
    with bus_with(config, tmp_path) as server:
        url = url.replace("PORT", str(server.port))
        api = serve(bus_url=url, workers=1)
        cache = TriggerCache(print, url=api.url, bus_url=url, refresh_seconds=600)
        cache.start(wait=0)
        wait_for(lambda: "Authorization Violation" in caplog.text)
        file.unlink()
        wait_for(lambda: "nkey cannot be read" in api.service.log.read_text())
        file.write_text(accepted)
        check_that_an_edit_is_heard(api, cache)
        cache.close()
    assert stale not in caplog.text + api.service.log.read_text()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("creds=FOLDER/none", "creds cannot be read: No such file"),
        ("creds=FOLDER/user.nk", "creds must be a file with a user's JWT"),
        ("nkey=hunter2", "nkey cannot be read"),
        ("nkey=FOLDER/a.pem", "nkey must be a file with a user's NKey seed"),
        ("nkey=a&creds=b", "not both"),
        ("tlsca=FOLDER/user.nk", "tlsca must be a file with a PEM certificate"),
        ("tlscert=FOLDER/a.pem", "certificate and its unencrypted key"),
        ("tlskey=FOLDER/a.key", "tlskey needs tlscert"),
        ("tlsfirst=perhaps", "true or false"),
        ("tlsca=", "each with a value"),
        ("password=hunter2", "takes creds, nkey"),
    ],
)
def test_a_wrong_parameter_is_named_at_the_start(tmp_path, query, cause):
    nkey(tmp_path)
    certificate(tmp_path, "a")
    url = f"nats://127.0.0.1:{servers.free_port()}?{query.replace('FOLDER', str(tmp_path))}"
    with pytest.raises(SetupError, match=f"RP_DAG_BUS_URL: .*{cause}") as refusal:
        check_settings(Settings(bus_url=url), Tokens({}, None))
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(ValueError, match=cause):
        TriggerCache(print, bus_url=url)


@on_sqlite
@pytest.mark.parametrize(
    ("groups", "name", "allowed"),
    [
        ("rp-dag.my-runtime.*", "my-runtime", True),
        ("rp-dag.my-runtime.*", "another", False),
        ("rp-dag.eu_west___.*", "eu.west *>", True),
        ("rp-dag.>", None, True),
    ],
)
def test_the_documented_permission_allows_a_queue(serve, tmp_path, groups, name, allowed):
    page = (ROOT / "docs" / "deployment.md").read_text()
    [rule] = re.findall(r"^permissions: .*", page, re.MULTILINE)
    rule = rule.replace("rp-dag.my-runtime.*", groups)
    users = f"{{user: runtime, password: pw, {rule}}}, {{user: shop, password: pw}}"
    api, fired = serve(workers=1), queue.Queue()
    api.create(topic="orders.paid")
    with bus_with(f"authorization {{users: [{users}]}}", tmp_path) as server:
        options = {"url": api.url, "bus_url": server.url.replace("//", "//runtime:pw@")}
        with (
            TriggerCache(lambda _, event: fired.put(event.data), queue=name, **options) as cache,
            BusClient(server.url, user="shop", password="pw") as shop,
        ):
            assert cache.denied == ([] if allowed else ["orders.paid"])
            shop.publish("orders.paid", 1)
    assert list(fired.queue) == ([b"1"] if allowed else [])
