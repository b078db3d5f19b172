"""A cache whose token reaches only one team's triggers."""

import pytest

from rp_dag_client import TriggerCache
from tests.support.tokens import SECURED, signed_in, token


@pytest.mark.parametrize("role", ["runtime", "viewer"])
def test_a_trigger_with_hidden_params_is_not_held(serve, bus_server, role):
    admin = signed_in(serve(SECURED))
    for owner in ("billing", "shipping"):
        admin.create(owner, "e.x", owner=owner, params={"of": owner})
    scoped = token(role, owners=["billing"])
    with TriggerCache(print, url=admin.url, bus_url=bus_server.url, token=scoped) as cache:
        assert [trigger.params for trigger in cache.matching("e.x")] == [{"of": "billing"}]
