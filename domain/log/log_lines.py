"""The lines that a run or a node logged, as its entry's `logs` holds them."""

from typing import Annotated

import msgspec

from domain import jsontext
from domain.times import LAST_MS

_TIME = msgspec.Meta(ge=0, le=LAST_MS)
_NO_FIELDS = msgspec.Raw()


class PlainLine(msgspec.Struct, omit_defaults=True, gc=False):
    """A line without its fields. Unlike those, these members must have the right shape."""

    at: Annotated[int, _TIME] | Annotated[float, _TIME] | None = None
    level: str | None = None
    logger: str | None = None
    message: str | None = None
    omitted: Annotated[int, msgspec.Meta(ge=1, le=2**53)] | None = None  # Lines left out here.

    def __post_init__(self) -> None:
        if not self.omitted and (self.at is None or self.message is None):
            raise ValueError("A line has a time and a message, or stands for omitted lines")


class LogLine(PlainLine):
    fields: msgspec.Raw = _NO_FIELDS  # An object, as it was written, or else empty.

    def __post_init__(self) -> None:
        super().__post_init__()
        if bytes(memoryview(self.fields)[:1]) != b"{":
            self.fields = _NO_FIELDS

    def field_values(self) -> jsontext.Fields:
        return jsontext.fields_of(self.fields, "fields") if self.fields else {}


LOG_LINES = msgspec.json.Decoder(list[LogLine])


def last_lines(lines: list[LogLine], count: int) -> list[LogLine]:
    """The last `count`, after a line that says how many came before them."""
    if len(lines) <= count:
        return lines
    return [LogLine(omitted=sum(line.omitted or 1 for line in lines[:-count])), *lines[-count:]]
