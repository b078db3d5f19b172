"""Cache keys. The key alone decides where an entry goes."""

import re
from collections.abc import Iterable

MAX_ID_LENGTH = 200
MAX_SEQ = 999_999
RUN_RECORD = 0  # Stands in for the seq of a run's own record; nodes count from 1.

ID_RULE = f"1 to {MAX_ID_LENGTH} characters without control characters"
KEY_RULE = (
    "A key is dag:log:<id>:exec or dag:log:<id>:n:<seq>, "
    f"with an id of {ID_RULE} and a seq of six digits from 000001"
)

_ID = re.compile(rf"[^\x00-\x1f\x7f-\x9f]{{1,{MAX_ID_LENGTH}}}")
_KEY = re.compile(rf"dag:log:({_ID.pattern}):(?:exec|n:(?!000000)([0-9]{{6}}))")


def locate(keys: Iterable[str]) -> dict[str, tuple[str, int]]:
    """The execution id and seq that each key names. A key of any other form is left out."""
    return {m[0]: (m[1], int(m[2] or RUN_RECORD)) for m in map(_KEY.fullmatch, keys) if m}


def is_execution_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
