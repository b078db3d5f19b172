"""A NATS connection for tests that are not async."""

import asyncio
import json
import queue
import threading

import nats


class BusClient:
    def __init__(self, url, **options):
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.connection = self.run(
            nats.connect(
                url,
                reconnect_time_wait=0.02,
                max_reconnect_attempts=-1,
                error_cb=_ignore,
                **options,
            )
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.run(self.connection.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def listen(self, topic="dag.triggers.changed"):
        """A queue that receives each message's JSON."""
        received = queue.Queue()

        async def receive(message):
            received.put(json.loads(message.data))

        self.run(self.connection.subscribe(topic, cb=receive))
        self.flush()
        return received

    def publish(self, topic, payload):
        self.run(self.connection.publish(topic, json.dumps(payload).encode()))
        self.flush()

    def flush(self):
        for _ in range(2):  # The first ping may overtake what is buffered.
            self.run(self.connection.flush())


async def _ignore(error):
    """Tests stop the server on purpose."""
