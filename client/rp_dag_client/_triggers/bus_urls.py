"""NATS URLs as options of nats-py, and which server to try next."""

import ipaddress
import random
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from rp_dag_client._triggers.bus_credentials import credential_options


def connect_options(urls: list[str]) -> dict[str, Any]:
    """Call it for each connection: it reads the files anew, which may have been renewed.

    A cluster has one set of credentials: the first given. nats-py does not decode them.
    """
    parts = [urlsplit(url) for url in urls]
    servers = [p._replace(netloc=p.netloc.rpartition("@")[2], query="").geturl() for p in parts]
    query = "&".join(part.query for part in reversed(parts)).replace("+", "%2B")
    tls = any(part.scheme in ("tls", "wss") for part in parts)
    options = credential_options(dict(parse_qsl(query, keep_blank_values=True)), tls)
    options["servers"] = servers
    for part in parts:
        if part.username and part.password is None:
            return options | {"token": unquote(part.username)}
        if part.username and part.password:
            return options | {"user": unquote(part.username), "password": unquote(part.password)}
    return options


class BusServers:
    """The servers of a cluster, taken in turn: those given, and those that a member named."""

    def __init__(self, urls: list[str]) -> None:
        self._urls = urls
        self._given: list[str] = connect_options(urls)["servers"]
        # Each URL with the name that its certificate must have, if not its own. The first is next.
        self._turns: dict[str, str | None] = dict.fromkeys(random.sample(self._given, len(urls)))

    def __len__(self) -> int:
        return len(self._turns)

    def options(self) -> dict[str, Any]:
        url, tls_hostname = next(iter(self._turns.items()))
        return connect_options(self._urls) | {"servers": url, "tls_hostname": tls_hostname}

    def move_on(self) -> None:
        url = next(iter(self._turns))
        self._turns[url] = self._turns.pop(url)

    def discover(self, urls: list[str]) -> None:
        """Takes the current server's word for the other members, and forgets those that left."""
        if not urls:
            return
        current, name = next(iter(self._turns.items()))
        name = name or _host(current)
        kept = {current, *self._given, *urls}
        self._turns = {url: known for url, known in self._turns.items() if url in kept}
        for url in urls:
            # Members name each other by address, which a certificate seldom lists.
            self._turns.setdefault(url, name if _is_address(_host(url)) else None)


def _host(url: str) -> str:
    return urlsplit(url if "://" in url else f"//{url}").hostname or ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
