"""NATS URLs as options of nats-py, so that the service and its clients read a URL alike.

The parameters are named as in the `nats` command.
No message repeats a value, since someone may give a secret in place of its file.
"""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from nats.aio.client import RawCredentials

__all__ = ["BusUrlError", "connect_options"]

_PARAMETERS = ("creds", "nkey", "tlsca", "tlscert", "tlskey", "tlsfirst")
_JWT = re.compile(rb"\beyJ[\w-]+\.[\w-]+\.[\w-]+")
_USER_SEED = re.compile(rb"\bSU[A-Z2-7]{56}\b")


class BusUrlError(ValueError):
    """A parameter of the bus's URL, or the file that it names, cannot be used."""


def connect_options(urls: list[str]) -> dict[str, Any]:
    """Call it for each connection: it reads the files anew, which may have been renewed.

    A cluster has one set of credentials: the first given. nats-py does not decode them.
    """
    parts = [urlsplit(url) for url in urls]
    servers = [p._replace(netloc=p.netloc.rpartition("@")[2], query="").geturl() for p in parts]
    query = "&".join(part.query for part in reversed(parts)).replace("+", "%2B")
    tls = any(part.scheme in ("tls", "wss") for part in parts)
    options = _credential_options(dict(parse_qsl(query, keep_blank_values=True)), tls)
    options["servers"] = servers
    for part in parts:
        if part.username and part.password is None:
            return options | {"token": unquote(part.username)}
        if part.username and part.password:
            return options | {"user": unquote(part.username), "password": unquote(part.password)}
    return options


def _credential_options(given: Mapping[str, str], tls: bool) -> dict[str, Any]:
    if given.keys() - _PARAMETERS or not all(given.values()):
        raise BusUrlError(f"the bus's URL takes {', '.join(_PARAMETERS)}, each with a value")
    if "creds" in given and "nkey" in given:
        raise BusUrlError("give the bus creds or nkey, not both")
    if "tlskey" in given and "tlscert" not in given:
        raise BusUrlError("the bus's tlskey needs tlscert")
    if given.get("tlsfirst", "false") not in ("true", "false"):
        raise BusUrlError("the bus's tlsfirst is true or false")
    options: dict[str, Any] = {"tls_handshake_first": given.get("tlsfirst") == "true"}
    if tls or given.keys() & {"tlsca", "tlscert"}:
        options["tls"] = _tls_context(given)
    if "nkey" in given:
        with _reading("nkey", "a user's NKey seed"):
            options["nkeys_seed_str"] = _first(_USER_SEED, Path(given["nkey"]).read_bytes())
    if "creds" in given:
        with _reading("creds", "a user's JWT and NKey seed"):
            options["user_credentials"] = _credentials(Path(given["creds"]).read_bytes())
    return options


def _tls_context(given: Mapping[str, str]) -> ssl.SSLContext:
    with _reading("tlsca", "a PEM certificate"):
        context = ssl.create_default_context(cafile=given.get("tlsca"))
    if "tlscert" in given:
        with _reading("tlscert or tlskey", "a PEM certificate and its unencrypted key"):
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(given["tlscert"], given.get("tlskey"), password="")
    return context


def _credentials(file: bytes) -> RawCredentials:
    """nats-py's own reader fails on CRLF, and loops for ever on a file with no JWT."""
    jwt, seed = _first(_JWT, file), _first(_USER_SEED, file)
    return RawCredentials(f"BEGIN NATS USER JWT\n{jwt}\nBEGIN USER NKEY SEED\n{seed}\n")


def _first(pattern: re.Pattern[bytes], file: bytes) -> str:
    if not (match := pattern.search(file)):
        raise ValueError
    return match[0].decode()


@contextmanager
def _reading(parameter: str, content: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, ssl.SSLError):
        raise BusUrlError(f"the bus's {parameter} must be a file with {content}") from None
    except OSError as error:
        raise BusUrlError(f"the bus's {parameter} cannot be read: {error.strerror}") from None
