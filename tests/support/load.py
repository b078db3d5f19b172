"""Commits and edits from several threads, and an audit of what was acknowledged."""

import csv
import itertools
import threading
import time
from collections import Counter

import redis
import urllib3

from tests.support.entries import node, run
from tests.support.servers import wait_for

NODES_A_RUN = 20


class Load:
    def __init__(self, *apis):
        self.committed, self.created, self.surprises = set(), [], []
        self.may_be_lost = set()
        self._numbers, self._stopping = itertools.count(), threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[step, api])
            for api in apis
            for step in (self._commit, self._commit, self._edit)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for_progress(self):
        assert self.surprises == []
        commits, edits = len(self.committed), len(self.created)
        wait_for(lambda: len(self.committed) > commits + 2 and len(self.created) > edits, 30)

    def acknowledged(self):
        return self.committed | set(self.created)

    def allow_loss(self, but):
        """Lets the audit pass over whatever was begun until now, except the names in `but`."""
        self.may_be_lost |= {f"n{number}" for number in range(next(self._numbers))} - but

    def audit(self, api):
        assert self.surprises == []
        for run_id in self.committed - self.may_be_lost:
            tree = api.tree(run_id)
            assert len(tree["rows"]) == NODES_A_RUN
        history = api.request("GET", "/v1/history", format="csv").content.decode("utf-8-sig")
        rows = csv.DictReader(history.splitlines())
        events = Counter(row["name"] for row in rows if row["field"] == "topic" and row["after"])
        assert max(events.values()) == 1
        assert events.keys() >= set(self.created) - self.may_be_lost
        assert api.get("/v1/history/verification")["verified"]

    def _repeat(self, step, api):
        while not self._stopping.wait(0.05):
            try:
                step(api, f"n{next(self._numbers)}")
            except (redis.RedisError, urllib3.exceptions.HTTPError):
                pass
            except Exception as error:
                self.surprises.append(error)

    def _commit(self, api, name):
        keys = api.put(run(name), *(node(name, seq + 1) for seq in range(NODES_A_RUN)))
        answer = api.request("POST", "/v1/commits", {"keys": keys})
        assert answer.status in (200, 503), answer.content
        if answer.status == 200 and answer.json["committed"] == keys:
            self.committed.add(name)
            api.cache.delete(*keys)

    def _edit(self, api, name):
        trigger = {"name": name, "topic": "t", "script": "s"}
        if created := self._answered(
            api, "POST", "/v1/triggers", trigger, {"Idempotency-Key": name}
        ):
            assert created.status == 201, created.content
            self.created.append(name)
            time.sleep(0.1)
            # Or a long soak would reach the limit on triggers. A retry may find it gone.
            if deleted := self._answered(api, "DELETE", f"/v1/triggers/{created.json['id']}"):
                assert deleted.status in (204, 404), deleted.content

    def _answered(self, api, *request):
        """Retried until it is answered, as a client would. None if the load ends first."""
        while not self._stopping.is_set():
            try:
                if (answer := api.request(*request)).status != 503:
                    return answer
            except urllib3.exceptions.HTTPError:
                pass
            time.sleep(0.05)
        return None
