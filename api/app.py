"""Every route of the service, with the rights that each verb needs."""

from typing import Any

import falcon

from api.errors import answer_error
from api.middleware import query_warnings
from api.middleware.access_control import AccessControl
from api.middleware.concurrency import ConcurrencyLimits
from api.middleware.monitoring import Monitoring
from api.middleware.typed_ids import TypedIds
from api.requests import RawPaths
from api.routes import (
    actions,
    executions,
    history,
    operations,
    problems,
    runtimes,
    slowness,
    stats,
    trees,
    triggers,
)
from api.routes.console import ConsoleFile
from api.routes.methods import METHODS, Method
from api.service import PUBLIC, Resource, Service
from domain import access
from domain.errors import UnknownRunError


def routes(service: Service, monitoring: Monitoring) -> dict[str, Resource]:
    """Any one of a verb's rights lets a caller in; the resource may then ask for a certain one."""
    listing = (access.READ_TRIGGERS, access.READ_ACTIVE_TRIGGERS, access.READ_HISTORY)
    applying = (access.READ_TRIGGERS, access.CREATE, access.UPDATE, access.DELETE)
    resolving = (access.RESOLVE,)
    table: dict[str, Resource] = {
        "/v1/workflows": triggers.Workflows(service, GET=(access.READ_WORKFLOWS,)),
        "/v1/triggers": triggers.Triggers(service, GET=listing, POST=(access.CREATE,)),
        "/v1/triggers/{id}": triggers.Trigger(
            service, GET=(access.READ_TRIGGERS,), PATCH=(access.UPDATE,), DELETE=(access.DELETE,)
        ),
        "/v1/triggers/match": triggers.Match(service, GET=(access.READ_TRIGGERS,)),
        "/v1/triggers/apply": triggers.Apply(service, POST=applying),
        "/v1/triggers/restore": history.Restore(service, POST=(access.READ_HISTORY,)),
        "/v1/triggers/rollout": runtimes.Rollout(service, POST=(access.READ_TRIGGERS,)),
        "/v1/runtimes": runtimes.Runtimes(service, GET=(access.READ_TRIGGERS,)),
        "/v1/runtimes/{name}": runtimes.Runtime(
            service, PUT=(access.COMMIT,), DELETE=(access.COMMIT, access.UPDATE)
        ),
        "/v1/history": history.History(service, GET=(access.READ_HISTORY,)),
        "/v1/history/diff": history.Diff(service, GET=(access.READ_HISTORY,)),
        "/v1/history/export": history.Export(service, GET=(access.READ_HISTORY,)),
        "/v1/history/verification": history.Verification(service, GET=(access.READ_HISTORY,)),
        "/v1/actions": actions.Actions(service, GET=(access.READ_HISTORY,)),
        "/v1/commits": executions.Commits(service, POST=(access.COMMIT,)),
        "/v1/executions": executions.Executions(
            service, GET=(access.READ_RUNS,), DELETE=(access.ERASE,)
        ),
        "/v1/erasures": executions.Erasures(service, POST=(access.ERASE,)),
        "/v1/executions/{id}": executions.Execution(
            service, GET=(access.READ_RUNS, access.READ_TREES), DELETE=(access.ERASE,)
        ),
        "/v1/executions/{id}/event": executions.Event(
            service, GET=(access.READ_RUNS, access.READ_TREES)
        ),
        "/v1/executions/{id}/pin": executions.Pin(service, PUT=(access.PIN,), DELETE=(access.PIN,)),
        "/v1/executions/{id}/tree": trees.Tree(
            service, GET=(access.READ_TREES,), POST=(access.READ_TREES,)
        ),
        "/v1/executions/{id}/why": trees.Why(service, GET=(access.READ_TREES,)),
        "/v1/executions/{id}/time": slowness.Time(service, GET=(access.READ_TREES,)),
        "/v1/executions/{id}/diff": slowness.Diff(service, GET=(access.READ_TREES,)),
        "/v1/executions/{id}/export": trees.Export(service, GET=(access.READ_TREES,)),
        "/v1/executions/{id}/nodes/{seq}": executions.Node(service, GET=(access.READ_TREES,)),
        "/v1/stats": stats.Stats(service, GET=(access.READ_STATS,)),
        "/v1/stats/workflows": stats.WorkflowStats(service, GET=(access.READ_STATS,)),
        "/v1/stats/triggers": stats.TriggerStats(service, GET=(access.READ_STATS,)),
        "/v1/stats/steps": stats.StepStats(service, GET=(access.READ_STATS,)),
        "/v1/stats/activity": stats.Activity(service, GET=(access.READ_STATS,)),
        "/v1/errors": stats.Errors(service, GET=(access.READ_TREES,)),
        "/v1/errors/{id}/resolution": problems.Resolution(service, PUT=resolving, DELETE=resolving),
        "/v1/errors/{id}/mute": problems.Mute(service, PUT=resolving, DELETE=resolving),
        "/v1/problems": problems.Problems(service, GET=(access.READ_STATS,)),
        "/v1/problems/{id}/snooze": problems.Snooze(service, PUT=resolving, DELETE=resolving),
        "/v1/times": operations.Times(service, GET=access.RIGHTS),
        "/v1/me": operations.Me(service, GET=access.RIGHTS),
        "/metrics": operations.Metrics(service, monitoring, GET=(access.READ_STATS,)),
        "/healthz": operations.Health(service, GET=PUBLIC),
        "/readyz": operations.Readiness(service, GET=PUBLIC),
        "/": ConsoleFile(service, GET=PUBLIC),
        "/console/{name}": ConsoleFile(service, GET=PUBLIC),
        "/console/{name}/{file}": ConsoleFile(service, GET=PUBLIC),
        **{f"/services/dag/{name}": Method(service, *method) for name, method in METHODS.items()},
    }
    return table | {"/openapi.json": operations.OpenApi(service, table, GET=PUBLIC)}


def create_app(
    service: Service, access_control: AccessControl
) -> falcon.App[falcon.Request, falcon.Response]:
    monitoring, typed_ids = Monitoring(service), TypedIds(service.database)
    exposed = ["ETag", "Location", "Retry-After", "X-Request-ID", query_warnings.HEADER]
    middleware: list[Any] = [
        monitoring,
        falcon.CORSMiddleware(access_control.origins, exposed),
        RawPaths(),
        access_control,
        ConcurrencyLimits(),
        typed_ids,
        query_warnings.QueryWarnings(),
    ]
    app = falcon.App[falcon.Request, falcon.Response](middleware=middleware)
    app.add_error_handler((Exception, falcon.HTTPError), answer_error)
    app.add_error_handler(UnknownRunError, typed_ids.answer_unknown_run)
    for path, resource in routes(service, monitoring).items():
        app.add_route(path, resource)
    return app
