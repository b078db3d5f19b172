"""REST: where a run's time went, and how it differs from another run."""

from typing import Annotated

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import send_read
from api.service import Resource
from domain import access
from domain.parameters import Param
from projections.firings import trigger_edit_of
from projections.slowness.run_diff import (
    ComparedRun,
    later_trigger,
    ordinary_run,
    read_run,
    run_diff,
)
from projections.slowness.run_time import run_time


class TimeQuery(msgspec.Struct):
    critical_path: Annotated[bool, Param("With false, only the sums are given.")] = True
    rows: Annotated[bool, Param("With true, the rows to highlight are given too.")] = False


class DiffQuery(msgspec.Struct):
    other_id: Annotated[
        str | None,
        Param(
            "The other run's id. By default a recent, ordinary, successful run of the same "
            "workflow.",
            name="with",
        ),
    ] = None


class Time(Resource):
    kind = "trees"

    @takes(TimeQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: TimeQuery, id: str) -> None:
        service = self.service
        behind = service.lag.wait()
        with service.eraser.reporting_erasure(id):
            answer = run_time(service.trees, id, query.critical_path, query.rows)
        send_read(req, resp, answer | behind)


class Diff(Resource):
    kind = "trees"

    @takes(DiffQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: DiffQuery, id: str) -> None:
        service, other_id, run = self.service, query.other_id, self._read(id)
        if other_id is None:
            service.lag.wait()
            other_id = ordinary_run(service.trees.database, run)
        other = None if other_id is None else self._read(other_id)
        answer = run_diff(run, other)
        if access.READ_HISTORY in requests.caller(req).rights and (
            later := later_trigger(run, other)
        ):
            answer |= trigger_edit_of(*later, service.history)
        send_read(req, resp, answer)

    def _read(self, run_id: str) -> ComparedRun:
        with self.service.eraser.reporting_erasure(run_id):
            return read_run(self.service.trees, run_id)
