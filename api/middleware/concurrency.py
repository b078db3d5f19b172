"""Limits on how many requests of each kind work at once, which bound a worker's memory."""

import threading
import time
from typing import Any

import falcon

from api import requests
from api.middleware.unsent_answers import UnsentAnswers
from api.responses import LargeBody, send_in_chunks
from domain.errors import UnavailableError

_SLOTS = {"commits": 6, "edits": 2, "trees": 2, "reads": 4}
_LONGEST_WAIT_SECONDS = 30


class ConcurrencyLimit:
    def __init__(self, slots: int) -> None:
        self._free = slots
        self._outage: UnavailableError | None = None
        self._changed = threading.Condition()

    def enter(self) -> None:
        with self._changed:
            before = self._outage
            self._changed.wait_for(
                lambda: self._free or self._outage is not before, _LONGEST_WAIT_SECONDS
            )
            # A request ahead found a server down. Fail now, or each waiter would time out in turn.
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


class ConcurrencyLimits:
    """Middleware. A request takes a slot once its body is read, so a slow client holds none."""

    def __init__(self) -> None:
        self._limits = {kind: ConcurrencyLimit(slots) for kind, slots in _SLOTS.items()}
        self._unsent = UnsentAnswers()

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: Any, params: dict[str, Any]
    ) -> None:
        if not hasattr(resource, f"on_{req.method.lower()}"):
            return
        req.context.body = requests.read_body(req)
        if name := resource.kind_of(req.method):
            self._limits[name].enter()
            req.context.limit = self._limits[name]

    def process_response(
        self, req: falcon.Request, resp: falcon.Response, resource: object, succeeded: bool
    ) -> None:
        if not (limit := req.context.get("limit")):
            return
        try:
            # Only a read may be refused once its work is done.
            if limit in (self._limits["trees"], self._limits["reads"]) and req.method != "HEAD":
                self._admit_if_large(resp)
        finally:
            limit.leave(req.context.get("outage"))
        if pause := req.context.get("pause"):  # The slot is free, so this delays nobody else.
            time.sleep(pause)

    def _admit_if_large(self, resp: falcon.Response) -> None:
        if resp.data:
            send_in_chunks(resp, [resp.data])
        if isinstance(body := resp.stream, LargeBody):
            resp.stream = None  # If the body is refused, the error must not carry it.
            resp.stream = self._unsent.admit(body)
