import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from domain.times import now_ms
from rp_dag_client import ApiError, Client
from tests.support.entries import node, run


def test_runs_are_found_grouped_and_counted(serve):
    service, now = serve(workers=1), int(now_ms())
    service.store(
        run("a", "failed", now, error="order 1 is late", labels={"order": "1", "to": "a&b=c"}),
        run("b", "failed", now, error="order 2 is late", labels={"order": "2"}),
        node("b", 1, started=now, result="needle"),
    )
    with Client(service.url) as api:

        def ids(**query):
            return [each["id"] for each in api.runs(**query)["items"]]

        for label in ("order=1", ["order=1", "to=a&b=c"], {"order": 1, "to": "a&b=c"}):
            assert ids(label=label) == ["a"]
        assert ids(q="needle") == []
        assert ids(q="needle", in_="nodes") == ids(q="needle", **{"in": "nodes"}) == ["b"]
        [group] = api.errors(since="1h")["items"]
        assert api.runs(error_group=group["id"], count=True, limit=1)["totalCount"] == 2
        assert [item["failed"] for item in api.activity(timezone="Asia/Tokyo")["items"]] == [2]


def test_pages_go_on_from_a_row_and_those_before_it(serve):
    service = serve(workers=1)
    service.store(run("r"), *(node("r", seq) for seq in range(1, 9)))
    with Client(service.url) as api:
        pages = api.tree_pages("r", row="r:5", before=2, limit=4)
        assert [[row["seq"] for row in page["rows"]] for page in pages] == [[3, 4, 5, 6], [7, 8]]


def test_a_run_is_pinned_unpinned_and_erased(serve):
    service = serve(workers=1)
    service.store(run(".."))
    with Client(service.url) as api:
        pin = api.pin_run("..", reason="a & b")
        assert (pin["reason"], api.run("..")["derived"]["pin"]) == ("a & b", pin)
        api.unpin_run("..")
        assert api.runs(pinned=True)["items"] == []
        api.erase_run("..", reason="a secret")
        with pytest.raises(ApiError) as raised:
            api.run("..")
        assert raised.value.status == 410


def test_runs_are_erased_a_page_at_a_time_and_an_empty_filter_is_refused(api):
    api.store(*(run(name, labels={"to": "ada"}) for name in "ab"), run("other"))
    with Client(api.url) as client:
        for empty in (None, "", [], {}):
            with pytest.raises(ApiError, match="blank"):
                client.erase_runs(status="done", label=empty)
        assert client.erase_run("a", dry_run=True)["runs"] == 1
        first = client.erase_runs(label={"to": "ada"}, limit=1)
        assert len(api.run_ids()) == 2
        client.erase_runs(label={"to": "ada"}, cursor=first["nextCursor"])
    assert api.run_ids() == {"other"}


def test_a_dry_run_of_one_tree_or_of_a_page_is_confirmed(api):
    api.store(run("a"), run("b"))
    with Client(api.url) as client:
        assert client.confirm_erasure(client.erase_run("a", dry_run=True))["items"][0]["erased"]
        plan = client.erase_runs(status="done", dry_run=True)
        api.store(run("late"))
        client.confirm_erasure(plan, reason="Asked")
    assert api.run_ids() == {"late"}


def test_pins_are_retried_and_an_erasure_is_not():
    paths = []

    class Unavailable(BaseHTTPRequestHandler):
        def do_DELETE(self):
            paths.append(self.path)
            self.send_error(503)

        def do_PUT(self):
            self.do_DELETE()

    with HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"127.0.0.1:{server.server_port}", retries=1) as api:
            for call in (api.pin_run, api.unpin_run, api.erase_run):
                with pytest.raises(ApiError):
                    call("r")
        server.shutdown()
    assert paths == ["/v1/executions/r/pin"] * 4 + ["/v1/executions/r"]


def test_tree_pages_go_on_from_wherever_they_start(api):
    api.store(run("r"), *(node("r", seq) for seq in range(1, 8)))
    with Client(api.url) as client:
        for start in ({"row": "r:3"}, {"offset": 2}):
            pages = client.tree_pages("r", limit=2, **start)
            assert [[row["seq"] for row in page["rows"]] for page in pages] == [[3, 4], [5, 6], [7]]
