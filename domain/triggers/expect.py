"""How often a trigger's runs should start, and how soon each should end."""

import msgspec

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.times import DAY_MS, duration_ms

_MAX_DAYS = 3650


class Expect(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each duration is kept as it was typed, so that files and history show `1d` as `1d`."""

    every: str | None = None
    within: str | None = None

    @property
    def every_ms(self) -> int | None:
        return duration_ms(self.every) if self.every else None

    @property
    def within_ms(self) -> int | None:
        return duration_ms(self.within) if self.within else None


def read_expect(text: msgspec.Raw) -> Expect | None:
    """None for null, and for an object that expects nothing."""
    if text == jsontext.NULL:
        return None
    if not bytes(text).startswith(b"{"):
        raise InvalidError('expect must be an object such as {"every": "1d"}', "expect")
    durations = {}
    for name, value in jsontext.fields_of(text, "expect").items():
        if name not in Expect.__struct_fields__:
            raise InvalidError(f"expect has every and within, not {quoted(name)}", "expect")
        if value != jsontext.NULL:
            durations[name] = _duration(jsontext.readable(value).strip(), f"expect.{name}")
    return Expect(**durations) if durations else None


def _duration(text: str, field: str) -> str:
    if (length := duration_ms(text)) is None:
        message = f"{field} must be a duration such as 90s, 15m or 1d, not {quoted(text)}"
        raise InvalidError(message, field)
    if not 0 < length <= _MAX_DAYS * DAY_MS:
        raise InvalidError(f"{field} must be more than 0 and at most {_MAX_DAYS}d", field)
    return text
