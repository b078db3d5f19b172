"""How a run or node ended, and in which node its exception began.

Each scope that logs an exception leaves a mark on it, so that the scopes around it neither log
the stack again nor claim the failure. The marks are on the exception because built-in ones take
no weak reference, and a strong one would keep their frames' locals alive. They are plain tuples,
so they cross a process pool with it.
"""

import asyncio
import concurrent.futures
import re
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from msgspec import Raw

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.objects import qualified_names
from rp_dag_client._writer.stacks import MAX_ERROR_LENGTH, Stack, describe, linked_to, members_of
from rp_dag_client._writer.values import freeze

_MARKS = "_rp_dag_marks"
_MAX_MARKS = 256  # Many runs may share one instance, and a program may raise it for ever.
_CANCELLATIONS = (asyncio.CancelledError, concurrent.futures.CancelledError, KeyboardInterrupt)
# Celery steers a task with these exceptions. Neither is a failure in itself.
_CELERY_IGNORE, _CELERY_RETRY = "celery.Ignore", "celery.Retry"

# The tree, when, the run, the scope's seq, the origin's seq, and whether only spans have seen it.
_Mark = tuple[str, float, str, int, int, bool]

_MAX_INPUTS = 200
_MAX_STATEMENT_LENGTH = 20_000
_INSERT = re.compile(r"INSERT [^(]{1,200}\(([^()]*+)\)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"""(?:\b(\w++)["`\]]? ?(?:!?=|LIKE) ?)?(?:\?|%s|\$\d+)""")


class Place(NamedTuple):
    """The scope that is closing."""

    tree: str
    run_id: str
    seq: int  # 0 for the run itself.
    started_at: float
    ended_at: float
    is_root: bool = False
    is_span: bool = False


class LoggedFailure(NamedTuple):
    error: Raw
    stack: Stack | None = None
    cancelled: bool = False
    origin: int = 0  # The seq of the node of this run that raised it, if one did.


def failure_of(
    raised: BaseException | None, stated: object, place: Place, masker: Masker | None
) -> LoggedFailure | None:
    """`stated` is what `fail` was given. None if the scope succeeded. Never raises."""
    error = stated if raised is None or _is_clean_exit(raised) else raised
    if error is None:
        return None
    if not isinstance(error, BaseException):
        return LoggedFailure(
            freeze(cut(error, MAX_ERROR_LENGTH) if isinstance(error, str) else error, masker)
        )
    try:
        return _failure(_without_retry(error), place, masker)
    except Exception:  # An exception's class can override anything that is read here.
        return LoggedFailure(freeze(type(error).__name__))


def _is_clean_exit(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return error.code is None or (isinstance(error.code, int) and error.code == 0)
    return isinstance(error, GeneratorExit) or _CELERY_IGNORE in qualified_names(type(error))


def _without_retry(error: BaseException) -> BaseException:
    """Celery's `Retry` holds the error that the attempt failed of, if it failed."""
    is_retry = _CELERY_RETRY in qualified_names(type(error))
    reason = getattr(error, "exc", None) if is_retry else None
    return reason if isinstance(reason, BaseException) else error


def _is_cancellation(error: BaseException) -> bool:
    members = members_of(error)
    if members:
        return all(map(_is_cancellation, members))
    return isinstance(error, _CANCELLATIONS) or _CELERY_RETRY in qualified_names(type(error))


def learn_quoted_secrets(error: BaseException, masker: Masker) -> None:
    for linked in linked_to(error):
        if inputs := quoted_inputs(linked):
            freeze(inputs, masker.for_quoted_data())


def _failure(error: BaseException, place: Place, masker: Masker | None) -> LoggedFailure:
    if masker:
        learn_quoted_secrets(error, masker)
    text = freeze(describe(error), masker)
    if _is_cancellation(error):
        return LoggedFailure(text, cancelled=True)
    was_raised = error.__traceback__ or error.__cause__ or members_of(error)
    mask = masker.text if masker else str
    # A span's stack has only a library's frames, so the step around it logs its own and is named.
    is_logged = any(place.is_span or not mark[5] for mark in _marks_within(error, place))
    stack = Stack(error, mask) if was_raised and not is_logged else None
    inner = [mark for source in _sources(error) for mark in _last_in_run(source, place)]
    origin, only_spans = min(inner, key=lambda mark: mark[1])[4:] if inner else (place.seq, True)
    if only_spans and not place.is_span:
        origin, only_spans = place.seq or origin, False
    marks = vars(error).get(_MARKS, ())
    if place.is_root:
        marks = tuple(mark for mark in marks if mark[0] != place.tree)
    else:
        marks = (*marks, (place.tree, place.ended_at, place.run_id, place.seq, origin, only_spans))
    if marks:
        vars(error)[_MARKS] = marks[-_MAX_MARKS:]
    else:
        vars(error).pop(_MARKS, None)
    return LoggedFailure(text, stack, origin=origin)


def _marks_within(error: BaseException, place: Place) -> list[_Mark]:
    """This tree's marks made since this scope opened. Older ones are from an earlier raise."""
    return [
        (tree, at, run_id, seq, origin, only_spans)
        for tree, at, run_id, seq, origin, only_spans in vars(error).get(_MARKS, ())
        if tree == place.tree and at >= place.started_at
        if at > place.started_at or run_id != place.run_id or seq > place.seq
    ]


def _last_in_run(error: BaseException, place: Place) -> list[_Mark]:
    return [mark for mark in _marks_within(error, place) if mark[2] == place.run_id][-1:]


def _sources(error: BaseException) -> Iterator[BaseException]:
    """The exception and all that it wraps."""
    pending, seen = [error], set()
    while pending:
        error = pending.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        yield error
        pending += reversed(members_of(error))
        if error.__cause__ is not None:
            pending.append(error.__cause__)
        elif (context := error.__context__) is not None and _quotes(error, context):
            pending.append(context)


def _quotes(error: BaseException, context: BaseException) -> bool:
    """Without `from`, only this tells a wrapper from a new fault in a handler or a cleanup."""
    message, text = as_text(context, MAX_ERROR_LENGTH), as_text(error, MAX_ERROR_LENGTH)
    return bool(message) and message != text and message in text


def containers_in(arguments: object) -> list[Any]:
    """Of an exception's or a log record's `args`, those that may hold names."""
    given = arguments if type(arguments) is tuple else [arguments]
    return [each for each in given if type(each) in (dict, list, tuple)]


def quoted_inputs(error: Any) -> list[Any]:
    """The data that an error's message quotes, each value under its name.

    A message may give the values apart from their names, so masking its text would miss them.
    """
    bases = qualified_names(type(error))
    if "pydantic_core.ValidationError" in bases and error.error_count() <= 10 * _MAX_INPUTS:
        faults = error.errors(include_url=False, include_context=False)[:_MAX_INPUTS]
        return [named for fault in faults for named in _under_its_names(fault)]
    if "sqlalchemy.StatementError" in bases and (params := error.params):
        is_many = type(params[0] if type(params) in (list, tuple) else None) in (list, tuple, dict)
        rows = [*params[:10], *params[-10:]] if is_many else [params]
        names = _placeholders((error.statement or "")[:_MAX_STATEMENT_LENGTH])
        return [
            {re.sub(r"_[_m]?\d+$", "", name): value}
            for row in rows
            for name, value in islice(
                row.items() if type(row) is dict else zip(cycle(names), row), _MAX_INPUTS
            )
        ]
    return containers_in(error.args)


def _under_its_names(fault: dict[str, Any]) -> list[dict[str, Any]]:
    # For a missing field, the input is the object that lacks it.
    names = () if fault["type"].startswith("missing") else fault["loc"][-2:]
    return [{str(name): fault["input"]} for name in names or ["input"]]


def _placeholders(statement: str) -> list[str]:
    """The column of each positional placeholder, where the statement shows it."""
    names = _PLACEHOLDER.findall(statement)
    if not (insert := _INSERT.match(statement.lstrip())):
        return names
    columns = [column.strip(' \n"`[]') for column in insert[1].split(",")]
    # A column that is given an expression, such as now(), takes no placeholder.
    first_row = statement[insert.end() :].split(", ", len(columns))
    bound = [c for c, given in zip(columns, first_row, strict=False) if _PLACEHOLDER.search(given)]
    fallback = cycle(bound or columns)
    return [name or next(fallback) for name in names]
