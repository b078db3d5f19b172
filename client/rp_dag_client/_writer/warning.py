"""Warnings from the writer's thread, which the program's own log handlers must not end."""

import logging
from contextlib import suppress
from functools import cache

log = logging.getLogger("rp_dag_client")


def warn(message: str, *arguments: object) -> None:
    with suppress(BaseException):  # `logging` lets the errors of filters and handlers through.
        log.warning(message, *arguments)


@cache
def warn_once(message: str) -> None:
    warn(message)
