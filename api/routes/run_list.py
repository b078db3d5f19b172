"""REST: finding runs."""

import falcon

from api import requests
from api.middleware.query_warnings import refuse_ignored_parameters
from api.responses import send, send_read
from api.routes.executions import erasure_options
from api.service import Resource
from domain import access
from domain.errors import InvalidError, quoted
from domain.log.entries import STATES
from domain.log.optional_fields import MAX_LABELS
from domain.log.search_text import read_words
from domain.text import folded
from projections.runs.listing import RunPageRequest
from projections.runs.query import RunQuery

_STATUSES = (*STATES, "silent", "cancelled")


class Executions(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        request = _page_request(req)
        send_read(req, resp, self.service.runs.page(_query(req, self.service.clock()), request))

    def on_delete(self, req: falcon.Request, resp: falcon.Response) -> None:
        requests.caller(req).require(access.READ_RUNS)
        request, query = _page_request(req), _query(req, self.service.clock())
        options = erasure_options(self.service, req)
        refuse_ignored_parameters(req)
        if query == RunQuery() or not all(folded(value).strip() for value in _values(req)):
            raise InvalidError("Give a filter of the runs to erase, and leave no parameter blank")
        send(resp, self.service.eraser.erase_page(query, request, *options))


def _values(req: falcon.Request) -> list[str]:
    return [v for own in req.params.values() for v in (own if isinstance(own, list) else [own])]


def _page_request(req: falcon.Request) -> RunPageRequest:
    request = RunPageRequest(
        cursor=requests.text(req, "cursor"),
        limit=requests.number(req, "limit", 1, 1000) or 50,
        payloads=requests.flag(req, "payloads") is not False,
        in_nodes=requests.choice(req, "in", ("runs", "nodes")) == "nodes",
        count=bool(requests.flag(req, "count")),
    )
    if request.in_nodes:
        requests.caller(req).require(access.READ_TREES)
    return request


def _query(req: falcon.Request, now: float) -> RunQuery:
    shortest, longest = requests.duration(req, "minDuration"), requests.duration(req, "maxDuration")
    durations = (shortest or 0, requests.MAX_NUMBER if longest is None else longest)
    return RunQuery(
        statuses=_statuses(req),
        workflow=requests.text(req, "workflow"),
        trigger_id=requests.text(req, "trigger"),
        since=requests.instant(req, "since", now),
        until=requests.instant(req, "until", now),
        duration=None if shortest is longest is None else durations,
        # A running run has lasted at least so long. Whether it will be short is not yet known.
        running_since=None if shortest is None else (now - durations[1], now - shortest),
        roots_only=requests.flag(req, "roots") or None,
        pinned=requests.flag(req, "pinned"),
        error=requests.text(req, "error"),
        words=read_words(requests.text(req, "q") or ""),
        labels=_labels(req),
        caused_by=requests.text(req, "causedBy") or None,
        error_group=requests.text(req, "errorGroup"),
    )


def _statuses(req: falcon.Request) -> frozenset[str] | None:
    statuses = frozenset(req.get_param_as_list("status") or ())
    if unknown := statuses - {*_STATUSES}:
        options = ", ".join(_STATUSES)
        raise InvalidError(f"status must be one of {options}, not {quoted(min(unknown))}", "status")
    return statuses or None


def _labels(req: falcon.Request) -> tuple[str, ...]:
    labels = tuple(dict.fromkeys(filter(None, req.get_param_as_list("label") or ())))
    if len(labels) > MAX_LABELS:
        raise InvalidError(f"A run has at most {MAX_LABELS} labels", "label")
    if wrong := next((label for label in labels if "=" not in label), None):
        raise InvalidError(f"label must be NAME=VALUE, not {quoted(wrong)}", "label")
    return labels
