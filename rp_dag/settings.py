"""The service's settings, checked."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path

from domain.errors import SetupError, quoted

DEFAULT_BIND = "127.0.0.1:8470"
DEFAULT_MAX_RUNS = 5000


@dataclass(frozen=True)
class Settings:
    """Each field is the variable RP_DAG_<FIELD> and the flag --<field>."""

    bind: str = DEFAULT_BIND
    data_dir: Path = field(default_factory=lambda: user_data_path("rp-dag"))
    # Out of the repr, because URLs hold passwords.
    database_url: str | None = field(default=None, repr=False)
    cache_url: str | None = field(default=None, repr=False)
    bus_url: str | None = field(default=None, repr=False)
    workers: int | None = None
    max_runs: int = DEFAULT_MAX_RUNS

    @property
    def address(self) -> tuple[str, int]:
        match = re.fullmatch(
            r"(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9.-]{1,63})):([0-9]{1,5})", self.bind
        )
        if not match or not 0 < int(match[3]) < 65536:
            raise SetupError(f"use host:port, such as {DEFAULT_BIND}, not {quoted(self.bind)}")
        return match[1] or match[2], int(match[3])

    @property
    def on_loopback(self) -> bool:
        host, _ = self.address
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir / 'rp-dag.db'}"

    @property
    def bus_urls(self) -> list[str]:
        urls = [url.strip() for url in (self.bus_url or "").split(",") if url.strip()]
        try:
            parts = [urlsplit(url) for url in urls]
            if all(p.scheme in ("nats", "tls") and p.hostname and p.port != 0 for p in parts):
                return urls
        except ValueError:
            pass
        raise SetupError("use nats://host:port or tls://host:port, with commas between several")


@contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Put the name of a setting in front of whatever goes wrong with it."""
    try:
        yield
    except SetupError as error:
        raise SetupError(f"RP_DAG_{setting.upper()}: {error}") from None
