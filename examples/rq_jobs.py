"""Logs RQ jobs. In this folder: rq worker --worker-class rq_jobs.Worker --url URL"""

from typing import Any

import rq

from rp_dag_client import LogWriter, Run

log = LogWriter()


class Worker(rq.Worker):
    def perform_job(self, *args: Any) -> bool:
        try:
            return bool(super().perform_job(*args))
        finally:
            log.flush(2)  # After the job has ended, so the wait is no part of its timeout.


def logged(params: object = None, parent: str | None = None) -> Run:
    """A job's attempts share one run id. A repeat is new work, so it gets another."""
    job = rq.get_current_job()
    if not job or not job.func_name:
        raise RuntimeError("Call this inside a job")
    own_id = job.id if job.repeats_left is None else f"{job.id}-{job.repeats_left}"
    run_id = None if parent else own_id
    return log.run(job.func_name, params, id=run_id, labels={"job": job.id}, parent=parent)


def divide(a: float, b: float, parent: str | None = None) -> None:
    with logged({"a": a, "b": b}, parent) as run, run.node("divide") as node:
        node.result = a / b
