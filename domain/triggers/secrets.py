"""Keeping new secrets out of the trigger history, which can never be erased."""

import json
import re
from collections.abc import Iterable, Mapping

import msgspec

from domain.errors import InvalidError, quoted
from domain.triggers.trigger import NO_PARAMS, Trigger
from rp_dag_client.secrets import SecretFinder

_MAX_DIGITS = 1000  # Python reads no integer of more than 4,300.
_TICKER = re.compile(r"[A-Z]{2,6}")  # In {"token": "USDC"}, the token is a currency.


def refuse_new_secrets(triggers: Iterable[Trigger], before: Mapping[str, Trigger]) -> None:
    """A secret that the trigger already holds may stay, so that it can still be edited."""
    for trigger in triggers:
        old = before[trigger.id].params if trigger.id in before else NO_PARAMS
        if trigger.params == old or not (found := _secrets_in(trigger.params)):
            continue
        stored = _secrets_in(old)
        if field := next((field for secret, field in found.items() if secret not in stored), None):
            raise InvalidError(
                f"{quoted(field)} of {quoted(trigger.name)} holds a secret, and trigger history "
                'can never be erased. Write a reference such as "${DB_PASSWORD}" in its place, '
                "for the runtime to look up. If it is no secret, give the field another name",
                "params",
            )


def _secrets_in(params: msgspec.Raw) -> dict[str, str]:
    """Each secret, and the first field that holds it."""
    found: dict[str, str] = {}

    def note(secret: str, path: tuple[str | int, ...]) -> None:
        if path[-1:] == ("token",) and _TICKER.fullmatch(secret):
            return
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        found.setdefault(secret, "params" + "".join(steps))

    if params:
        value = json.loads(bytes(params), parse_int=lambda digits: int(digits[:_MAX_DIGITS]))
        SecretFinder(note).data(value)
    return found
