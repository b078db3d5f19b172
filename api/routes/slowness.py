"""REST: where a run's time went, and how it differs from another run."""

import falcon

from api import requests
from api.responses import send_read
from api.service import Resource
from domain import access
from projections.firings import trigger_edit_of
from projections.slowness.run_diff import (
    ComparedRun,
    later_trigger,
    ordinary_run,
    read_run,
    run_diff,
)
from projections.slowness.run_time import run_time


class Time(Resource):
    kind = "trees"

    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        service, with_path = self.service, requests.flag(req, "criticalPath") is not False
        behind = service.lag.wait()
        with service.keeping.reporting_erasure(id):
            answer = run_time(service.trees, service.open_counts, id, with_path)
        send_read(req, resp, answer | behind)


class Diff(Resource):
    kind = "trees"

    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        service, other_id, run = self.service, requests.text(req, "with"), self._read(id)
        if other_id is None:
            service.lag.wait()
            other_id = ordinary_run(service.trees.database, service.open_counts, run)
        other = None if other_id is None else self._read(other_id)
        answer = run_diff(run, other)
        if access.READ_HISTORY in requests.caller(req).rights and (
            later := later_trigger(run, other)
        ):
            answer |= trigger_edit_of(*later, service.history)
        send_read(req, resp, answer)

    def _read(self, run_id: str) -> ComparedRun:
        with self.service.keeping.reporting_erasure(run_id):
            return read_run(self.service.trees, run_id)
