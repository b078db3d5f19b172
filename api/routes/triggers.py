"""REST: the catalogue and the triggers."""

from collections.abc import Iterable

import falcon
import msgspec

from api import etags, requests
from api.responses import send, send_read, unchanged
from api.service import Resource, Service, UnlimitedResource
from domain import access
from domain.errors import InvalidError
from domain.triggers.names import check_owner
from domain.triggers.topics import check_topic
from domain.triggers.trigger import Trigger as StoredTrigger
from domain.triggers.trigger import read_fields
from domain.triggers.wanted import read_wanted
from projections.triggers.history import Point
from projections.triggers.matching import explain
from projections.triggers.table import ShownTrigger, oldest_first


class Workflows(UnlimitedResource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.catalogue.answer)


class Triggers(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        enabled, table = requests.flag(req, "enabled"), self.service.triggers
        past, deleted = _requested_point(self.service, req), requests.flag(req, "deleted")
        if deleted:
            requests.caller(req).require(access.READ_HISTORY)
        elif not past and not enabled:
            requests.caller(req).require(access.READ_TRIGGERS)
        elif not past:
            requests.caller(req).require(access.READ_TRIGGERS, access.READ_ACTIVE_TRIGGERS)
        state = table.at(past.revision) if past else table.latest()
        found = table.deleted(state.version) if deleted else state.triggers.values()
        owner = requested_owner(req)
        found = [t for t in found if enabled in (None, t.enabled) and owner in (None, t.owner)]
        point = msgspec.to_builtins(past or Point(state.version))
        answer = {"items": _shown(self.service, found), **point, "hash": state.head_hash}
        # With its owner at the top, the answer is a file that `apply` takes.
        send_read(req, resp, ({"owner": owner} if owner else {}) | answer)

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        fields = read_fields(requests.edit_body(req))
        key = req.get_header("Idempotency-Key")
        trigger = self.service.editor.create(fields, requests.author(req), key, strict(req))
        resp.status, resp.location = falcon.HTTP_201, f"/v1/triggers/{trigger.id}"
        _send_trigger(self.service, resp, trigger)


class Trigger(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        trigger = self.service.triggers.latest().get(id)
        shown = self.service.triggers.show(trigger)
        if not unchanged(req, resp, etags.trigger_etag(trigger, shown.warnings)):
            send(resp, shown)

    def on_patch(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        fields = read_fields(requests.edit_body(req))
        author, expected = requests.author(req), etags.expected(req)
        trigger = self.service.editor.update(id, fields, author, expected, strict(req))
        _send_trigger(self.service, resp, trigger)

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.editor.delete(id, requests.author(req), etags.expected(req))
        resp.status = falcon.HTTP_204


class Match(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        topic, table = check_topic(requests.required_text(req, "topic")), self.service.triggers
        past = _requested_point(self.service, req)
        state = table.at(past.revision) if past else table.latest()
        sees_history = access.READ_HISTORY in requests.caller(req).rights
        deleted = table.deleted(state.version) if sees_history else []
        present, gone = _shown(self.service, state.triggers.values()), _shown(self.service, deleted)
        fires, misses = explain(topic, present, gone, today=not past)
        answer = {"topic": topic, "fires": fires, "misses": misses}
        send_read(req, resp, answer | msgspec.to_builtins(past or Point(state.version)))


class Apply(Resource):
    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        prune, dry_run = bool(requests.flag(req, "prune")), bool(requests.flag(req, "dryRun"))
        rights = [access.READ_TRIGGERS] if dry_run else access.EDITS.values()
        requests.caller(req).require(*rights)
        take_over = bool(requests.flag(req, "takeOver"))
        wanted = read_wanted(requests.edit_bytes(req), prune, take_over)
        author, expected = requests.author(req), etags.expected(req)
        send(resp, self.service.editor.apply(wanted, author, dry_run, expected, strict(req)))


def strict(req: falcon.Request) -> bool:
    return bool(requests.flag(req, "strict"))


def requested_owner(req: falcon.Request) -> str | None:
    """A blank one is refused, so that a variable that was not set does not mean every owner."""
    owner = req.get_param("owner")
    return None if owner is None else check_owner(owner)


def _requested_point(service: Service, req: falcon.Request) -> Point | None:
    revision, at = requests.number(req, "revision"), req.get_param("at")
    if revision is None and at is None:
        return None
    requests.caller(req).require(access.READ_HISTORY)
    if at is None:
        return service.history.at_revision(revision)
    if revision is not None:
        raise InvalidError("Give revision or at, not both", "at")
    return service.history.at_time(at, "at")


def _shown(service: Service, found: Iterable[StoredTrigger]) -> list[ShownTrigger]:
    return [service.triggers.show(trigger) for trigger in oldest_first(found)]


def _send_trigger(service: Service, resp: falcon.Response, trigger: StoredTrigger) -> None:
    shown = service.triggers.show(trigger)
    resp.etag = etags.trigger_etag(trigger, shown.warnings)
    send(resp, shown)
