"""The command line marks the runs that a token may not read."""

from tests.api.log.test_scoped_runs import THEIRS, delegation
from tests.api.test_access import SECURED, signed
from tests.support.cli import Cli
from tests.support.entries import run


def test_another_teams_run_is_marked_wherever_it_shows(serve):
    api = serve(SECURED)
    api.headers = signed()
    cause = {"topic": "paid", "executionId": "bottom"}
    api.store(*delegation(), run("next", "failed", workflow=THEIRS, cause=cause))
    token = signed(workflows=["shop/*"])["Authorization"].removeprefix("Bearer ")
    cli = Cli(api.url, RP_DAG_TOKEN=token)

    assert "child outside your scope" in cli("runs", "tree", "top")
    assert f"{THEIRS}, which is outside your scope" in cli("runs", "slow", "top")
    why = cli("runs", "why", "bottom")
    assert "middle (outside your scope)" in why
    assert f"led to next  {THEIRS}  failed  outside your scope" in why
    assert "Next:" not in why
