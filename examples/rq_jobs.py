"""Logs RQ jobs. In this folder: rq worker --worker-class rq_jobs.Worker --url URL"""

import rq

from rp_dag_client import LogWriter

log = LogWriter()


class Worker(rq.Worker):
    def perform_job(self, *args: object) -> bool:
        try:
            return bool(super().perform_job(*args))
        finally:
            log.flush(2)  # After the job has ended, so the wait is no part of its timeout.


def divide(a: float, b: float) -> None:
    job = rq.get_current_job()
    with (
        log.run(job.func_name, {"a": a, "b": b}, labels={"job": job.id}) as run,
        run.node("divide") as node,
    ):
        node.result = a / b
