"""Every way a request can fail. Messages are written for the caller and hold no payloads."""

from collections.abc import Sequence
from datetime import UTC, datetime


class RpDagError(Exception):
    """A failure with a cause that the caller can act on."""


class InvalidError(RpDagError):
    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(RpDagError):
    pass


class UnknownRunError(NotFoundError):
    def __init__(self, run_id: str, advice: str = "", candidates: Sequence[str] = ()) -> None:
        super().__init__(f"No run has the id {quoted(run_id)}{advice}")
        self.run_id = run_id
        self.candidates = candidates  # Ids that start with the one that was asked for.


class ErasedError(RpDagError):
    def __init__(self, run_id: str, by: str, at: int, reason: str | None) -> None:
        when = datetime.fromtimestamp(at // 1000, UTC)
        super().__init__(f"Run {quoted(run_id)} was erased by {quoted(by)} at {when:%FT%TZ}")
        self.erasure = {"by": by, "at": at, "reason": reason}


class StaleError(RpDagError):
    """The caller's edit rests on a version that someone else has since changed."""

    def __init__(self, message: str, current: object = None) -> None:
        super().__init__(message)
        self.current = current


class ConflictError(RpDagError):
    pass


class WholeTreeError(ConflictError):
    """An erasure would take more than its caller may know of. `tree` says what."""

    def __init__(self, message: str, tree: object) -> None:
        super().__init__(message)
        self.tree = tree


class HistoryDamagedError(ConflictError):
    """The answer rests on a trigger event that is missing, unreadable or changed."""

    def __init__(self, revision: int, fault: str) -> None:
        super().__init__(
            f"The trigger history is damaged at revision {revision}: {fault}. "
            "See `rp-dag history repair --help`"
        )
        self.revision = revision


class UnauthorizedError(RpDagError):
    def __init__(self, message: str, token_given: bool = True) -> None:
        super().__init__(message)
        self.token_given = token_given


class ForbiddenError(RpDagError):
    pass


class UnavailableError(RpDagError):
    """A server that the request needs did not answer. Trying again is safe."""

    def __init__(self, dependency: str, cause: str) -> None:
        super().__init__(f"The {dependency} is unavailable: {cause}")
        self.dependency = dependency
        self.cause = cause


class SetupError(RpDagError):
    """The service cannot start as configured."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str) -> str:
    """The caller's own text, made short and printable for a message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")
