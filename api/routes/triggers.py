"""REST: the catalogue and the triggers."""

from collections.abc import Iterable
from typing import Annotated

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import digest, send, send_read, unchanged
from api.service import Resource, Service, UnlimitedResource
from domain import access
from domain.errors import InvalidError
from domain.parameters import Param
from domain.times import from_ms, iso
from domain.triggers.catalogue import TriggerWarning
from domain.triggers.names import check_owner
from domain.triggers.topics import check_topic
from domain.triggers.trigger import Trigger as StoredTrigger
from domain.triggers.trigger import read_fields
from domain.triggers.versions import trigger_version
from domain.triggers.wanted import read_wanted
from projections.triggers.history import Point
from projections.triggers.matching import explain
from projections.triggers.table import ShownTrigger, oldest_first

# A blank owner is refused, so that a variable that was not set does not mean every owner.
Owner = Annotated[
    str | None,
    Param(
        "Only this owner's triggers.", parse=check_owner, keeps_blank=True, schema={"minLength": 1}
    ),
]


class PastQuery(msgspec.Struct):
    revision: Annotated[int | None, Param("As it stood at this revision.")] = None
    at: Annotated[str | None, Param("As it stood at this time.", keeps_blank=True)] = None

    def point(self, service: Service, req: falcon.Request) -> Point | None:
        if self.revision is None and self.at is None:
            return None
        requests.caller(req).require(access.READ_HISTORY)
        if self.at is None:
            return service.history.at_revision(self.revision)
        if self.revision is not None:
            raise InvalidError("Give revision or at, not both", "at")
        return service.history.at_time(self.at, "at")


class TriggersQuery(PastQuery):
    enabled: Annotated[bool | None, Param()] = None
    deleted: Annotated[bool, Param("The deleted ones instead, each as it last stood.")] = False
    owner: Owner = None
    periods: Annotated[
        bool, Param("Also give the topics that each has had since it was last enabled, and `now`.")
    ] = False


class MatchQuery(PastQuery, kw_only=True):
    topic: Annotated[str, Param(parse=check_topic, schema={"examples": ["file.uploaded"]})]


class ReasonQuery(msgspec.Struct):
    reason: Annotated[
        str | None, Param("Why; kept in the history.", schema={"maxLength": 1000})
    ] = None


class EditQuery(ReasonQuery):
    strict: Annotated[
        bool, Param("If a trigger would have warnings, save nothing and answer 400.")
    ] = False


class PlanQuery(EditQuery):
    dry_run: Annotated[bool, Param("Give the plan and change nothing.")] = False


class ApplyQuery(PlanQuery):
    prune: Annotated[bool, Param("Delete the triggers of its owner that the list lacks.")] = False
    take_over: Annotated[
        bool,
        Param(
            "Let entries match triggers of another owner, or of none, which then get the list's "
            "owner."
        ),
    ] = False


class Workflows(UnlimitedResource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.catalogue.answer)


class Triggers(Resource):
    @takes(TriggersQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: TriggersQuery) -> None:
        enabled, table = query.enabled, self.service.triggers
        past, deleted = query.point(self.service, req), query.deleted
        if deleted:
            requests.caller(req).require(access.READ_HISTORY)
        elif not past and not enabled:
            requests.caller(req).require(access.READ_TRIGGERS)
        elif not past:
            requests.caller(req).require(access.READ_TRIGGERS, access.READ_ACTIVE_TRIGGERS)
        state = table.at(past.revision) if past else table.latest()
        found = table.deleted(state.version) if deleted else state.triggers.values()
        owner = query.owner
        found = [t for t in found if enabled in (None, t.enabled) and owner in (None, t.owner)]
        if enabled and not (past or deleted) and access.COMMIT in requests.caller(req).rights:
            # This is a runtime's fetch, and it would fire hidden params as if they were empty.
            found = [trigger for trigger in found if not trigger.params_hidden]
        point = msgspec.to_builtins(past or Point(state.version))
        answer = {"items": _shown(self.service, found), **point, "hash": state.head_hash}
        if query.periods:
            answer["periods"] = {t.id: self.service.history.periods(t) for t in found}
            answer["now"] = iso(from_ms(self.service.clock()))
        # With its owner at the top, the answer is a file that `apply` takes.
        send_read(req, resp, ({"owner": owner} if owner else {}) | answer)

    @takes(EditQuery)
    def on_post(self, req: falcon.Request, resp: falcon.Response, query: EditQuery) -> None:
        fields = read_fields(requests.edit_body(req))
        key = req.get_header("Idempotency-Key")
        trigger = self.service.editor.create(
            fields, requests.author(req, query.reason), key, query.strict
        )
        resp.status, resp.location = falcon.HTTP_201, f"/v1/triggers/{trigger.id}"
        _send_trigger(self.service, resp, trigger)


class Trigger(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        trigger = self.service.triggers.latest().get(id)
        shown = self.service.triggers.show(trigger)
        if not unchanged(req, resp, _etag(trigger, shown.warnings)):
            send(resp, shown)

    @takes(EditQuery)
    def on_patch(
        self, req: falcon.Request, resp: falcon.Response, query: EditQuery, id: str
    ) -> None:
        fields = read_fields(requests.edit_body(req))
        author, expected = requests.author(req, query.reason), requests.expected(req)
        trigger = self.service.editor.update(id, fields, author, expected, query.strict)
        _send_trigger(self.service, resp, trigger)

    @takes(ReasonQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: ReasonQuery, id: str
    ) -> None:
        self.service.editor.delete(id, requests.author(req, query.reason), requests.expected(req))
        resp.status = falcon.HTTP_204


class Match(Resource):
    @takes(MatchQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: MatchQuery) -> None:
        topic, table = query.topic, self.service.triggers
        past = query.point(self.service, req)
        state = table.at(past.revision) if past else table.latest()
        sees_history = access.READ_HISTORY in requests.caller(req).rights
        deleted = table.deleted(state.version) if sees_history else []
        present, gone = _shown(self.service, state.triggers.values()), _shown(self.service, deleted)
        fires, misses = explain(topic, present, gone, today=not past)
        answer = {"topic": topic, "fires": fires, "misses": misses}
        send_read(req, resp, answer | msgspec.to_builtins(past or Point(state.version)))


class Apply(Resource):
    @takes(ApplyQuery)
    def on_post(self, req: falcon.Request, resp: falcon.Response, query: ApplyQuery) -> None:
        rights = [access.READ_TRIGGERS] if query.dry_run else access.EDITS.values()
        requests.caller(req).require(*rights)
        wanted = read_wanted(requests.edit_bytes(req), query.prune, query.take_over)
        author, expected = requests.author(req, query.reason), requests.expected(req)
        send(resp, self.service.editor.apply(wanted, author, query.dry_run, expected, query.strict))


def _shown(service: Service, found: Iterable[StoredTrigger]) -> list[ShownTrigger]:
    return [service.triggers.show(trigger) for trigger in oldest_first(found)]


def _etag(trigger: StoredTrigger, warnings: list[TriggerWarning]) -> str:
    # Warnings follow the catalogue, so they can change while the trigger does not.
    suffix = f"-{digest(msgspec.json.encode(warnings))[:8]}" if warnings else ""
    return trigger_version(trigger) + suffix


def _send_trigger(service: Service, resp: falcon.Response, trigger: StoredTrigger) -> None:
    shown = service.triggers.show(trigger)
    resp.etag = _etag(trigger, shown.warnings)
    send(resp, shown)
