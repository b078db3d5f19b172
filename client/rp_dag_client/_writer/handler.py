"""The `logging.Handler` that gives each line to the node or run in which it was logged."""

import logging
import sys
import threading
from copy import copy
from functools import lru_cache
from typing import Any

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.entries import MAX_LOGGER_LENGTH
from rp_dag_client._writer.failures import containers_in, learn_quoted_secrets
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.state import innermost_run, node_around
from rp_dag_client._writer.values import freeze
from rp_dag_client._writer.warn_once import warn_once

# The key is the level's number divided by ten.
_LEVELS = {0: "DEBUG", 1: "DEBUG", 2: "INFO", 3: "WARNING", 4: "ERROR"}

# Not `makeLogRecord`, since what a program's own record factory adds are fields.
_BARE_RECORD = vars(logging.LogRecord("", 0, "", 0, "", None, None))
_NOT_FIELDS = frozenset({*_BARE_RECORD, "message", "asctime"})  # A formatter adds these two.

_BEHIND_A_QUEUE = (
    "`log.handler()` is given lines by another thread than the one that logged them, so it cannot "
    "tell their runs and stores none. Add it to the logger itself, beside the `QueueHandler` and "
    "not in the `QueueListener`; with loguru, leave out `enqueue=True`. It never blocks"
)


class LineHandler(logging.Handler):
    def __init__(self, backlog: Backlog, level: int | str) -> None:
        super().__init__(level)
        self._backlog = backlog

    def handle(self, record: logging.LogRecord) -> bool:
        """As the standard one, but without its lock, for which workflows would wait."""
        if passed := self.filter(record):
            self.emit(passed if isinstance(passed, logging.LogRecord) else record)
        return bool(passed)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread != threading.get_ident() and record.thread is not None:
            warn_once("behind a queue", _BEHIND_A_QUEUE)
            return
        if (run := innermost_run()) is None or run.backlog is not self._backlog:
            return
        try:
            level = _LEVELS.get(record.levelno // 10, "CRITICAL" if record.levelno > 0 else "DEBUG")
            logger = _logger_name(record.name)
            fields = _extras(record) if len(record.__dict__) > len(_BARE_RECORD) else None
            if type(record.msg) is dict and hasattr(record, "_logger"):
                plain, bound = _from_structlog(record)
                fields = (fields or {}) | bound
                if not hasattr(self.formatter, "processors"):  # structlog's own needs the dict.
                    record = plain
            text = self._text(record, run.masker)
            run.add_line(node_around(run) or run, level, logger, text, fields)
        except Exception:
            self.handleError(record)

    def _text(self, record: logging.LogRecord, masker: Masker | None) -> str:
        error = record.exc_info[1] if record.exc_info else None
        try:
            if error is not None and masker:
                learn_quoted_secrets(error, masker)
            if masker and (data := containers_in(record.args)):
                freeze(data, masker)  # Freezing it makes the masker learn its secrets.
                record = _with_masked_arguments(record, masker)
            if self.formatter:
                return self.formatter.format(record)
            text = record.getMessage()
            if error is not None:
                text += "\n" + Stack(error, masker.text if masker else str).format().rstrip()
            return f"{text}\n{record.stack_info}" if record.stack_info else text
        except Exception as fault:
            return f"{as_text(record.msg)} <formatting it raised {type(fault).__name__}>"


def _with_masked_arguments(record: logging.LogRecord, masker: Masker) -> logging.LogRecord:
    """A format such as "%(password)s" parts a value from its name, and a word is not remembered."""
    if type(arguments := record.args) is not dict:
        return record
    secrets = {
        name: masker.data(value, is_secret=True)
        for name, value in arguments.items()
        if type(name) is str and type(value) is str and masker.is_secret(name)
    }
    record = copy(record)
    record.args = arguments | secrets
    return record


@lru_cache(maxsize=1024)
def _logger_name(name: object) -> str:
    return cut(as_text(name), MAX_LOGGER_LENGTH)


def _extras(record: logging.LogRecord) -> dict[str, Any] | None:
    """What `extra=`, a filter or loguru has put on the record."""
    attributes = vars(record)
    if _NOT_FIELDS.issuperset(attributes):
        return None
    fields = {
        name: value
        for name, value in attributes.items()
        if name not in _NOT_FIELDS and not str(name).startswith("_")
    }
    if type(fields.get("extra")) is dict:  # loguru keeps all its fields under this one name.
        fields |= fields.pop("extra")
    return fields


def _from_structlog(record: logging.LogRecord) -> tuple[logging.LogRecord, dict[str, Any]]:
    """An ordinary record and its fields, for one whose message is structlog's event dict."""
    event_dict: Any = record.msg
    plain, fields = copy(record), dict(event_dict)
    plain.msg, plain.args = fields.pop("event", ""), ()
    raised = fields.pop("exc_info", None)
    if isinstance(fields.get("exception"), str):  # `format_exc_info` has written the traceback.
        plain.msg, plain.exc_info = f"{as_text(plain.msg)}\n{fields.pop('exception')}", None
    elif isinstance(raised, BaseException):
        plain.exc_info = type(raised), raised, raised.__traceback__
    elif raised:
        plain.exc_info = raised if isinstance(raised, tuple) else sys.exc_info()
    return plain, fields
