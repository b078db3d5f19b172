"""Reads ids as people paste them, for every route and so for every client."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import falcon

from api.errors import answer_error
from domain.errors import UnavailableError, UnknownRunError
from projections.runs.typed_ids import explained, meant_id
from projections.sql import Database

# A runtime chooses a run's id, which may hold spaces. rp-dag makes the other ids, which hold none.
_RUN_ID_PARAMETERS = ("causedBy", "with")
_OTHER_ID_PARAMETERS = ("trigger", "errorGroup")


@dataclass(frozen=True)
class TypedIds:
    """Middleware. It reads the database, so it follows access control and the request limits."""

    database: Database

    def process_resource(
        self, req: falcon.Request, resp: falcon.Response, resource: object, params: dict[str, Any]
    ) -> None:
        if "caller" not in req.context:
            return  # The route is public, or has no handler for this verb.
        if typed := params.get("id"):
            is_run = req.path.startswith("/v1/executions/")
            params["id"] = meant_id(self.database, typed) if is_run else typed.strip()
        query: Any = req.params
        for name in _RUN_ID_PARAMETERS:
            if isinstance(typed := query.get(name), str):
                query[name] = meant_id(self.database, typed)
        for name in _OTHER_ID_PARAMETERS:
            if isinstance(typed := query.get(name), str):
                query[name] = typed.strip() or typed

    def answer_unknown_run(
        self,
        req: falcon.Request,
        resp: falcon.Response,
        error: UnknownRunError,
        params: dict[str, Any],
    ) -> None:
        with suppress(UnavailableError):  # The answer is right without its advice.
            error = explained(self.database, error)
        answer_error(req, resp, error, params)
