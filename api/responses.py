"""Writing answers."""

from hashlib import blake2b

import falcon
import msgspec


def send(resp: falcon.Response, answer: object) -> None:
    """Bytes are JSON already, and go out untouched."""
    resp.data = answer if isinstance(answer, bytes) else msgspec.json.encode(answer)


def send_read(req: falcon.Request, resp: falcon.Response, answer: object) -> None:
    """Answer a read whose only version is its content."""
    body = answer if isinstance(answer, bytes) else msgspec.json.encode(answer)
    if not unchanged(req, resp, digest(body)):
        resp.data = body


def unchanged(req: falcon.Request, resp: falcon.Response, etag: str) -> bool:
    """Set the ETag. If the caller holds that version, make the answer a 304 and say so."""
    resp.etag = etag
    resp.cache_control = ["private", "no-cache"]
    if any(held in (etag, "*") for held in req.if_none_match or ()):
        resp.status = falcon.HTTP_304
        return True
    return False


def digest(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()
