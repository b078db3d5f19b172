"""Logs Celery tasks. In this folder: celery --app celery_tasks --broker URL worker"""

import logging

from celery import Celery, Task, signals

from rp_dag_client import LogWriter, Run

app = Celery()
log = LogWriter()


@signals.after_setup_logger.connect
@signals.after_setup_task_logger.connect
def add_handler(logger: logging.Logger, **_: object) -> None:
    logger.addHandler(log.handler())  # Celery removes the handlers that were added earlier.


@signals.worker_process_shutdown.connect
def close_log(**_: object) -> None:
    log.close()  # A pool's process ends with os._exit, which skips the flush at exit.


def logged(task: Task, params: object = None, parent: str | None = None) -> Run:
    """A task's attempts share one run id: the one that `parent` holds, or else the task's."""
    run_id = None if parent else task.request.id
    labels = {"task": task.request.id, "attempt": task.request.retries + 1}
    return log.run(task.name, params, id=run_id, labels=labels, parent=parent)


@app.task(bind=True, autoretry_for=[ConnectionError], retry_backoff=True)
def divide(task: Task, a: float, b: float, parent: str | None = None) -> None:
    with logged(task, {"a": a, "b": b}, parent) as run, run.node("divide") as node:
        node.result = a / b
