"""Writing answers."""

from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain

import falcon
import msgspec

from domain.batching import batches

CHUNK_BYTES = 512 * 1024


class JsonChunks(list[bytes]):
    """One JSON document, already encoded, in consecutive pieces."""


class LargeBody(Iterator[bytes]):
    """A body that is sent in chunks. `memory` is about how many bytes it holds meanwhile."""

    memory: int


class _ReadyBody(LargeBody):
    """A body that is whole in memory, and frees each chunk once it is sent."""

    def __init__(self, parts: list[bytes]) -> None:
        # `parts` is emptied on the way, so that the body is never in memory twice.
        parts.reverse()
        self._chunks = deque(_chunks(parts.pop() for _ in range(len(parts))))
        self.memory = sum(map(len, self._chunks))

    def __next__(self) -> bytes:
        if not self._chunks:
            raise StopIteration
        self.memory -= len(self._chunks[0])
        return self._chunks.popleft()


class _StreamedBody(LargeBody):
    def __init__(self, parts: Iterable[bytes], memory: int) -> None:
        chunks = _chunks(parts)
        # The first chunk is made now, so that an early failure still gets its status.
        self._chunks = chain([next(chunks, b"")], chunks)
        self.memory = memory + 2 * CHUNK_BYTES

    def __next__(self) -> bytes:
        return next(self._chunks)


def send(resp: falcon.Response, answer: object) -> None:
    """Send `answer` as JSON. Bytes are taken to be encoded JSON, and are sent as they are."""
    if isinstance(answer, JsonChunks):
        send_in_chunks(resp, answer)
    else:
        resp.data = answer if isinstance(answer, bytes) else msgspec.json.encode(answer)


def send_in_chunks(resp: falcon.Response, parts: list[bytes]) -> None:
    """Send the parts as one body, and leave the list empty."""
    if (size := sum(map(len, parts))) <= CHUNK_BYTES:
        resp.data = b"".join(parts)
    else:
        resp.data, resp.content_length, resp.stream = None, size, _ReadyBody(parts)


def send_read(req: falcon.Request, resp: falcon.Response, answer: object) -> None:
    """Answer a read, with a hash of the body as its ETag."""
    body = answer if isinstance(answer, bytes) else msgspec.json.encode(answer)
    if not unchanged(req, resp, digest(body)):
        resp.data = body


def send_stream(resp: falcon.Response, parts: Iterable[bytes], memory: int = 0) -> None:
    """`memory` is about how many bytes the source of `parts` holds until its end."""
    resp.stream = _StreamedBody(parts, memory)


def _chunks(parts: Iterable[bytes]) -> Iterator[bytes]:
    for joined in map(b"".join, batches(parts, len, CHUNK_BYTES)):
        for start in range(0, len(joined), CHUNK_BYTES):
            yield joined[start : start + CHUNK_BYTES]


def unchanged(req: falcon.Request, resp: falcon.Response, etag: str) -> bool:
    """Set the ETag. If the caller holds that version, make the answer a 304 and say so."""
    resp.etag = etag
    if any(held in (etag, "*") for held in req.if_none_match or ()):
        resp.status = falcon.HTTP_304
        return True
    return False


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:24]
