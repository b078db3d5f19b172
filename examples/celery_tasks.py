"""Logs Celery tasks. In this folder: celery --app celery_tasks --broker URL worker"""

from celery import Celery, Task, signals

from rp_dag_client import LogWriter, Run

app = Celery()
log = LogWriter()


@signals.worker_process_shutdown.connect
def close_log(**_: object) -> None:
    log.close()  # A pool's process ends with os._exit, which skips the flush at exit.


def logged(task: Task, params: object = None) -> Run:
    labels = {"task": task.request.id, "attempt": task.request.retries + 1}
    return log.run(task.name, params, labels=labels)


@app.task(bind=True)
def divide(task: Task, a: float, b: float) -> None:
    with logged(task, {"a": a, "b": b}) as run, run.node("divide") as node:
        node.result = a / b
