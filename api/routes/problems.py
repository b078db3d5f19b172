"""REST: what needs attention, snoozing it, and what operators say of an error group."""

from typing import Annotated

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import send, send_read
from api.routes.executions import MarkQuery
from api.service import Resource
from domain import access
from domain.parameters import Param


class ProblemsQuery(msgspec.Struct):
    owner: Annotated[str | None, Param("Only those that concern this owner's triggers.")] = None
    limit: Annotated[int, Param(least=1, most=10_000)] = 200
    snoozed: Annotated[bool, Param("List the snoozed problems in place of the others.")] = False


class SnoozeQuery(MarkQuery):
    milliseconds: Annotated[
        int | None,
        Param(
            "Up to 30 days.",
            name="for",
            format="duration",
            required=True,
            schema={"examples": ["2h"]},
        ),
    ] = None


class MuteQuery(MarkQuery):
    milliseconds: Annotated[
        int | None,
        Param(
            "Up to a year.",
            name="for",
            format="duration",
            required=True,
            schema={"examples": ["2h"]},
        ),
    ] = None


class Problems(Resource):
    @takes(ProblemsQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: ProblemsQuery) -> None:
        with_patterns = access.READ_TREES in requests.caller(req).rights
        page = self.service.problems.page(query.owner, query.snoozed, query.limit, with_patterns)
        send_read(req, resp, page)


class Snooze(Resource):
    @takes(SnoozeQuery)
    def on_put(
        self, req: falcon.Request, resp: falcon.Response, query: SnoozeQuery, id: str
    ) -> None:
        mark = query.mark(self.service, req)
        send(resp, self.service.snoozes.snooze(id, mark, query.milliseconds))

    @takes(MarkQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str
    ) -> None:
        self.service.snoozes.unsnooze(id, query.mark(self.service, req))
        resp.status = falcon.HTTP_204


class Resolution(Resource):
    @takes(MarkQuery)
    def on_put(self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str) -> None:
        self.service.lag.wait()
        self.service.error_marks.resolve(id, mark := query.mark(self.service, req))
        send(resp, mark)

    @takes(MarkQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str
    ) -> None:
        self.service.error_marks.undo(id, "resolved", query.mark(self.service, req))
        resp.status = falcon.HTTP_204


class Mute(Resource):
    @takes(MuteQuery)
    def on_put(self, req: falcon.Request, resp: falcon.Response, query: MuteQuery, id: str) -> None:
        mark = query.mark(self.service, req)
        until = self.service.error_marks.mute(id, mark, query.milliseconds)
        send(resp, msgspec.to_builtins(mark) | {"until": until})

    @takes(MarkQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str
    ) -> None:
        self.service.error_marks.undo(id, "muted", query.mark(self.service, req))
        resp.status = falcon.HTTP_204
