"""The reason that someone gives for an edit, a pin, an erasure, a resolve, a mute or a snooze."""

from domain.errors import InvalidError
from rp_dag_client.secrets import mask_text


def check_reason(reason: str | None, longest: int) -> None:
    if reason and len(reason) > longest:
        raise InvalidError(f"reason is longer than {longest} characters", "reason")
    if reason and mask_text(reason) != reason:
        raise InvalidError(
            "reason holds a secret, and reasons are stored and shown to others. "
            "Leave the secret out. If it is no secret, avoid forms such as password=value",
            "reason",
        )
