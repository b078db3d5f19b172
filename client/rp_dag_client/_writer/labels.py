"""A run's labels. The service ignores them all if one is past a limit, so none may be."""

import logging
from collections.abc import Mapping
from enum import Enum
from functools import cache

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.masking import Masker

MAX_LABELS = 16
MAX_NAME_LENGTH = 64
MAX_VALUE_LENGTH = 256
_MAX_MASKED_LENGTH = 16_384  # Masked before the cut, so that a long secret is learned whole.

log = logging.getLogger("rp_dag_client")


def merged(
    labels: dict[str, str] | None,
    more: object,
    masker: Masker | None = None,
    defaults: Mapping[str, str] | None = None,
) -> dict[str, str] | None:
    """A new dict, since a queued entry may hold the old one. A value of None removes a label.

    Labels that are still as in `defaults` make room for others.
    """
    if more is None:
        return labels
    if not isinstance(more, Mapping):
        _warn_once("labels must be a mapping")
        return labels
    labels = dict(labels or {})
    for key, value in list(more.items()):
        name = _text(key)
        if value is None:
            labels.pop(name, None)
        elif len(name) > MAX_NAME_LENGTH:
            _warn_once(f"its name is longer than {MAX_NAME_LENGTH} characters")
        elif name not in labels and not _make_room(labels, defaults or {}):
            _warn_once(f"a run has at most {MAX_LABELS}")
        else:
            text = cut(_text(value), _MAX_MASKED_LENGTH)
            if masker and not isinstance(value, bool):
                [text] = masker.data({name: text}).values()
            labels[name] = cut(text, MAX_VALUE_LENGTH)
    return labels or None


def _make_room(labels: dict[str, str], defaults: Mapping[str, str]) -> bool:
    for name, text in reversed(list(defaults.items())):
        if len(labels) >= MAX_LABELS and labels.get(name) == text:
            del labels[name]
    return len(labels) < MAX_LABELS


def _text(value: object) -> str:
    value = value.value if isinstance(value, Enum) else value
    return as_text(value).lower() if isinstance(value, bool) else as_text(value)


@cache
def _warn_once(why: str) -> None:
    log.warning("A label was left out: %s", why)
