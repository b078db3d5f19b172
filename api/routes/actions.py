"""REST: who erased, pinned, resolved, muted or snoozed what."""

from itertools import islice

import falcon

from api.queries import takes
from api.responses import send_read, send_stream
from api.routes.history import PAGE_SIZE, PageQuery
from api.service import Resource
from projections.actions import ActionFilter, actions_csv


class Actions(Resource):
    @takes(ActionFilter, PageQuery)
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, wanted: ActionFilter, page: PageQuery
    ) -> None:
        self.service.lag.wait()  # The projector takes erased text out of earlier actions.
        actions = self.service.actions
        if page.format == "csv":
            resp.content_type = "text/csv; charset=utf-8"
            send_stream(resp, actions_csv(islice(actions.every(wanted), page.limit)))
        else:
            send_read(req, resp, actions.page(wanted, page.cursor, page.limit or PAGE_SIZE))
