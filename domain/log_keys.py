"""Cache keys. The key alone decides where an entry goes."""

import re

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


def locate(key: str) -> tuple[str, int] | None:
    """The execution id and seq that a key names, or None for a key of any other form."""
    match = _KEY.fullmatch(key)
    return (match[1], int(match[2] or RUN_RECORD)) if match else None


def is_execution_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
