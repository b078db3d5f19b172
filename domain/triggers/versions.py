"""Telling versions apart, for ETags and guarded edits.

A revision alone is not enough: after a failover loses events, the same number is written again
with other content. So a version is a revision and the start of a hash, as in 7-3f9a0c1d5e7b2a48.
"""

from collections.abc import Collection
from hashlib import sha256

import msgspec

from domain.triggers.trigger import Trigger
from domain.triggers.trigger_set import TriggerSet

# The versions, or bare revisions, that the caller expects to find. None accepts any.
Expected = Collection[int | str] | None

_HASH_DIGITS = 16


def trigger_version(trigger: Trigger) -> str:
    digest = sha256(msgspec.json.encode(trigger)).hexdigest()
    return f"{trigger.revision}-{digest[:_HASH_DIGITS]}"


def stream_version(state: TriggerSet) -> str:
    return f"{state.version}-{state.head_hash[:_HASH_DIGITS]}"


def mismatch(expected: Expected, revision: int, version: str) -> str | None:
    """A description of the current version, or None if the caller expects that version."""
    if expected is None or revision in expected or version in expected:
        return None
    if any(str(other).startswith(f"{revision}-") for other in expected):
        return f"revision {revision}, with other content than you saw under that number"
    return f"revision {revision}"
