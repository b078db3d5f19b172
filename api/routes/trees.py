"""REST: a run's tree."""

from dataclasses import replace
from typing import Annotated

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import digest, send_read, send_stream, unchanged
from api.service import Resource
from domain.log.tree.folds import Subset
from domain.parameters import Param
from projections.tree import exports
from projections.tree.pages import TreePageRequest, read_page
from projections.tree.why import why


class ExportQuery(msgspec.Struct):
    format: Annotated[str, Param(choices=tuple(exports.FORMATS))] = "json"


class WhyQuery(msgspec.Struct):
    chain: Annotated[
        bool, Param("If false, do not follow its events, which may wait half a second.")
    ] = True


class _Folds(msgspec.Struct, forbid_unknown_fields=True):
    fold: frozenset[str] = frozenset()
    unfold: frozenset[str] = frozenset()


_FOLDS = msgspec.json.Decoder(_Folds)


class Tree(Resource):
    kind = "trees"

    @takes(TreePageRequest, Subset)
    def on_get(
        self,
        req: falcon.Request,
        resp: falcon.Response,
        page: TreePageRequest,
        subset: Subset,
        id: str,
    ) -> None:
        request = replace(page, subset=subset)

        def caller_has(version: str) -> bool:
            return unchanged(req, resp, digest(f"{version}?{req.query_string}".encode()))

        with self.service.eraser.reporting_erasure(id):
            resp.data = read_page(self.service.trees, id, request, caller_has)

    @takes(TreePageRequest, Subset)
    def on_post(
        self,
        req: falcon.Request,
        resp: falcon.Response,
        page: TreePageRequest,
        subset: Subset,
        id: str,
    ) -> None:
        """The same read, for more folded or unfolded runs than a URL can name."""
        body = requests.body_as(req, _FOLDS)
        folded, unfolded = subset.folded | body.fold, subset.unfolded | body.unfold
        request = replace(page, subset=replace(subset, folded=folded, unfolded=unfolded))
        with self.service.eraser.reporting_erasure(id):
            resp.data = read_page(self.service.trees, id, request, lambda _: False)


class Why(Resource):
    kind = "trees"

    @takes(WhyQuery)
    def on_get(self, req: falcon.Request, resp: falcon.Response, query: WhyQuery, id: str) -> None:
        with self.service.eraser.reporting_erasure(id):
            answer = why(self.service.trees, id) | {"chain": None}
        if query.chain and answer["outcome"] == "done":
            answer |= self.service.runs.chain(id)
        send_read(req, resp, answer)


class Export(Resource):
    kind = "trees"

    @takes(ExportQuery)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, query: ExportQuery, id: str
    ) -> None:
        form = query.format
        with self.service.eraser.reporting_erasure(id):
            send_stream(resp, *exports.export(self.service.trees, id, form))
        if form == "otlp-lines":
            resp.content_type = "application/jsonl"
