"""NATS URLs as options of nats-py, which does not percent-decode the credentials in them."""

from typing import Any
from urllib.parse import unquote, urlsplit


def connect_options(urls: list[str]) -> dict[str, Any]:
    """A cluster has one set of credentials: the first given."""
    parts = [urlsplit(url) for url in urls]
    servers = [part._replace(netloc=part.netloc.rpartition("@")[2]).geturl() for part in parts]
    for part in parts:
        if part.username and part.password is None:
            return {"servers": servers, "token": unquote(part.username)}
        if part.username and part.password:
            user, password = unquote(part.username), unquote(part.password)
            return {"servers": servers, "user": user, "password": password}
    return {"servers": servers}
