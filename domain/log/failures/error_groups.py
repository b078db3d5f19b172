"""An error group: the workflow, kind of node and pattern of error where failures began."""

import re
from hashlib import sha256
from typing import NamedTuple

import msgspec

from domain.log.failures.error_pattern import pattern_of
from domain.log.failures.error_text import ErrorText
from domain.text import column_text

_INSTANCE = re.compile(
    r"(?<=:).+|(?<![\w.+])[\w.+]++@[\w.-]++|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    # A number, a long id, or a hexadecimal id with its counter, as in 19a4f3c2b10-2f.
    r"|(?<![a-z0-9])((?=[a-f]*[0-9])[0-9a-f]{6,}(-[0-9a-f]+)?|[0-9]+|(?=[a-z]*[0-9])[0-9a-z]{12,})"
    r"(?![a-z0-9])",
    re.IGNORECASE | re.DOTALL,
)


class ErrorGroup(NamedTuple):
    workflow: str
    node: str | None  # None where the run failed outside any node.
    pattern: str

    @property
    def id(self) -> str:
        """The same on every replica, and for as long as the masking stays the same."""
        return sha256(msgspec.json.encode(self)).hexdigest()[:16]


def error_group_of(workflow: str, node: str | None, error: ErrorText | None) -> ErrorGroup:
    text = ": ".join(filter(None, (error.kind, error.message))) if error else ""
    kind = None if node is None else column_text(node_kind(node))
    return ErrorGroup(column_text(workflow), kind, pattern_of(text))


def node_kind(name: str) -> str:
    """The name without its instance: unpack:7 is unpack:*, and page-12 is page-*."""
    return _INSTANCE.sub("*", name)
