"""The web console: static files, which call the REST API like any other client."""

from importlib.resources import files
from importlib.resources.abc import Traversable

import falcon

from api.responses import send_read
from api.service import UnlimitedResource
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


class ConsoleFile(UnlimitedResource):
    def on_get(
        self, req: falcon.Request, resp: falcon.Response, name: str = "index.html", file: str = ""
    ) -> None:
        """`name` is a file, or the folder that holds `file`."""
        found = _child(files("api") / "console", name)
        found = _child(found, file) if file else found
        media_type = _MEDIA_TYPES.get((file or name).rpartition(".")[2])
        if found is None or media_type is None:
            raise NotFoundError("The console has no such file")
        resp.content_type, resp.cache_control = media_type, ["no-cache"]
        resp.set_headers({"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"})
        send_read(req, resp, found.read_bytes())


def _child(folder: Traversable | None, name: str) -> Traversable | None:
    # The name is looked up, since joining a caller's text to a path could lead outside the folder.
    children = folder.iterdir() if folder and folder.is_dir() else ()
    return next((child for child in children if child.name == name), None)
