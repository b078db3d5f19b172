"""The service's settings, checked."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path

from domain.errors import SetupError, quoted
from domain.log.retention import Limits
from domain.times import duration_ms

DEFAULT_BIND = "127.0.0.1:8470"
DEFAULT_MAX_RUNS = 5000
DEFAULT_SAMPLE_SHARE = 0.5
DEFAULT_SILENT_AFTER = "15m"

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:([KMGT])(i)?)?B?", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    """Each field is the variable RP_DAG_<FIELD> and the flag --<field>."""

    bind: str = DEFAULT_BIND
    data_dir: Path = field(default_factory=lambda: user_data_path("rp-dag"))
    # Out of the repr, because URLs hold passwords.
    database_url: str | None = field(default=None, repr=False)
    database_pooler: str | None = None
    cache_url: str | None = field(default=None, repr=False)
    bus_url: str | None = field(default=None, repr=False)
    workers: int | None = None
    max_runs: int = DEFAULT_MAX_RUNS
    max_age: str | None = None
    max_bytes: str | None = None
    sample_share: float = DEFAULT_SAMPLE_SHARE
    silent_after: str = DEFAULT_SILENT_AFTER
    no_auth: bool = False
    scope: str | None = None
    cors_origins: str | None = None
    log_level: str | None = None

    def check(self) -> None:
        parsed_by = {
            "bind": "address",
            "bus_url": "bus_urls",
            "silent_after": "silent_after_ms",
            "max_age": "max_age_ms",
            "max_bytes": "max_size",
            "cors_origins": "origins",
        }
        for setting, parser in parsed_by.items():
            with naming_setting(setting):
                getattr(self, parser)
        if self.database_pooler not in (None, "transaction"):
            with naming_setting("database_pooler"):
                raise SetupError("use transaction, or leave it unset")
        if not 0 <= self.sample_share <= 0.5:
            with naming_setting("sample_share"):
                raise SetupError(f"use a number from 0 to 0.5, not {self.sample_share}")

    def as_environment(self) -> dict[str, str]:
        values = asdict(self).items()
        return {f"RP_DAG_{name.upper()}": "" if v is None else str(v) for name, v in values}

    @property
    def silent_after_ms(self) -> int:
        if not (milliseconds := duration_ms(self.silent_after)):
            raise SetupError(f"use a duration such as 90s or 15m, not {quoted(self.silent_after)}")
        return milliseconds

    @property
    def max_age_ms(self) -> int | None:
        if self.max_age and not duration_ms(self.max_age):
            raise SetupError(f"use a duration such as 30d or 12h, not {quoted(self.max_age)}")
        return duration_ms(self.max_age) if self.max_age else None

    @property
    def max_size(self) -> int | None:
        if not self.max_bytes:
            return None
        match = _SIZE.fullmatch(self.max_bytes.strip())
        power = "KMGT".index(match[2].upper()) + 1 if match and match[2] else 0
        if not match or not (size := int(float(match[1]) * (1024 if match[3] else 1000) ** power)):
            raise SetupError(f"use a size such as 10GB or 512MiB, not {quoted(self.max_bytes)}")
        return size

    @property
    def limits(self) -> Limits:
        return Limits(
            self.max_runs, self.sample_share, self.silent_after_ms, self.max_age_ms, self.max_size
        )

    @property
    def origins(self) -> frozenset[str]:
        origins = {origin.rstrip("/").lower() for origin in _listed(self.cors_origins)}
        if not all(re.fullmatch(r"https?://[a-z0-9.:\[\]-]+", origin) for origin in origins):
            raise SetupError("use origins such as https://ops.example.com, with commas between")
        return frozenset(origins)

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
        urls = _listed(self.bus_url)
        try:
            parts = [urlsplit(url) for url in urls]
            if all(p.scheme in ("nats", "tls") and p.hostname and p.port != 0 for p in parts):
                return urls
        except ValueError:
            pass
        raise SetupError("use nats://host:port or tls://host:port, with commas between several")


def _listed(setting: str | None) -> list[str]:
    return [item.strip() for item in (setting or "").split(",") if item.strip()]


@contextmanager
def naming_setting(setting: str) -> Iterator[None]:
    """Start the message of any SetupError in the block with the setting's variable name."""
    try:
        yield
    except SetupError as error:
        raise SetupError(f"RP_DAG_{setting.upper()}: {error}") from None
