"""What counts as a secret. The service refuses and masks by the rule that the log writer has.

These go by name and shape alone, and remember nothing from one call to the next.
"""

from typing import Any

from rp_dag_client._shared.secrets import MASK, SecretFinder

__all__ = ["MASK", "SecretFinder", "mask_data", "mask_text"]

_FINDER = SecretFinder(lambda _secret, _path: None)


def mask_text(text: str) -> str:
    """The text with `<redacted>` for each secret. It may be JSON, even JSON that was cut short.

    >>> mask_text("db password=hunter2xyz")
    'db password=<redacted>'
    """
    return _FINDER.text(text)


def mask_data(value: Any) -> Any:
    """A masked copy of parsed JSON. It recurses, so the caller bounds the depth.

    >>> mask_data({"user": "ann", "password": "hunter2xyz"})
    {'user': 'ann', 'password': '<redacted>'}
    """
    return _FINDER.data(value)
