import time

from tests.support.callers import SCRIPT
from tests.support.cli import Cli
from tests.support.entries import node, run
from tests.support.tokens import SECURED, signed_in, token


def test_a_monitor_reads_problems_and_counts_without_error_text(serve):
    api, began = serve(SECURED), int(time.time() * 1000) - 2000
    signed_in(api).create(owner="billing")
    entries = run("r", "failed", began, error="Hush"), node("r", 1, started=began)
    signed_in(api, "runtime").store(*entries)
    cli = Cli(api.url, RP_DAG_TOKEN=token("monitor"))
    status = cli.run("status", "--owner", "Billing")
    assert (status.returncode, "new_error" in status.out) == (3, True)
    shown = cli("stats") + cli("activity") + cli("steps", SCRIPT)
    assert SCRIPT in shown
    assert "Hush" not in status.out + shown
    assert "which the token does not grant" in cli.fails("errors")
