"""Middleware that writes one log line and a few metrics for every request."""

import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import falcon
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from api.service import Service
from domain.errors import UnavailableError
from domain.log.commit import FAILURE_CODES
from domain.masking import masked_name
from projections.counts.errors import runs_set_aside
from projections.counts.model import OUTCOMES, workflow_of
from projections.counts.workflows import runs_ended
from projections.triggers.runtimes import STATES

log = logging.getLogger(__name__)

_PLAIN_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_VERBS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SCRAPE_WAIT_SECONDS = 0.5
_MOST_PROBLEM_SERIES = 200
# Each gauge has a member of `retention` in /v1/stats, a divisor for it, and a help text.
_RETENTION_GAUGES = {
    "runs_kept": ("keptRuns", 1, "Runs in the log."),
    "runs_limit": ("maxRuns", 1, "RP_DAG_MAX_RUNS."),
    "bytes_kept": ("keptBytes", 1, "The log's estimated size."),
    "bytes_limit": ("maxBytes", 1, "RP_DAG_MAX_BYTES."),
    "oldest_tree_timestamp_seconds": ("oldestHeardAt", 1000, "When it was last heard from."),
    "age_limit_seconds": ("maxAgeMs", 1000, "RP_DAG_MAX_AGE."),
    "live_pruned_timestamp_seconds": ("livePrunedAt", 1000, "When live work was last pruned."),
}


