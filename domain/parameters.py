"""Query parameters. Each is declared once, as an annotated field of the class that holds its value.

The API reads a request, writes its OpenAPI parameters and warns of unknown names from these.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, Literal

from domain.errors import InvalidError, quoted
from domain.times import read_zone

MAX_NUMBER = 2**53


@dataclass(frozen=True, eq=False)
class Param:
    """How a field is given in a query. The field's type says if it is a flag, a number or text."""

    description: str = ""
    _: KW_ONLY
    # By default, the field's name in camel case.
    name: str | None = None
    least: int = 0
    most: int = MAX_NUMBER
    # The words that it takes. A mapping also gives the value that each word stands for.
    choices: Sequence[str] | Mapping[str, object] = ()
    # The field holds milliseconds, which people write as "yesterday" or "5m".
    format: Literal["time", "duration"] | None = None
    # The field holds a set of every value that was given.
    repeatable: bool = False
    # Checks and converts the text or, for a repeatable parameter, the list of texts.
    parse: Callable[[Any], object] | None = None
    # Blank text counts as not given, unless this is set.
    keeps_blank: bool = False
    # A field without a default is required anyway. Set this if the use case does the refusing.
    required: bool = False
    # Further JSON Schema keywords, for the OpenAPI document only.
    schema: Mapping[str, object] = field(default_factory=dict)


SINCE = Param("The earliest time, inclusive.", format="time")
UNTIL = Param("The latest time, inclusive. A day with no time means its end.", format="time")
TIMEZONE = Param(
    "The zone of a time that names none. It is UTC by default.",
    parse=read_zone,
    schema={"examples": ["Asia/Tokyo"]},
)

Since = Annotated[int | None, SINCE]
Until = Annotated[int | None, UNTIL]
Cursor = Annotated[str | None, Param("The nextCursor of the page before.")]
Payloads = Annotated[
    bool,
    Param("False leaves out params, input, result and unknown fields, and shortens long errors."),
]


def whole_number(text: str, name: str, least: int = 0, most: int = MAX_NUMBER) -> int:
    if not re.fullmatch("[0-9]{1,16}", text) or not least <= int(text) <= most:
        bounds = f"from {least}" + (f" to {most:,}" if most < MAX_NUMBER else "")
        raise InvalidError(f"{name} must be a whole number {bounds}, not {quoted(text)}", name)
    return int(text)
