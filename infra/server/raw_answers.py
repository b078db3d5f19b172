"""Whole HTTP answers as bytes, for requests that cannot reach the application."""

from http import HTTPStatus

import msgspec


def answer(status: HTTPStatus, media_type: str, document: object, *headers: str) -> bytes:
    body = msgspec.json.encode(document)
    lines = [
        f"HTTP/1.1 {status.value} {status.phrase}",
        "Connection: close",
        f"Content-Type: {media_type}",
        f"Content-Length: {len(body)}",
        *headers,
    ]
    return "\r\n".join([*lines, "", ""]).encode() + body


def problem(status: HTTPStatus, code: str, detail: str, *headers: str) -> bytes:
    document = {"type": "about:blank", "title": status.phrase, "status": status.value}
    return answer(
        status, "application/problem+json", document | {"detail": detail, "code": code}, *headers
    )
