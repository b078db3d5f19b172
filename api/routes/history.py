"""REST: the trigger stream."""

from collections import deque
from hashlib import sha256
from itertools import islice
from typing import Annotated

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import send, send_read, send_stream, unchanged
from api.routes.triggers import Owner, PlanQuery
from api.service import Resource
from domain import access
from domain.parameters import Cursor, Param
from projections.triggers.events import HistoryFilter
from projections.triggers.history import Point
from projections.triggers.history_csv import csv_rows

PAGE_SIZE = 100


class PageQuery(msgspec.Struct):
    format: Annotated[
        str, Param("CSV holds every match unless there is a limit.", choices=("json", "csv"))
    ] = "json"
    cursor: Cursor = None
    limit: Annotated[int | None, Param(least=1, most=1000, schema={"default": PAGE_SIZE})] = None


class DiffQuery(msgspec.Struct):
    start: Annotated[str, Param("A revision or a time.", name="from", schema={"examples": ["0"]})]
    to: Annotated[str | None, Param("The latest by default.")] = None
    owner: Owner = None


class ExportQuery(msgspec.Struct):
    through: Annotated[int | None, Param("The last revision to include.")] = None


class VerificationQuery(msgspec.Struct):
    head: Annotated[
        str | None, Param("A hash kept earlier, which must be in the chain.", parse=str.lower)
    ] = None


class RestoreQuery(PlanQuery):
    to: Annotated[str | None, Param("A revision or a time. A deleted trigger needs none.")] = None
    trigger: Annotated[str | None, Param("Only the trigger with this id.")] = None
    owner: Owner = None


class History(Resource):
    @takes(HistoryFilter, PageQuery)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, wanted: HistoryFilter, page: PageQuery
    ) -> None:
        if page.format == "csv":
            # The events are checked first, since a 409 for damage cannot follow a chunk.
            deque(islice(self.service.history.every(wanted), page.limit), maxlen=0)
            resp.content_type = "text/csv; charset=utf-8"
            send_stream(resp, csv_rows(islice(self.service.history.every(wanted), page.limit)))
        else:
            send_read(
                req, resp, self.service.history.page(wanted, page.cursor, page.limit or PAGE_SIZE)
            )


class Diff(Resource):
    @takes(DiffQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: DiffQuery) -> None:
        history = self.service.history
        start = history.point(query.start, "from")
        end = history.point(query.to, "to")
        send_read(req, resp, history.difference(start, end, query.owner))


class Export(Resource):
    @takes(ExportQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: ExportQuery) -> None:
        through = self.service.history.at_revision(query.through).revision
        # The ETag covers every line, since altering an event leaves the stored hashes the same.
        content = sha256()
        for line in self.service.history.export(through):
            content.update(line)
        if not unchanged(req, resp, content.hexdigest()[:24]):
            resp.content_type = "application/jsonl"
            send_stream(resp, self.service.history.export(through))


class Verification(Resource):
    @takes(VerificationQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: VerificationQuery) -> None:
        send_read(req, resp, self.service.history.verification(query.head))


class Restore(Resource):
    @takes(RestoreQuery)
    def on_post(self, req: falcon.Request, resp: falcon.Response, query: RestoreQuery) -> None:
        if not query.dry_run:
            requests.caller(req).require(*access.EDITS.values())
        point = self.service.history.point(query.to, "to") if query.to else None
        plan, revision = self.service.editor.restore(
            point.revision if point else None,
            query.trigger,
            query.owner,
            requests.author(req, query.reason),
            query.dry_run,
            requests.expected(req),
            query.strict,
        )
        members = {f.encode_name: getattr(plan, f.name) for f in msgspec.structs.fields(plan)}
        send(resp, members | {"to": point or Point(revision)})
