"""REST: the trigger stream."""

from collections import deque
from hashlib import sha256
from itertools import islice

import falcon
import msgspec

from api import etags, requests
from api.responses import send, send_read, send_stream, unchanged
from api.routes.triggers import requested_owner, strict
from api.service import Resource
from domain import access
from projections.triggers.export import export_lines
from projections.triggers.history import HistoryFilter, Point
from projections.triggers.history_csv import csv_rows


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
            # Read through once first: after the first chunk, damage could not get its 409.
            deque(islice(self.service.history.every(wanted), limit), maxlen=0)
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
        # Of every line, since the stored hashes stay the same when an event is altered.
        content = sha256()
        for line in export_lines(self.service.events, through):
            content.update(line)
        if not unchanged(req, resp, content.hexdigest()[:24]):
            resp.content_type = "application/jsonl"
            send_stream(resp, export_lines(self.service.events, through))


class Verification(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        kept_head = requests.text(req, "head")
        send_read(req, resp, self.service.history.verification(kept_head and kept_head.lower()))


class Restore(Resource):
    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        dry_run = bool(requests.flag(req, "dryRun"))
        if not dry_run:
            requests.caller(req).require(*access.EDITS.values())
        to = requests.text(req, "to")
        point = self.service.history.point(to, "to") if to else None
        plan, revision = self.service.editor.restore(
            point.revision if point else None,
            requests.text(req, "trigger"),
            requested_owner(req),
            requests.author(req),
            dry_run,
            etags.expected(req),
            strict(req),
        )
        members = {f.encode_name: getattr(plan, f.name) for f in msgspec.structs.fields(plan)}
        send(resp, members | {"to": point or Point(revision)})
