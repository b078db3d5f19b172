"""REST: the trigger stream."""

from functools import partial
from itertools import islice

import falcon

from api import requests
from api.responses import send, send_read, send_stream, unchanged
from api.service import Resource
from domain import access
from domain.declaring import declare, entries_of
from domain.errors import InvalidError, NotFoundError, quoted
from domain.triggers import Trigger
from projections.history import HistoryFilter, Point
from projections.history_csv import csv_rows


class History(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        now = self.service.clock()
        wanted = HistoryFilter(
            after=requests.number(req, "after") or 0,
            trigger_id=requests.text(req, "trigger"),
            actor=requests.text(req, "actor"),
            since=requests.instant(req, "since", now),
            until=requests.instant(req, "until", now),
            newest_first=requests.choice(req, "order", ("oldest", "newest")) == "newest",
        )
        cursor, limit = requests.text(req, "cursor"), requests.number(req, "limit", 1, 1000)
        if requests.choice(req, "format", ("json", "csv")) == "csv":
            resp.content_type = "text/csv; charset=utf-8"
            send_stream(resp, csv_rows(islice(self.service.history.every(wanted), limit)))
        else:
            send_read(req, resp, self.service.history.page(wanted, cursor, limit or 100))


class Diff(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        history = self.service.history
        start = history.point(requests.required_text(req, "from"), "from")
        end = history.point(requests.text(req, "to"), "to")
        send_read(req, resp, history.difference(start, end))


class Export(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        through = self.service.history.at_revision(requests.number(req, "through")).revision
        last = self.service.history.event(through)
        if not unchanged(req, resp, last.hash if last else "empty"):
            resp.content_type = "application/jsonl"
            send_stream(resp, self.service.history.lines(through))


class Verification(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        kept_head = requests.text(req, "head")
        send_read(req, resp, self.service.history.verification(kept_head and kept_head.lower()))


class Restore(Resource):
    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        dry_run = bool(requests.flag(req, "dryRun"))
        if not dry_run:
            requests.caller(req).require(*access.EDITS.values())
        trigger_id = requests.text(req, "trigger")
        point = self._point(requests.text(req, "to"), trigger_id)
        past = self.service.triggers.at(point.revision).triggers
        if trigger_id:
            past = {trigger_id: _as_it_stood(past, trigger_id, point)}
        edits = partial(declare, entries_of(past.values()), not trigger_id)
        reason = requests.text(req, "reason") or f"Restored to revision {point.revision}"
        author, expected = requests.author(req, reason), requests.expected(req)
        plan = self.service.editor.edit_many(edits, author, dry_run, expected)
        send(resp, {"items": plan.items, "revision": plan.revision, "dryRun": dry_run, "to": point})

    def _point(self, to: str | None, trigger_id: str | None) -> Point:
        if to is not None:
            return self.service.history.point(to, "to")
        table = self.service.triggers
        for trigger in table.deleted(table.latest().version):
            if trigger.id == trigger_id:
                return Point(trigger.revision)
        raise InvalidError("to is required, unless trigger names one that is deleted", "to")


def _as_it_stood(past: dict[str, Trigger], trigger_id: str, point: Point) -> Trigger:
    if trigger_id not in past:
        raise NotFoundError(
            f"No trigger had the id {quoted(trigger_id)} at revision {point.revision}"
        )
    return past[trigger_id]
