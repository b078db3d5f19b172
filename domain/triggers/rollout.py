"""Whether an edit of the triggers is live: whether the runtimes that it concerns all hold it."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from domain.errors import counted, quoted
from domain.triggers.runtime_report import ShownRuntime

_MOST_NAMES = 5

State = Literal["live", "unconfirmed", "waiting", "unserved", "unknown"]


class SavedEdit(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    # None stands for the stream's latest revision.
    revision: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    # These are from before and after the edit, since a runtime must also learn to stop firing.
    scripts: frozenset[str] = frozenset()
    # Each of these needs a runtime that can run it.
    enabled_scripts: frozenset[str] = frozenset()


class Rollout(msgspec.Struct, frozen=True):
    revision: int
    state: State
    message: str
    lacking: list[ShownRuntime]
    troubled: list[ShownRuntime]  # They hold the edit, and may still not fire it.
    partial: bool  # The list of runtimes was full, so some may be missing.


def rollout(edit: SavedEdit, head: int, listed: Sequence[ShownRuntime], partial: bool) -> Rollout:
    revision = head if edit.revision is None else edit.revision
    concerned = [
        runtime
        for runtime in listed
        if not edit.scripts or runtime.scripts is None or edit.scripts & set(runtime.scripts)
    ]
    lacking = [runtime for runtime in concerned if not _holds(runtime, revision)]
    troubled = [r for r in concerned if _holds(r, revision) and _codes(r) - {"old_revision"}]

    def verdict(state: State, message: str) -> Rollout:
        doubt = " The list is full, so some runtimes may be missing." if partial else ""
        return Rollout(revision, state, message + doubt, lacking, troubled, partial)

    if not listed:
        return verdict("unknown", "No runtime is listed, so none is known to have it.")
    unnamed = _some_of([quoted(script) for script in _named_by_none(edit.enabled_scripts, listed)])
    if unnamed and all(runtime.scripts is not None for runtime in listed):
        return verdict("unserved", f"No listed runtime can run {unnamed}.")
    if not concerned:
        return verdict("live", "No listed runtime can run it, so there is none to wait for.")
    if lacking:
        share = f"{len(lacking):,} of {counted(len(concerned), 'runtime')}"
        verb, names = "has" if len(lacking) == 1 else "have", _some_of([r.name for r in lacking])
        return verdict("waiting", f"{share} {verb} yet to take revision {revision}: {names}.")
    which = " that can run it" if len(concerned) < len(listed) else ""
    message = f"Revision {revision} is live on every listed runtime{which} ({len(concerned):,})."
    if unnamed:
        # A runtime that names no scripts fires every trigger, whether or not it has the script.
        message = (
            f"Revision {revision} has reached {counted(len(concerned), 'runtime')}. "
            f"No runtime names {unnamed} among its scripts, "
            "so rp-dag does not know whether any can run it."
        )
    if troubled:
        message += f" But {_some_of([runtime.name for runtime in troubled])} may not be firing."
    return verdict("unconfirmed" if unnamed else "live", message)


def _named_by_none(scripts: frozenset[str], listed: Sequence[ShownRuntime]) -> list[str]:
    return sorted(scripts.difference(*(runtime.scripts or () for runtime in listed)))


def _holds(runtime: ShownRuntime, revision: int) -> bool:
    # A higher number from a history that was lost does not include this edit.
    held = runtime.revision
    return held is not None and held >= revision and "diverged" not in _codes(runtime)


def _codes(runtime: ShownRuntime) -> set[str]:
    return {reason.code for reason in runtime.reasons}


def _some_of(names: list[str]) -> str:
    more = len(names[_MOST_NAMES:])
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more else "")
