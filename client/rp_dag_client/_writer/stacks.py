"""An exception as text: one line for `error`, and a traceback for `stack`."""

import traceback
from collections.abc import Callable

from rp_dag_client._shared.text import CUT, as_text, cut

MAX_ERROR_LENGTH = 64_000

_MAX_MESSAGE_LENGTH = 8_000  # This limit is for each exception in a stack.
_MAX_EXCEPTIONS = 50
_OUTER_FRAMES, _INNER_FRAMES = 20, 80

_Frame = tuple[str, int, str, None]  # File, line number, function, and a line not yet read.


def describe(error: BaseException) -> str:
    """`Type: message`, and the same for the members of a group."""
    lines: list[str] = []
    pending = [error]
    while pending and len(lines) < _MAX_EXCEPTIONS:
        error = pending.pop()
        lines.append(_headline(error, MAX_ERROR_LENGTH))
        pending += reversed(members_of(error))
    return cut("; ".join(lines) + (CUT if pending else ""), MAX_ERROR_LENGTH)


def linked_to(error: BaseException) -> list[BaseException]:
    """The exception, and those that its stack may show."""
    found = {id(error): error}
    pending = [error]
    while pending and len(found) < 2 * _MAX_EXCEPTIONS:
        error = pending.pop()
        for other in (*members_of(error)[:_MAX_EXCEPTIONS], error.__context__, error.__cause__):
            if other is not None and id(other) not in found:
                found[id(other)] = other
                pending.append(other)
    return list(found.values())


def members_of(error: BaseException) -> tuple[BaseException, ...]:
    return error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _headline(error: BaseException, length: int) -> str:
    return cut(f"{type(error).__name__}: {as_text(error, length)}".removesuffix(": "), length)


class Stack:
    """A traceback that is noted at once and formatted later, on the writer's thread.

    It holds no frames, so it keeps no locals alive. `TracebackException` would do, but it
    reads the file system even with `lookup_lines=False`.
    """

    def __init__(self, error: BaseException, mask: Callable[[str], str]) -> None:
        self._parts: list[str | list[_Frame]] = []
        self._seen: set[int] = set()
        self._add(error)
        self._parts = [mask(part) if isinstance(part, str) else part for part in self._parts]
        self.size = sum(len(p) if isinstance(p, str) else 150 * len(p) for p in self._parts)

    def format(self) -> str:
        return "".join(
            part if isinstance(part, str) else "".join(traceback.format_list(part))
            for part in self._parts
        )

    def _add(self, error: BaseException) -> None:
        self._seen.add(id(error))
        earlier, link = error.__cause__, "That caused:"
        if earlier is None and not error.__suppress_context__:
            earlier, link = error.__context__, "While that was being handled:"
        if earlier is not None and id(earlier) not in self._seen and self._has_room():
            self._add(earlier)
            self._parts.append(f"\n{link}\n\n")
        self._add_frames(error)
        self._parts.append(_headline(error, _MAX_MESSAGE_LENGTH) + "\n")
        if isinstance(notes := getattr(error, "__notes__", None), list):
            self._parts.append(cut("\n".join(map(as_text, notes)), _MAX_MESSAGE_LENGTH) + "\n")
        # Members are not indented, which would hide a secret of several lines from redaction.
        members = members_of(error)
        for number, member in enumerate(members, 1):
            if not self._has_room():
                break
            self._parts.append(f"\nMember {number} of {len(members)} of the group:\n\n")
            self._add(member)

    def _has_room(self) -> bool:
        if len(self._seen) < _MAX_EXCEPTIONS and len(self._parts) < 10 * _MAX_EXCEPTIONS:
            return True
        self._parts.append("[Further exceptions are left out]\n")
        return False

    def _add_frames(self, error: BaseException) -> None:
        frames: list[_Frame] = [
            (frame.f_code.co_filename, line or 0, frame.f_code.co_name, None)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        if frames:
            self._parts.append("Traceback (most recent call last):\n")
        if (extra := len(frames) - _OUTER_FRAMES - _INNER_FRAMES) > 0:
            self._parts += [frames[:_OUTER_FRAMES], f"  [{extra} frames are left out]\n"]
            frames = frames[-_INNER_FRAMES:]
        self._parts.append(frames)
