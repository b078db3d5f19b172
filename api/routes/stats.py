"""REST: figures about runs, and groups of errors."""

from functools import cache
from typing import cast
from zoneinfo import ZoneInfo, available_timezones

import falcon

from api import requests
from api.responses import send_read
from api.service import Resource
from domain import access
from domain.errors import InvalidError, quoted
from projections.counts.activity import Step, activity
from projections.counts.errors import error_groups
from projections.counts.steps import step_figures
from projections.counts.tally import MAX_GROUPS
from projections.counts.workflows import workflow_figures
from projections.firings import edit_between, last_firings, trigger_edit_of


class Stats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        stats = self.service.stats
        send_read(req, resp, stats.overview() | {"retention": stats.retention()})


class WorkflowStats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        period = _period(req, now := self.service.clock(), _zone("UTC"))
        behind = self.service.lag.wait()
        with self.service.open_counts() as view:
            figures = workflow_figures(view, period, now)
        send_read(req, resp, figures | self.service.stats.covers() | behind)


class TriggerStats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        behind = self.service.lag.wait()
        items = last_firings(self.service.triggers, self.service.open_counts, self.service.runs)
        send_read(req, resp, {"items": items} | self.service.stats.covers() | behind)


class StepStats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        workflow, now = requests.required_text(req, "workflow"), self.service.clock()
        period, with_points = _period(req, now, _zone("UTC")), bool(requests.flag(req, "points"))
        behind = self.service.lag.wait()
        with self.service.open_counts() as view:
            steps, about = step_figures(view, workflow, period, with_points, now)
        if access.READ_HISTORY in requests.caller(req).rights:
            for slowdown in filter(None, (step.slowdown for step in steps)):
                slowdown.trigger_edit = edit_between(
                    self.service.history, workflow, slowdown.between
                )
        send_read(req, resp, {"items": steps} | about | behind)


class Activity(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        now, zone = self.service.clock(), _zone(requests.text(req, "timezone") or "UTC")
        period, workflow = _period(req, now, zone), requests.text(req, "workflow")
        step = cast(Step | None, requests.choice(req, "step", ("hour", "day")))
        behind = self.service.lag.wait()
        with self.service.open_counts() as view:
            send_read(req, resp, activity(view, period, workflow, zone, step, now) | behind)


class Errors(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        now, workflow = self.service.clock(), requests.text(req, "workflow")
        period, limit = (
            _period(req, now, _zone("UTC")),
            requests.number(req, "limit", 1, MAX_GROUPS),
        )
        with_trends = bool(requests.flag(req, "trend"))
        behind = self.service.lag.wait()
        with self.service.open_counts() as view:
            groups, about = error_groups(view, period, workflow, limit, with_trends, now)
        if access.READ_HISTORY in requests.caller(req).rights:
            for group in groups:
                edit = trigger_edit_of(
                    group.first_trigger, group.first_seen_at, self.service.history
                )
                group.trigger_edit = edit.get("triggerEdit")
        send_read(req, resp, {"items": groups} | about | behind)


def _period(req: falcon.Request, now: float, zone: ZoneInfo) -> tuple[int | None, int | None]:
    return requests.instant(req, "since", now, zone), requests.instant(req, "until", now, zone)


_zone_names = cache(available_timezones)


def _zone(name: str) -> ZoneInfo:
    """Only listed names: ZoneInfo takes any other for a path, and fails in many ways."""
    key = name.replace(" ", "+")  # An unescaped + reaches a query as a space.
    if key not in _zone_names():
        message = f"timezone must be a name such as Europe/Berlin, not {quoted(name)}"
        raise InvalidError(message, "timezone")
    return ZoneInfo(key)
