"""REST: the trigger stream."""

import falcon

from api import requests
from api.responses import send_read
from api.service import Resource


class History(Resource):
    def on_get(self, req: falcon.Request, resp: falcon.Response) -> None:
        after, limit = requests.number(req, "after"), requests.number(req, "limit", 1, 1000)
        send_read(req, resp, self.service.history.page(after or 0, limit or 100))
