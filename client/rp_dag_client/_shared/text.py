"""Any value as text that can be logged."""

CUT = "… <cut>"


def as_text(value: object, at_most: int | None = None) -> str:
    try:
        return str(value)[:at_most].encode(errors="replace").decode()
    except Exception:
        return type_name(value)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(CUT)] + CUT


def type_name(value: object) -> str:
    # Its repr is avoided, since that can block, raise or hold a secret.
    return f"<{type(value).__name__}>"
