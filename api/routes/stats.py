"""REST: figures about runs, and groups of errors."""

from datetime import UTC, tzinfo
from typing import Annotated, NamedTuple, get_args

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import send_read
from api.service import Resource
from domain import access
from domain.parameters import TIMEZONE, Param, Since, Until
from projections.counts.activity import Step, activity
from projections.counts.errors import error_groups
from projections.counts.model import MAX_GROUPS
from projections.counts.origins import OWNER
from projections.counts.steps import step_figures
from projections.counts.workflows import workflow_figures
from projections.firings import (
    edit_before,
    edit_between,
    last_firings,
    next_runs,
    triggers_in_scope,
)


class Period(NamedTuple):
    since: Since = None
    until: Until = None


class OwnerQuery(msgspec.Struct):
    owner: Annotated[str | None, OWNER] = None


class StepsQuery(OwnerQuery, kw_only=True):
    workflow: Annotated[str, Param()]
    points: Annotated[bool, Param("Add each step's figures over time.")] = False


class ActivityQuery(OwnerQuery):
    workflow: Annotated[str | None, Param()] = None
    timezone: Annotated[tzinfo, TIMEZONE] = UTC
    step: Annotated[
        Step | None, Param("By default, hours for up to two days.", choices=get_args(Step))
    ] = None


class ErrorsQuery(OwnerQuery):
    workflow: Annotated[str | None, Param()] = None
    limit: Annotated[int | None, Param("All by default.", least=1, most=MAX_GROUPS)] = None
    trend: Annotated[bool, Param("Add each group's trend.")] = False


class Stats(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        stats = self.service.stats
        send_read(req, resp, stats.overview() | {"retention": stats.retention()})


class WorkflowStats(Resource):
    @takes(OwnerQuery, Period)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: OwnerQuery, period: Period
    ) -> None:
        now, origins = self.clock(), self.service.owners.origins_of(query.owner)
        behind = self.service.lag.wait()
        with self.service.database.session() as session:
            figures = workflow_figures(session, period, origins, now)
        send_read(req, resp, figures | self.service.stats.covers() | behind)


class TriggerStats(Resource):
    @takes(OwnerQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: OwnerQuery) -> None:
        owners = None if query.owner is None else self.service.owners.spellings(query.owner)
        triggers = triggers_in_scope(self.service.triggers, owners)
        behind = self.service.lag.wait()
        items = last_firings(triggers, self.service.database, self.service.runs)
        due = next_runs(triggers, self.service.events, self.service.database)
        send_read(req, resp, {"items": items, "due": due} | self.service.stats.covers() | behind)


class StepStats(Resource):
    @takes(StepsQuery, Period)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: StepsQuery, period: Period
    ) -> None:
        workflow, now = query.workflow, self.clock()
        origins = self.service.owners.origins_of(query.owner)
        behind = self.service.lag.wait()
        with self.service.database.session() as session:
            steps, about = step_figures(session, workflow, origins, period, query.points, now)
        if access.READ_HISTORY in requests.caller(req).rights:
            for slowdown in filter(None, (step.slowdown for step in steps)):
                slowdown.trigger_edit = edit_between(
                    self.service.history, workflow, slowdown.between
                )
        send_read(req, resp, {"items": steps} | about | behind)


class Activity(Resource):
    @takes(ActivityQuery, Period)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: ActivityQuery, period: Period
    ) -> None:
        now, zone = self.clock(), query.timezone
        origins = self.service.owners.origins_of(query.owner)
        behind = self.service.lag.wait()
        with self.service.database.session() as session:
            figures = activity(session, period, query.workflow, origins, zone, query.step, now)
        send_read(req, resp, figures | behind)


class Errors(Resource):
    @takes(ErrorsQuery, Period)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: ErrorsQuery, period: Period
    ) -> None:
        now, origins = self.clock(), self.service.owners.origins_of(query.owner)
        behind = self.service.lag.wait()
        with self.service.database.session() as session:
            groups, about = error_groups(
                session, period, query.workflow, origins, query.limit, query.trend, now
            )
        if access.READ_HISTORY in requests.caller(req).rights:
            for group in groups:
                group.trigger_edit = edit_before(
                    group.first_trigger, group.first_seen_at, self.service.history
                )
        send_read(req, resp, {"items": groups} | about | behind)
