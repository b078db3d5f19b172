"""REST: the catalogue and the triggers."""

import re

import falcon

from api import requests
from api.responses import send, send_read, unchanged
from api.service import Resource
from domain.editing import Expected
from domain.triggers import read_settings
from projections.trigger_table import ShownTrigger, oldest_first


class Workflows(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        send_read(req, resp, self.service.catalogue.answer)


class Triggers(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        enabled, table = requests.flag(req, "enabled"), self.service.triggers
        state = table.latest()
        wanted = (t for t in state.triggers.values() if enabled in (None, t.enabled))
        items = [table.show(trigger) for trigger in oldest_first(wanted)]
        send_read(req, resp, {"items": items, "revision": state.version})

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        settings = read_settings(requests.edit_body(req))
        trigger = self.service.editor.create(settings, requests.author(req))
        resp.status, resp.location = falcon.HTTP_201, f"/v1/triggers/{trigger.id}"
        _send_trigger(resp, self.service.triggers.show(trigger))


class Trigger(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        trigger = self.service.triggers.show(self.service.triggers.latest().get(id))
        if not unchanged(req, resp, _etag(trigger)):
            send(resp, trigger)

    def on_patch(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        settings = read_settings(requests.edit_body(req))
        trigger = self.service.editor.update(id, settings, requests.author(req), _expected(req))
        _send_trigger(resp, self.service.triggers.show(trigger))

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.editor.delete(id, requests.author(req), _expected(req))
        resp.status = falcon.HTTP_204


def _send_trigger(resp: falcon.Response, trigger: ShownTrigger) -> None:
    resp.etag = _etag(trigger)
    send(resp, trigger)


def _etag(trigger: ShownTrigger) -> str:
    # Warnings follow the catalogue, so they can change while the revision does not.
    return "-".join([str(trigger.revision), *(warning.code for warning in trigger.warnings)])


def _expected(req: falcon.Request) -> Expected:
    """The revisions that If-Match names. Weak tags count, since proxies weaken what they gzip."""
    if req.if_match is None or "*" in req.if_match:
        return None
    matches = (re.fullmatch("([0-9]{1,16})(-.*)?", tag) for tag in req.if_match)
    return [int(match[1]) for match in matches if match]
