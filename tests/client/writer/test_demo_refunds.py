from types import SimpleNamespace

from rp_dag.demo.refunds import log_past_refunds
from rp_dag_client import Client


def test_the_demos_refunds_show_labels_cancelled_work_and_a_stack(api, cache_server):
    with Client(api.url) as client:
        log_past_refunds(SimpleNamespace(cache_url=cache_server.url), client)
        assert [run["id"] for run in client.runs(label={"order": "47950"})["items"]] == [
            "demo-leak"
        ]
        assert len(client.runs(status="cancelled")["items"]) == 3
        assert "in _refund" in client.why("refund-47883")["stack"]
