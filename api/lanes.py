"""Bounding how many requests of one kind are at work, and so a worker's memory."""

import threading
from typing import Any

import falcon

from api import requests
from domain.errors import UnavailableError

_LONGEST_WAIT_SECONDS = 30


class Lane:
    def __init__(self, width: int) -> None:
        self._free = width
        self._outage: UnavailableError | None = None
        self._changed = threading.Condition()

    def enter(self) -> None:
        with self._changed:
            before = self._outage
            self._changed.wait_for(
                lambda: self._free or self._outage is not before, _LONGEST_WAIT_SECONDS
            )
            # Those that queued behind a dead server would each wait out its timeout in turn.
            if self._outage and self._outage is not before:
                raise UnavailableError(self._outage.dependency, self._outage.cause)
            if not self._free:
                raise UnavailableError("service", "too many requests are waiting")
            self._free -= 1

    def leave(self, outage: UnavailableError | None) -> None:
        with self._changed:
            self._free += 1
            if outage:
                self._outage = UnavailableError(outage.dependency, outage.cause)
            self._changed.notify_all()


class Lanes:
    """Middleware. A request is in its lane only while it works, never while its client is slow."""

    def __init__(self) -> None:
        self._lanes = {"commits": Lane(6), "edits": Lane(2), "trees": Lane(2), "reads": Lane(4)}

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: Any, params: dict[str, Any]
    ) -> None:
        if not hasattr(resource, f"on_{req.method.lower()}"):
            return
        req.context.body = requests.read_body(req)
        if name := resource.lane_of(req.method):
            self._lanes[name].enter()
            req.context.lane = self._lanes[name]

    def process_response(
        self, req: falcon.Request, resp: falcon.Response, resource: object, succeeded: bool
    ) -> None:
        if lane := req.context.get("lane"):
            lane.leave(req.context.get("outage"))
