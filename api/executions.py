"""REST: commits, lists of runs and figures about them."""

import falcon
import msgspec

from api import requests
from api.responses import send, send_read
from api.service import Resource, Service
from domain import access
from domain.commit import Verdict
from domain.entries import STATES
from domain.filters import Condition, Group


class _Keys(msgspec.Struct):
    keys: list[str]


_KEYS = msgspec.json.Decoder(_Keys)


def commit(service: Service, req: falcon.Request) -> Verdict:
    verdict = service.committer.commit(requests.body_as(req, _KEYS).keys)
    req.context.verdict = verdict
    return verdict


class Commits(Resource):
    lane = "commits"

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, commit(self.service, req))


class Executions(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        status, now = requests.choice(req, "status", (*STATES, "silent")), self.service.clock()
        shortest = requests.duration(req, "minDuration")
        longest = requests.duration(req, "maxDuration")
        durations = (shortest or 0, requests.MAX_NUMBER if longest is None else longest)
        wanted = [
            Condition("status", "eq", None if status == "silent" else status),
            Condition("workflow", "eq", requests.text(req, "workflow")),
            Condition("trigger", "eq", requests.text(req, "trigger")),
            Condition("startedAt", "gte", requests.instant(req, "since", now)),
            Condition("startedAt", "lte", requests.instant(req, "until", now)),
            Condition("duration", "between", None if shortest is longest is None else durations),
            Condition("parent", "absent", requests.flag(req, "roots") or None),
            Condition("error", "mentions", requests.text(req, "error")),
        ]
        page = self.service.runs.page(
            Group("AND", tuple(condition for condition in wanted if condition.value is not None)),
            only_silent=status == "silent",
            cursor=requests.text(req, "cursor"),
            limit=requests.number(req, "limit", 1, 1000) or 50,
            payloads=requests.flag(req, "payloads") is not False,
        )
        send_read(req, resp, page)


class Execution(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        sees_history = access.READ_HISTORY in requests.caller(req).rights
        edit_at = self.service.history.event if sees_history else lambda revision: None
        send_read(req, resp, self.service.runs.run(id, edit_at))


class Node(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str, seq: str) -> None:
        send_read(req, resp, self.service.runs.node(id, requests.whole_number(seq, "seq")))


class Stats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.stats.overview())


class WorkflowStats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        since = requests.instant(req, "since", self.service.clock())
        send_read(req, resp, {"items": self.service.stats.by_workflow(since or 0)})


class TriggerStats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        trigger_ids = self.service.triggers.latest().triggers
        send_read(req, resp, {"items": self.service.stats.last_firings(trigger_ids)})
