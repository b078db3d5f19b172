"""Any value as text that can be logged."""

import re

CUT = "… <cut>"

_COLOUR = re.compile(r"(?:\x1b|\\{1,4}(?:x1b|u001b))\[[\d;]{0,40}m")


def as_text(value: object, at_most: int | None = None) -> str:
    try:
        return str(value)[:at_most].encode(errors="replace").decode()
    except Exception:
        return type_name(value)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(CUT)] + CUT


def without_colours(text: str) -> str:
    """Without a terminal's colour codes, even where a repr or JSON has escaped them."""
    return _COLOUR.sub("", text) if "[" in text else text


def type_name(value: object) -> str:
    # Its repr is avoided, since that can block, raise or hold a secret.
    return f"<{type(value).__name__}>"
