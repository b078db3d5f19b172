"""The Dockerfile's health check, run outside a container."""

import json
import re
import subprocess
import sys

from tests.support.databases import on_sqlite
from tests.support.identity_provider import IdentityProvider
from tests.support.paths import ROOT
from tests.support.servers import LOOPBACK, free_port

pytestmark = on_sqlite


def test_it_asks_the_service_and_not_the_environments_proxy(serve):
    [command] = re.findall(r'CMD (\["python".*)', (ROOT / "Dockerfile").read_text())

    with IdentityProvider() as proxy:  # As a proxy, it would answer 200 to anything.

        def is_healthy(api):
            environment = dict.fromkeys(
                ["HTTP_PROXY", "http_proxy"], f"http://{LOOPBACK}:{proxy.port}"
            )
            environment["RP_DAG_BIND"] = api.url.removeprefix("http://")
            program = [sys.executable, *json.loads(command)[1:]]
            return subprocess.run(program, env=environment, capture_output=True).returncode == 0

        assert is_healthy(serve(workers=1))
        assert not is_healthy(serve(workers=1, cache_url=f"redis://{LOOPBACK}:{free_port()}"))
        assert proxy.fetches == 0
