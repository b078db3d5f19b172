"""A JetStream stream for tests, as the platform would own it."""

import json

from nats.js.api import ConsumerInfo, StreamConfig

from tests.support import servers
from tests.support.bus import BusClient


def jetstream_server(folder, *options):
    return servers.bus_server(folder, "--jetstream", "--store_dir", str(folder), *options)


class PlatformStream(BusClient):
    def __init__(self, url, name="SHOP", subjects=("shop.>",), **config):
        super().__init__(url)
        self.name, self.jetstream = name, self.connection.jetstream(timeout=2)
        self.run(self.jetstream.add_stream(StreamConfig(name, subjects=list(subjects), **config)))

    def store(self, topic, *bodies):
        """Returns the last one's sequence, once the stream has acknowledged them all."""
        for body in bodies:
            stored = self.run(self.jetstream.publish(topic, str(body).encode()))
        return stored.seq

    def consumers(self):
        # nats-py's own method fails on the null that stands for a consumer being deleted.
        answer = self.run(self.connection.request(f"$JS.API.CONSUMER.LIST.{self.name}", timeout=5))
        infos = json.loads(answer.data)["consumers"] or ()
        return [ConsumerInfo.from_response(info) for info in infos if info]

    def is_settled(self):
        return not any(each.num_pending or each.num_ack_pending for each in self.consumers())

    def delete(self):
        self.run(self.jetstream.delete_stream(self.name))
