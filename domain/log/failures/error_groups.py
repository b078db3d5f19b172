"""An error group: the workflow, kind of node and pattern of error where failures began."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from domain.log.failures.error_codes import without_codes
from domain.log.failures.error_pattern import pattern_of
from domain.log.failures.error_text import ErrorText
from domain.text import column_text
from rp_dag_client.secrets import mask_text

_MAX_NAME_LENGTH = 1000  # Only this much of a node's name is read.
_STANDARDS = ("iso", "rfc", "rsa", "cp", "win", "windows", "ieee", "fips", "poly", "curve")
_NOT_A_STANDARD = "".join(f"(?<!(?<![a-z]){name})" for name in _STANDARDS)
_INSTANCE = re.compile(
    r"(?<![\w.+])[\w.+]++@[\w.-]++|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    # A number, a long id, or a hexadecimal id with its counter, as in 19a4f3c2b10-2f.
    r"|(?<![a-z0-9])((?=[a-f]*[0-9])[0-9a-f]{6,}(-[0-9a-f]+)?|[0-9]+|(?=[a-z]*[0-9])[0-9a-z]{12,})"
    r"(?![a-z0-9])"
    # A counter joined to a word, as in ID7, part007 and order4711, but not sha256 or iso8601.
    r"|(?=[0-9])(?<=[a-z])"
    rf"((?<=(?<![a-z])id)[0-9]++|0[0-9]{{2,}}+|{_NOT_A_STANDARD}[0-9]{{4,}}+)(?![a-z])",
    re.IGNORECASE,
)


class ErrorGroup(NamedTuple):
    workflow: str
    node: str | None  # None where the run failed outside any node.
    pattern: str

    @property
    def id(self) -> str:
        """The id is the same on every replica, and changes only if the masking rules do."""
        return sha256(msgspec.json.encode(self)).hexdigest()[:16]

    def without_codes(self) -> "ErrorGroup":
        """The group that this one and those with other status or exit codes would all share."""
        return self._replace(pattern=without_codes(self.pattern))


def error_group_of(workflow: str, node: str | None, error: ErrorText | None) -> ErrorGroup:
    text = ": ".join(filter(None, (error.kind, error.message))) if error else ""
    kind = None if node is None else column_text(node_kind(node))
    pattern = pattern_of(mask_text(text), error.code if error else "")
    return ErrorGroup(column_text(workflow), kind, pattern)


def node_kind(name: str) -> str:
    """The name without its instance or any secret: unpack:7 is unpack:*, and page-12 is page-*.

    Every count of steps, and every match of a node with one, goes through this.
    """
    stem, colon, instance = name[:_MAX_NAME_LENGTH].partition(":")
    return _without_ids(stem) + (":*" if instance else colon)


@lru_cache(maxsize=4096)
def _without_ids(stem: str) -> str:
    return _INSTANCE.sub("*", mask_text(stem))
