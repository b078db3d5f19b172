"""A ready-made `redact` option for the log writer."""

import re
from collections.abc import Iterable
from typing import Any

from rp_dag_client.entries import Redactor

MASK = "<redacted>"


def hide(*fields: str, secrets: Iterable[str] = ()) -> Redactor:
    """Mask the fields with these names, in any case and at any depth, and `secrets` in any text.

    >>> hide("password", secrets=["s3"])({"Password": "x", "url": "db?key=s3"})
    {'Password': '<redacted>', 'url': 'db?key=<redacted>'}
    """
    names = {field.casefold() for field in fields}
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def redact(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                redact(key): MASK if key.casefold() in names else redact(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [redact(item) for item in value]
        return pattern.sub(MASK, value) if isinstance(value, str) else value

    return redact
