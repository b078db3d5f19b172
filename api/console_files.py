"""The web console: static files, which call the REST API like any other client."""

from importlib.resources import files

import falcon

from api.responses import send_read
from api.service import Resource
from domain.errors import NotFoundError

_MEDIA_TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


class ConsoleFile(Resource):
    lane = None

    def on_get(self, req: falcon.Request, resp: falcon.Response, name: str = "index.html") -> None:
        # Looked up among the files, so that no name is ever joined to a path.
        file = next((f for f in (files("api") / "console").iterdir() if f.name == name), None)
        media_type = _MEDIA_TYPES.get(name.rpartition(".")[2])
        if file is None or media_type is None:
            raise NotFoundError("The console has no such file")
        resp.content_type = media_type
        resp.set_headers({"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"})
        send_read(req, resp, file.read_bytes())
