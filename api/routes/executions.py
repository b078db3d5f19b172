"""REST: commits, the list of runs, and one run."""

from collections.abc import Collection
from itertools import chain
from typing import Annotated

import falcon
import msgspec

from api import requests
from api.middleware.query_warnings import refuse_ignored_parameters
from api.queries import takes
from api.responses import send, send_read
from api.service import Resource, Service
from domain import access, jsontext
from domain.errors import InvalidError
from domain.log.commit import CommitResult
from domain.log.entries import RUN
from domain.log.erasure import Progress, ShownTree
from domain.log.names import Name, without_words
from domain.log.ports import Mark
from domain.log.search_text import read_words
from domain.log.tree.marks import with_shown_state
from domain.parameters import Param, whole_number
from domain.text import folded
from projections.firings import trigger_edit_of
from projections.runs.listing import RunPageRequest
from projections.runs.query import RunQuery
from projections.tree.entries import with_derived


class _Keys(msgspec.Struct):
    keys: list[str]


class _Filter(msgspec.Struct, frozen=True):
    q: tuple[str, ...] = ()


class _DryRun(msgspec.Struct):
    """The part of a dry run's answer that a confirmation needs."""

    items: Annotated[list[ShownTree], msgspec.Meta(max_length=1000)]
    names: list[Name] = []
    filter: _Filter = _Filter()


_KEYS = msgspec.json.Decoder(_Keys)
_DRY_RUN = msgspec.json.Decoder(_DryRun)
_NO_FILTER = (
    "cursor",
    "limit",
    "count",
    "payloads",
    "tree",
    "dryRun",
    "reason",
    "continues",
    "plannedRuns",
)


def commit(service: Service, req: falcon.Request) -> CommitResult:
    result, pause = service.committer.commit(requests.body_as(req, _KEYS).keys)
    req.context.commit_result, req.context.pause = result, pause
    return result


class MarkQuery(msgspec.Struct):
    reason: Annotated[
        str | None, Param("Why; shown to all who may read the run.", schema={"maxLength": 1000})
    ] = None

    def mark(self, service: Service, req: falcon.Request, erased: Collection[str] = ()) -> Mark:
        mark = Mark.from_input(requests.caller(req).subject, service.clock(), self.reason)
        return Mark(mark.by, mark.at, mark.reason and without_words(mark.reason, erased))


class ConfirmationQuery(MarkQuery):
    tree: Annotated[
        bool, Param("Erase a tree even if it is pinned, or the run is not its root.")
    ] = False


class ErasureQuery(ConfirmationQuery):
    dry_run: Annotated[bool, Param("Only say what would go.")] = False


class ProgressQuery(msgspec.Struct):
    continues: Annotated[
        str | None, Param("The actionId of the request before, so that both are one action.")
    ] = None
    planned_runs: Annotated[
        int | None, Param("How many runs all the requests are to erase, for the record.")
    ] = None

    def progress(self) -> Progress:
        return Progress(self.continues, self.planned_runs)


class EventQuery(msgspec.Struct):
    earlier: Annotated[int, Param("1 for the attempt before the latest, and so on.", least=0)] = 0


class Commits(Resource):
    kind = "commits"

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, commit(self.service, req))


class Executions(Resource):
    @takes(RunQuery, RunPageRequest)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: RunQuery, page: RunPageRequest
    ) -> None:
        if page.in_nodes:
            requests.caller(req).require(access.READ_TREES)
        send_read(req, resp, self.service.runs.page(query.at(self.clock()), page))

    @takes(RunQuery, RunPageRequest, ErasureQuery, ProgressQuery)
    def on_delete(
        self,
        req: falcon.Request,
        resp: falcon.Response,
        query: RunQuery,
        page: RunPageRequest,
        erasure: ErasureQuery,
        part: ProgressQuery,
    ) -> None:
        requests.caller(req).require(access.READ_RUNS)
        if page.in_nodes:
            requests.caller(req).require(access.READ_TREES)
        options = erasure.mark(self.service, req, query.words), erasure.tree, erasure.dry_run
        refuse_ignored_parameters(req)
        given = {name: req.get_param_as_list(name) or [] for name in req.params}
        if query == RunQuery() or not all(folded(t).strip() for t in chain(*given.values())):
            raise InvalidError("Give a filter of the runs to erase, and leave no parameter blank")
        plans, answer = self.service.erasure_plans.of_page(query.at(self.clock()), page)
        answer["filter"] = {name: texts for name, texts in given.items() if name not in _NO_FILTER}
        outcome = self.service.eraser.erase_all(plans, *options, part.progress())
        send(resp, answer | msgspec.to_builtins(outcome))


class Erasures(Resource):
    @takes(ConfirmationQuery, ProgressQuery)
    def on_post(
        self,
        req: falcon.Request,
        resp: falcon.Response,
        query: ConfirmationQuery,
        part: ProgressQuery,
    ) -> None:
        refuse_ignored_parameters(req)
        shown = requests.body_as(req, _DRY_RUN)
        if shown.names:  # Names come only from an erasure by words, which needs this right too.
            requests.caller(req).require(access.READ_RUNS)
        mark = query.mark(self.service, req, read_words("".join(shown.filter.q[-1:])))
        plans = self.service.erasure_plans.of_shown(shown.items, shown.names)
        send(
            resp,
            self.service.eraser.erase_all(
                plans, mark, query.tree, dry_run=False, progress=part.progress()
            ),
        )


class Execution(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        with self.service.eraser.reporting_erasure(id):
            record, facts = self.service.runs.run(id)
        if pin := self.service.pins.pin_of(id):
            facts["pin"] = pin
        if access.READ_HISTORY in requests.caller(req).rights:
            run = jsontext.decode(record, RUN)
            facts |= trigger_edit_of(run.trigger, run.started_at, self.service.history)
        send_read(req, resp, with_derived(record, with_shown_state(facts)))

    @takes(ErasureQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: ErasureQuery, id: str
    ) -> None:
        options = query.mark(self.service, req), query.tree, query.dry_run
        refuse_ignored_parameters(req)
        with self.service.eraser.reporting_erasure(id):
            erasure = self.service.eraser.erase(self.service.erasure_plans.of_run(id), *options)
        if erasure.erased and not erasure.caused:
            resp.status = falcon.HTTP_204
        else:
            send(resp, erasure)


class Pin(Resource):
    @takes(MarkQuery)
    def on_put(self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str) -> None:
        with self.service.eraser.reporting_erasure(id):
            pin = self.service.pins.pin(id, query.mark(self.service, req))
        send(resp, pin)

    @takes(MarkQuery)
    def on_delete(
        self, req: falcon.Request, resp: falcon.Response, query: MarkQuery, id: str
    ) -> None:
        with self.service.eraser.reporting_erasure(id):
            self.service.pins.unpin(id, query.mark(self.service, req))
        resp.status = falcon.HTTP_204


class Event(Resource):
    @takes(EventQuery)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: EventQuery, id: str
    ) -> None:
        with self.service.eraser.reporting_erasure(id):
            send_read(req, resp, self.service.runs.event(id, query.earlier))


class Node(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str, seq: str) -> None:
        with self.service.eraser.reporting_erasure(id):
            send_read(req, resp, self.service.runs.node(id, whole_number(seq, "seq")))
