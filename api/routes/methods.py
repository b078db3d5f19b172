"""The original's methods: POST /services/dag/<method>."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import falcon
import msgspec

from api import requests
from api.queries import takes
from api.responses import JsonChunks, send
from api.routes.executions import commit
from api.routes.triggers import EditQuery, ReasonQuery
from api.service import PUBLIC, Needs, RequestKind, Resource, Service
from domain import access, jsontext, method_filters
from domain.errors import InvalidError, NotFoundError, quoted
from domain.parameters import MAX_NUMBER
from domain.triggers.trigger import Trigger, read_fields
from projections.runs.query import RunQuery
from projections.tree.whole import whole_tree
from projections.triggers.table import oldest_first

Handler = Callable[[Service, falcon.Request], object]

_DEFAULT_LIMIT = 50
_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_NUMBER)]


class _Page(msgspec.Struct):
    offset: _Count | None = None
    limit: _Count | None = None
    filter: Any = None


class _ListBody(_Page):
    params: _Page | None = None


class _Selection(msgspec.Struct, rename="camel"):
    object_type: str
    filter: Any = None


class _Identified(msgspec.Struct):
    id: str
    reason: str | None = None


_LIST = msgspec.json.Decoder(_ListBody)
_SELECTION = msgspec.json.Decoder(_Selection)
_IDENTIFIED = msgspec.json.Decoder(_Identified)


@dataclass(frozen=True)
class _ObjectType:
    title: str
    fields: Mapping[str, method_filters.Field]
    # It takes a filter, an offset and a limit, and gives the items and the number that match.
    select: Callable[[Service, method_filters.Filter, int, int], tuple[object, int]]

    def list(self, service: Service, req: falcon.Request) -> object:
        body = requests.body_as(req, _LIST)
        page = body.params or body
        limit = _DEFAULT_LIMIT if page.limit is None else page.limit
        selection = method_filters.read_filter(page.filter, self.fields)
        items, total = self.select(service, selection, page.offset or 0, limit)
        return {"items": items, "totalCount": total}


def _select_workflows(
    service: Service, selection: method_filters.Filter, offset: int, limit: int
) -> tuple[Sequence[object], int]:
    matching = [w for w in service.catalogue.workflows if method_filters.accepts(selection, w)]
    return matching[offset : offset + limit], len(matching)


def _select_triggers(
    service: Service, selection: method_filters.Filter, offset: int, limit: int
) -> tuple[Sequence[object], int]:
    triggers = service.triggers.latest().triggers.values()
    matching = oldest_first(t for t in triggers if method_filters.accepts(selection, t))
    page = matching[offset : offset + limit]
    return [service.triggers.show(_original_shape(t)) for t in page], len(matching)


def _original_shape(trigger: Trigger) -> Trigger:
    return msgspec.structs.replace(trigger, owner=None, expect=None)


_OBJECT_TYPES = {
    "dag.workflow": _ObjectType("Workflows", method_filters.WORKFLOW_FIELDS, _select_workflows),
    "dag.trigger": _ObjectType("Triggers", method_filters.TRIGGER_FIELDS, _select_triggers),
    "dag.execution": _ObjectType(
        "Executions",
        method_filters.EXECUTION_FIELDS,
        lambda service, selection, *page: service.runs.slice(RunQuery(selection=selection), *page),
    ),
}


def _object_type(name: str) -> _ObjectType:
    if name not in _OBJECT_TYPES:
        raise InvalidError(f"Unknown objectType {quoted(name)}; use {', '.join(_OBJECT_TYPES)}")
    return _OBJECT_TYPES[name]


def _describe_selection(service: Service, req: falcon.Request) -> object:
    name = requests.body_as(req, _SELECTION).object_type
    kind = _object_type(name)
    fields = [
        {"id": key, "label": f.title, "valueType": f.value_type, "operators": f.operators}
        for key, f in kind.fields.items()
    ]
    return {"objectType": name, "title": kind.title, "fields": fields, "revision": "dag-v2"}


def _inspect_selection(service: Service, req: falcon.Request) -> object:
    body = requests.body_as(req, _SELECTION)
    kind = _object_type(body.object_type)
    _, total = kind.select(service, method_filters.read_filter(body.filter, kind.fields), 0, 0)
    return {"totalCount": total}


def _active_triggers(service: Service, req: falcon.Request) -> object:
    triggers = service.triggers.latest().triggers.values()
    # The original's runtime would fire hidden params as if they were empty.
    active = (trigger for trigger in triggers if trigger.enabled and not trigger.params_hidden)
    return {"items": oldest_first(map(_original_shape, active))}


@takes(EditQuery)
def _create_trigger(service: Service, req: falcon.Request, query: EditQuery) -> object:
    body = requests.edit_body(req)
    reason = _reason(body)
    fields = jsontext.fields_of(body["input"], "input") if "input" in body else body
    author, key = requests.author(req, reason or query.reason), req.get_header("Idempotency-Key")
    trigger = service.editor.create(read_fields(fields), author, key, query.strict)
    warnings = service.catalogue.warnings_for(trigger)
    return {"id": trigger.id, "warnings": warnings} if warnings else {"id": trigger.id}


@takes(EditQuery)
def _update_trigger(service: Service, req: falcon.Request, query: EditQuery) -> object:
    body = requests.edit_body(req)
    trigger_id = jsontext.value_of(body.get("id", jsontext.NULL), str, "id")
    fields = read_fields(jsontext.fields_of(body.get("updates", jsontext.NULL), "updates"))
    author = requests.author(req, _reason(body) or query.reason)
    try:
        trigger = service.editor.update(trigger_id, fields, author, strict=query.strict)
    except NotFoundError:
        return None
    return service.triggers.show(_original_shape(trigger))


@takes(ReasonQuery)
def _delete_trigger(service: Service, req: falcon.Request, query: ReasonQuery) -> object:
    body = requests.body_as(req, _IDENTIFIED)
    try:
        service.editor.delete(body.id, requests.author(req, body.reason or query.reason))
    except NotFoundError:
        return False
    return True


def _reason(body: jsontext.Fields) -> str | None:
    text = body.pop("reason", jsontext.NULL)
    return None if text == jsontext.NULL else jsontext.value_of(text, str, "reason")


def _execution_tree(service: Service, req: falcon.Request) -> object:
    run_id = requests.body_as(req, _IDENTIFIED).id
    with service.eraser.reporting_erasure(run_id):
        return JsonChunks(whole_tree(service.trees, run_id))


METHODS: dict[str, tuple[Handler, Needs, RequestKind | None]] = {
    "listAvailableWorkflows": (lambda service, _: service.catalogue.answer, PUBLIC, None),
    "listWorkflows": (_OBJECT_TYPES["dag.workflow"].list, (access.READ_WORKFLOWS,), None),
    "listTriggers": (_OBJECT_TYPES["dag.trigger"].list, (access.READ_TRIGGERS,), "reads"),
    "listExecutions": (_OBJECT_TYPES["dag.execution"].list, (access.READ_RUNS,), "reads"),
    "activeTriggers": (_active_triggers, (access.READ_ACTIVE_TRIGGERS,), "reads"),
    "createTrigger": (_create_trigger, (access.CREATE,), "edits"),
    "updateTrigger": (_update_trigger, (access.UPDATE,), "edits"),
    "deleteTrigger": (_delete_trigger, (access.DELETE,), "edits"),
    "commitLog": (commit, (access.COMMIT,), "commits"),
    "executionTree": (_execution_tree, (access.READ_TREES,), "trees"),
    "stats": (lambda service, _: service.stats.overview(), (access.READ_STATS,), "reads"),
    "describeSelection": (_describe_selection, (access.DESCRIBE_SELECTION,), None),
    "inspectSelection": (_inspect_selection, (access.INSPECT_SELECTION,), "reads"),
}


class Method(Resource):
    def __init__(
        self, service: Service, handler: Handler, needs: Needs, kind: RequestKind | None
    ) -> None:
        super().__init__(service, POST=needs)
        self.kind = kind
        self._handler = handler

    def handler_of(self, verb: str) -> Handler:
        return self._handler

    def kind_of(self, verb: str) -> RequestKind | None:
        return self.kind

    def on_post(self, req: falcon.Request, resp: falcon.Response) -> None:
        send(resp, self._handler(self.service, req))
