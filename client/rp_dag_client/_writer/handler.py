"""The `logging.Handler` that gives each line to the node or run in which it was logged."""

import logging

from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.failures import containers_in, learn_quoted_secrets
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.stacks import Stack
from rp_dag_client._writer.state import innermost_run, node_around
from rp_dag_client._writer.values import freeze

# The index is the level's number divided by ten.
_LEVELS = ("DEBUG", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_MAX_LOGGER_LENGTH = 200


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
        if (run := innermost_run()) is None or run.backlog is not self._backlog:
            return
        try:
            level = _LEVELS[min(max(record.levelno // 10, 0), 5)]
            logger = cut(as_text(record.name), _MAX_LOGGER_LENGTH)
            run.add_line(node_around(run) or run, level, logger, self._text(record, run.masker))
        except Exception:
            self.handleError(record)

    def _text(self, record: logging.LogRecord, masker: Masker | None) -> str:
        error = record.exc_info[1] if record.exc_info else None
        try:
            if error is not None and masker:
                learn_quoted_secrets(error, masker)
            if masker and (data := containers_in(record.args)):
                freeze(data, masker)  # Freezing it makes the masker learn its secrets.
            if self.formatter:
                return self.formatter.format(record)
            text = record.getMessage()
            if error is not None:
                text += "\n" + Stack(error, masker.text if masker else str).format().rstrip()
            return f"{text}\n{record.stack_info}" if record.stack_info else text
        except Exception as fault:
            return f"{as_text(record.msg)} <formatting it raised {type(fault).__name__}>"
