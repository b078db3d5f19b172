"""What the service makes of real caches that come and go."""

import time
from contextlib import closing

from rp_dag_client import TriggerCache
from tests.client.triggers.reports import report_of
from tests.support import servers
from tests.support.servers import wait_for


def test_a_rolling_deploy_misses_nothing_and_a_bus_restart_is_one_problem(serve, bus_server):
    api = serve(workers=1)
    api.create("t", "a")

    def listening(name):
        cache = TriggerCache(print, url=api.url, bus_url=bus_server.url, name=name)
        cache.start()
        wait_for(lambda: report_of(api, cache).get("listeningSince"))
        return cache

    with closing(listening("old")):
        new = listening("new")
    with closing(new):
        assert api.get("/v1/problems")["items"] == []
        before = time.time() * 1000
        with servers.stopped(bus_server):
            wait_for(lambda: report_of(api, new)["bus"] == "down")
            [problem] = api.get("/v1/problems")["items"]
            assert problem["kind"] == "runtime_behind"
        wait_for(lambda: report_of(api, new).get("listeningSince"))
        [problem] = api.get("/v1/problems")["items"]
        assert problem["kind"] == "missed_events"
        assert problem["since"] < problem["until"] > before


def test_a_stream_that_is_not_there_keeps_no_events(serve, bus_server):
    api = serve(workers=1)
    api.create("t", "a")

    def kinds():
        return [problem["kind"] for problem in api.get("/v1/problems")["items"]]

    for expected in (["stream_unusable"], ["missed_events", "stream_unusable"]):
        with TriggerCache(
            print, url=api.url, bus_url=bus_server.url, queue="q", stream="SHOP"
        ) as cache:
            wait_for(lambda cache=cache: report_of(api, cache).get("notDurable"))
            assert report_of(api, cache)["delivery"] == "SHOP; not durable: t"
            assert kinds() == expected
