"""REST: commits, and one run."""

import falcon
import msgspec

from api import requests
from api.middleware.query_warnings import refuse_ignored_parameters
from api.responses import send, send_read
from api.service import Resource, Service
from domain import access, jsontext
from domain.log.commit import CommitResult
from domain.log.entries import RUN
from domain.log.ports import Mark
from projections.firings import trigger_edit_of
from projections.tree.entries import with_derived


class _Keys(msgspec.Struct):
    keys: list[str]


_KEYS = msgspec.json.Decoder(_Keys)


def commit(service: Service, req: falcon.Request) -> CommitResult:
    result, pause = service.committer.commit(requests.body_as(req, _KEYS).keys)
    req.context.commit_result, req.context.pause = result, pause
    return result


def erasure_options(service: Service, req: falcon.Request) -> tuple[Mark, bool, bool]:
    """Who and why, whether whole trees may go, and whether it is a dry run."""
    whole_tree, dry_run = requests.flag(req, "tree"), requests.flag(req, "dryRun")
    return read_mark(service, req), bool(whole_tree), bool(dry_run)


def read_mark(service: Service, req: falcon.Request) -> Mark:
    return service.keeping.mark(requests.caller(req).subject, requests.text(req, "reason"))


class Commits(Resource):
    kind = "commits"

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, commit(self.service, req))


class Execution(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        with self.service.keeping.reporting_erasure(id):
            record, facts = self.service.runs.run(id)
        if pin := self.service.keeping.pin_of(id):
            facts["pin"] = pin
        if access.READ_HISTORY in requests.caller(req).rights:
            run = jsontext.decode(record, RUN)
            facts |= trigger_edit_of(run.trigger, run.started_at, self.service.history)
        send_read(req, resp, with_derived(record, facts))

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        options = erasure_options(self.service, req)
        refuse_ignored_parameters(req)
        erasure = self.service.eraser.erase(id, *options)
        if erasure.erased and not erasure.caused:
            resp.status = falcon.HTTP_204
        else:
            send(resp, erasure)


class Pin(Resource):
    def on_put(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.keeping.pin(id, pin := read_mark(self.service, req))
        send(resp, pin)

    def on_delete(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        self.service.keeping.unpin(id)
        resp.status = falcon.HTTP_204


class Node(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str, seq: str) -> None:
        with self.service.keeping.reporting_erasure(id):
            send_read(req, resp, self.service.runs.node(id, requests.whole_number(seq, "seq")))
