"""A run's copy of the event that fired it. docs/runtimes.md gives the format."""

from typing import Literal

import msgspec
from msgspec import Raw

from domain import jsontext

_ABSENT = Raw()


class LoggedEvent(msgspec.Struct):
    # Text in place of the headers says why they were not logged.
    headers: dict[str, str | list[str]] | str | None = None
    data: Raw = _ABSENT
    format: Literal["json", "text", "binary"] | None = None
    exact: bool | None = None
    text: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.headers is None and self.format is None and not self.data

    @property
    def header_lines(self) -> list[tuple[str, str]]:
        """Each name and value. NATS lets a name have several values."""
        headers = self.headers if isinstance(self.headers, dict) else {}
        return [
            (name, value)
            for name, values in headers.items()
            for value in ([values] if isinstance(values, str) else values)
        ]

    @property
    def has_text_data(self) -> bool:
        return bytes(self.data).startswith(b'"')

    @property
    def body(self) -> bytes:
        """The bytes that were published, as far as the copy has them."""
        if self.format != "json" and self.has_text_data:
            encoding = "latin-1" if self.format == "binary" else "utf-8"
            return jsontext.readable(self.data).encode(encoding, errors="replace")
        return self.text.encode() if self.exact and self.text is not None else bytes(self.data)

    @property
    def notice(self) -> str | None:
        """What a reader must know before trusting the copy."""
        if self.exact is None:
            return "The runtime did not say whether this copy is exact. It may be masked or cut."
        return None if self.exact else "This copy was masked or cut, so it differs from the event."


LOGGED_EVENT = msgspec.json.Decoder(LoggedEvent)
