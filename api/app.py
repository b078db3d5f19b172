"""Every route of the service."""

import falcon

from api import executions, history, operations, triggers
from api.errors import answer_error
from api.methods import METHODS, Method
from api.requests import RawPaths
from api.service import Resource, Service

ROUTES: dict[str, type[Resource]] = {
    "/v1/workflows": triggers.Workflows,
    "/v1/triggers": triggers.Triggers,
    "/v1/triggers/{id}": triggers.Trigger,
    "/v1/history": history.History,
    "/v1/commits": executions.Commits,
    "/v1/executions": executions.Executions,
    "/v1/executions/{id}": executions.Execution,
    "/v1/executions/{id}/tree": executions.Tree,
    "/v1/executions/{id}/nodes/{seq}": executions.Node,
    "/v1/stats": executions.Stats,
    "/healthz": operations.Health,
    "/readyz": operations.Readiness,
    "/openapi.json": operations.OpenApi,
}


def create_app(service: Service) -> falcon.App[falcon.Request, falcon.Response]:
    app = falcon.App(middleware=[RawPaths()])
    app.add_error_handler((Exception, falcon.HTTPError), answer_error)
    for path, resource in ROUTES.items():
        app.add_route(path, resource(service))
    for name, handler in METHODS.items():
        app.add_route(f"/services/dag/{name}", Method(service, handler))
    return app
