"""REST: a run's tree."""

import falcon
import msgspec

from api import requests
from api.responses import digest, send_read, send_stream, unchanged
from api.service import Resource
from domain.errors import InvalidError
from domain.log.tree.folds import Subset
from projections.tree import exports
from projections.tree.pages import RowKey, TreePageRequest, read_page
from projections.tree.why import why


class _Folds(msgspec.Struct, forbid_unknown_fields=True):
    fold: frozenset[str] = frozenset()
    unfold: frozenset[str] = frozenset()


_FOLDS = msgspec.json.Decoder(_Folds)


class Tree(Resource):
    kind = "trees"

    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        def caller_has(version: str) -> bool:
            return unchanged(req, resp, digest(f"{version}?{req.query_string}".encode()))

        with self.service.keeping.reporting_erasure(id):
            resp.data = read_page(self.service.trees, id, _page_request(req, _Folds()), caller_has)

    def on_post(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        """The same read, for more folded or unfolded runs than a URL can name."""
        request = _page_request(req, requests.body_as(req, _FOLDS))
        with self.service.keeping.reporting_erasure(id):
            resp.data = read_page(self.service.trees, id, request, lambda _: False)


class Why(Resource):
    kind = "trees"

    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        with self.service.keeping.reporting_erasure(id):
            send_read(req, resp, why(self.service.trees, id))


class Export(Resource):
    kind = "trees"

    def on_get(self, req: falcon.Request, resp: falcon.Response, id: str) -> None:
        form = requests.choice(req, "format", tuple(exports.FORMATS)) or "json"
        with self.service.keeping.reporting_erasure(id):
            send_stream(resp, *exports.export(self.service.trees, id, form))
        if form == "otlp-lines":
            resp.content_type = "application/jsonl"


def _page_request(req: falcon.Request, folds: _Folds) -> TreePageRequest:
    offset, cursor, row = requests.number(req, "offset"), requests.text(req, "cursor"), _row(req)
    if [offset, cursor, row].count(None) < 2:
        raise InvalidError("Give only one of offset, cursor and row")
    before = requests.number(req, "before", 0, 10_000)
    if before is not None and row is None:
        raise InvalidError("before needs row", "before")
    subset = Subset(
        failures=bool(requests.flag(req, "failures")),
        name_part=requests.text(req, "find"),
        max_depth=requests.number(req, "depth"),
        max_level=requests.number(req, "level"),
        in_nested_order=requests.choice(req, "order", ("seq", "nested")) == "nested",
        unfolded=folds.unfold.union(req.get_param_as_list("unfold") or ()),
        folded=folds.fold.union(req.get_param_as_list("fold") or ()),
    )
    limit = requests.number(req, "limit", 1, 10_000) or 1000
    return TreePageRequest(
        subset, limit, requests.flag(req, "payloads") is not False, offset, cursor, row, before
    )


def _row(req: falcon.Request) -> RowKey | None:
    if (row := requests.text(req, "row")) is None:
        return None
    run_id, _, seq = row.rpartition(":")
    return run_id, requests.whole_number(seq, "row's seq")