class Monitoring:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._own = own = CollectorRegistry()
        labels = ["method", "route"]
        self._requests = Counter(
            "rp_dag_requests", "Requests answered.", [*labels, "status"], registry=own
        )
        self._seconds = Histogram(
            "rp_dag_request_seconds", "Time to an answer.", labels, registry=own, buckets=_BUCKETS
        )
        self._commits = Counter("rp_dag_commits", "Commits that were answered.", registry=own)
        self._committed = Counter("rp_dag_keys_committed", "Keys stored.", registry=own)
        self._failed = Counter("rp_dag_keys_failed", "Keys refused.", ["code"], registry=own)
        for code in FAILURE_CODES:
            self._failed.labels(code)

    def process_request(self, req: falcon.Request, resp: falcon.Response) -> None:
        given = req.get_header("X-Request-ID") or ""
        req.context.id = given if _PLAIN_ID.fullmatch(given) else os.urandom(8).hex()
        req.context.began = time.perf_counter()
        resp.set_headers({"X-Request-ID": req.context.id, "X-Content-Type-Options": "nosniff"})
        resp.cache_control = ["no-store"]  # This keeps erased text out of browsers' caches.

    def process_response(
        self, req: falcon.Request, resp: falcon.Response, resource: object, succeeded: bool
    ) -> None:
        context, seconds = req.context, time.perf_counter() - req.context.began
        # The route's template, never its path or query: those hold users' text.
        method, route = req.method if req.method in _VERBS else "other", req.uri_template or "none"
        self._requests.labels(method, route, resp.status_code).inc()
        self._seconds.labels(method, route).observe(seconds)
        fields = {
            "requestId": context.id,
            "method": method,
            "route": route,
            "status": resp.status_code,
            "ms": round(seconds * 1000, 1),
        }
        if caller := context.get("caller"):
            fields["subject"] = caller.subject
        if outage := context.get("outage"):
            fields["cause"] = str(outage)
        if result := context.get("commit_result"):
            fields |= {"committed": len(result.committed), "failed": len(result.failed)}
            self._commits.inc()
            self._committed.inc(len(result.committed))
            for reason in result.reasons.values():
                self._failed.labels(reason.code).inc()
        level = (
            logging.ERROR if context.get("crash") else logging.WARNING if outage else logging.INFO
        )
        log.log(level, "request", extra={"fields": fields}, exc_info=context.get("crash"))

    def exposition(self) -> bytes:
        registry = CollectorRegistry()
        # Under gunicorn each worker counts into a file of its own, and any worker adds them up.
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._own)
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        """Called by Prometheus's registry: metrics read from shared servers, not counted here."""
        outages = self._service.outages()
        up = GaugeMetricFamily("rp_dag_dependency_up", "1 if it is usable.", labels=["dependency"])
        for name, outage in outages.items():
            up.add_metric([name], outage is None)
        yield up
        is_known = False
        with suppress(UnavailableError):
            if outages["database"] is None:
                yield from self._stored_metrics()
                yield from self._runtime_metrics()
                yield from self._problem_metrics()
                is_known = True
        # An empty list has no series, so this tells it from a list that could not be worked out.
        yield GaugeMetricFamily("rp_dag_problems_known", "1 if problems were listed.", is_known)

    def _problem_metrics(self) -> Iterator[Metric]:
        problems = self._service.problems.all()
        listed = [problem for problem in problems if problem.snooze is None]
        series: defaultdict[tuple[str, ...], int] = defaultdict(int)
        for problem in listed:
            for owner in problem.owners or [""]:
                others = problem.kind, problem.severity, owner
                labels = *others, masked_name(problem.workflow or "")
                has_room = labels in series or len(series) < _MOST_PROBLEM_SERIES
                series[labels if has_room else (*others, "(other)")] += 1
        names = ["kind", "severity", "owner", "workflow"]
        gauge = GaugeMetricFamily("rp_dag_problems", "What needs attention.", labels=names)
        for place, count in series.items():
            gauge.add_metric(place, count)
        yield gauge
        yield GaugeMetricFamily(
            "rp_dag_problems_snoozed", "Problems that are snoozed.", len(problems) - len(listed)
        )

    def _runtime_metrics(self) -> Iterator[Metric]:
        listed = self._service.runtimes.listed()
        runtimes = GaugeMetricFamily("rp_dag_runtimes", "Listed runtimes.", labels=["state"])
        for state in STATES:
            runtimes.add_metric([state], sum(item.state == state for item in listed.items))
        yield runtimes
        yield GaugeMetricFamily(
            "rp_dag_runtime_list_incomplete",
            "1 if the full list turned a runtime away in the last hour.",
            listed.turned_away_at is not None,
        )

    def _stored_metrics(self) -> Iterator[Metric]:
        events = self._service.events
        announced, head = events.announced(), events.head()
        self._service.lag.wait(_SCRAPE_WAIT_SECONDS)
        behind, retention = self._service.lag.behind(), self._service.stats.retention()
        kept, pruned = retention["keptRuns"] or 0, retention["prunedRuns"] or 0
        for name, (member, unit, text) in _RETENTION_GAUGES.items():
            if (value := retention[member]) is not None:
                yield GaugeMetricFamily(f"rp_dag_{name}", text, value / unit)
        yield GaugeMetricFamily(
            "rp_dag_projector_behind_commits", "Commits not yet summarised.", behind["commits"]
        )
        yield GaugeMetricFamily(
            "rp_dag_projector_behind_seconds",
            "The age of the oldest of those.",
            behind["ms"] / 1000,
        )
        yield GaugeMetricFamily("rp_dag_trigger_revision", "The stream's latest.", head)
        yield GaugeMetricFamily("rp_dag_announced_revision", "The latest on the bus.", announced)
        yield CounterMetricFamily("rp_dag_runs_opened", "Runs ever stored.", kept + pruned)
        yield CounterMetricFamily("rp_dag_runs_pruned", "Runs that retention deleted.", pruned)
        yield GaugeMetricFamily(
            "rp_dag_runs_silent",
            "Running runs that are not heard from.",
            self._service.runs.silent_count(),
        )
        ended = CounterMetricFamily(
            "rp_dag_runs_ended", "Runs that have ended.", labels=["workflow", "outcome"]
        )
        handled = CounterMetricFamily(
            "rp_dag_runs_handled", "Failed runs that were handled or retried.", labels=["workflow"]
        )
        # A series must not repeat, but masked names may, and a workflow may be called "(other)".
        series: defaultdict[tuple[str, str], int] = defaultdict(int)
        handled_in: defaultdict[str, int] = defaultdict(int)
        with self._service.database.session() as session:
            set_aside = runs_set_aside(session)
            for key, *totals, own_handled in runs_ended(session):
                workflow = masked_name(workflow_of(key)) if key else "(other)"
                handled_in[workflow] += own_handled
                for outcome, total in zip(OUTCOMES, totals, strict=True):
                    series[workflow, outcome] += total
        for labels, total in series.items():
            ended.add_metric(labels, total)
        for workflow, total in handled_in.items():
            handled.add_metric([workflow], total)
        yield ended
        yield handled
        yield GaugeMetricFamily("rp_dag_runs_set_aside", "Runs with no summary.", set_aside)
