import signal

from tests.support.bus import BusClient
from tests.support.databases import on_both
from tests.support.servers import free_port, wait_for


def bus_state(api):
    return api.get("/readyz")["checks"]["bus"]


@on_both
def test_each_edit_that_changes_something_is_announced_once_it_can_be_read(start, bus_server):
    api, replica = start(bus_url=f"nats://127.0.0.1:{free_port()},{bus_server.url}"), start()
    wait_for(lambda: bus_state(api) == "up")
    with BusClient(bus_server.url) as bus:
        heard = bus.listen()
        trigger = api.create()
        assert heard.get(timeout=10) == {"revision": 1, "triggerIds": [trigger["id"]]}
        assert replica.get("/v1/triggers")["revision"] == 1

        api.update(trigger, enabled=True)
        api.delete(trigger)
        assert heard.get(timeout=10) == {"revision": 2, "triggerIds": [trigger["id"]]}


def test_edits_while_the_bus_is_down_are_announced_after_a_restart(serve, bus_server):
    with BusClient(bus_server.url) as bus:
        heard = bus.listen()
        bus_server.stop()
        api = serve(bus_url=bus_server.url, workers=1)
        ids = [api.create()["id"], api.create()["id"]]
        assert bus_state(api) == "down"
        api.service.stop()
        api.service.start()

        # Held still until the subscriber is back, since NATS keeps nothing for the absent.
        api.service.signal_all(signal.SIGSTOP)
        bus_server.start()
        wait_for(lambda: bus.connection.is_connected)
        bus.run(bus.connection.flush())
        api.service.signal_all(signal.SIGCONT)

        assert heard.get(timeout=15) == {"revision": 2, "triggerIds": ids}
