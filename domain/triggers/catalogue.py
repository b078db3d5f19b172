"""The workflows that the control plane names in the environment, republished as they are."""

import logging
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from domain import jsontext
from domain.errors import InvalidError, SetupError, quoted
from domain.triggers.params_schema import ParamsSchema
from domain.triggers.topics import CHANGES_TOPIC, matches
from domain.triggers.trigger import Trigger

T = TypeVar("T")

log = logging.getLogger(__name__)

_ABSENT = msgspec.Raw()


class Workflow(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    id: str
    name: str
    script: str
    brief: str | None = None
    description: str | None = None
    parameters: msgspec.Raw = _ABSENT
    source_url: str | None = None


class TriggerWarning(msgspec.Struct, frozen=True):
    code: str
    message: str


class Catalogue:
    def __init__(self, workflows: list[Workflow], is_configured: bool = True) -> None:
        self._is_configured = is_configured
        self.workflows = workflows
        self.scripts = frozenset(workflow.script for workflow in workflows)
        # The runtime asks before every run, so the answer is built once.
        self.answer = msgspec.json.encode({"items": workflows})
        self._schemas: dict[str, ParamsSchema] = {}
        for workflow in workflows:
            if workflow.parameters and workflow.script not in self._schemas:
                schema = self._schemas[workflow.script] = ParamsSchema(workflow.parameters)
                if schema.fault:
                    log.warning(
                        "The schema of %s cannot be used: %s", workflow.script, schema.fault
                    )

    def warnings_for(self, trigger: Trigger) -> list[TriggerWarning]:
        warnings = []
        if self._is_configured and trigger.script not in self.scripts:
            message = f"The catalogue has no workflow with the script {quoted(trigger.script)}"
            warnings.append(TriggerWarning("workflow_missing", message))
        if matches(trigger.topic, CHANGES_TOPIC):
            message = f"The topic matches {CHANGES_TOPIC}, so every trigger edit fires it"
            warnings.append(TriggerWarning("matches_announcements", message))
        if not trigger.params_hidden and (schema := self._schemas.get(trigger.script)):
            faults, unchecked = schema.check(trigger.params)
            if faults:
                message = f"The params break the workflow's schema: {faults}"
                warnings.append(TriggerWarning("params_invalid", message))
            if unchecked:
                message = f"The params were not checked, since {unchecked}"
                warnings.append(TriggerWarning("params_unchecked", message))
        return warnings


def read_catalogue(environ: Mapping[str, str]) -> Catalogue:
    elements = _variable(environ, "WORKFLOWS", list[msgspec.Raw], "a JSON array")
    by_script = "a JSON object that maps scripts to strings"
    endpoints = _variable(environ, "WORKFLOW_ENDPOINTS", dict[str, str], by_script) or {}
    digests = _variable(environ, "WORKFLOW_DIGESTS", dict[str, str], by_script) or {}
    proxy = environ.get("MODULE_PROXY", "").strip().rstrip("/")
    proxied = {
        script: f"{proxy}/{digest}" for script, digest in digests.items() if digest and proxy
    }

    workflows = []
    for position, element in enumerate(elements or ()):
        if workflow := _workflow(element, f"WORKFLOWS[{position}]"):
            source_url = endpoints.get(workflow.script) or proxied.get(workflow.script)
            workflows.append(msgspec.structs.replace(workflow, source_url=source_url))
    return Catalogue(workflows, is_configured=elements is not None)


class _Named(msgspec.Struct):
    name: str
    script: str


class _Details(msgspec.Struct):
    id: str | None = None
    brief: str | None = None
    description: str | None = None
    parameters: msgspec.Raw = jsontext.NULL


def _workflow(element: msgspec.Raw, where: str) -> Workflow | None:
    try:
        named = msgspec.json.decode(element, type=_Named)
    except msgspec.ValidationError as error:
        log.warning("%s is skipped: %s", where, error)
        return None
    try:
        details = msgspec.json.decode(element, type=_Details)
        has_parameters = details.parameters != jsontext.NULL
        schema = jsontext.fields_of(details.parameters, "parameters") if has_parameters else {}
    except (msgspec.ValidationError, InvalidError) as error:
        raise SetupError(f"{where} is malformed: {error}") from None
    if has_parameters and schema.get("type") != msgspec.Raw(b'"object"'):
        raise SetupError(f'{where} is malformed: parameters must be a schema of type "object"')
    return Workflow(
        id=details.id or named.name,
        name=named.name,
        script=named.script,
        brief=details.brief,
        description=details.description,
        parameters=details.parameters if has_parameters else _ABSENT,
    )


def _variable(environ: Mapping[str, str], name: str, kind: type[T], shape: str) -> T | None:
    text = environ.get(name, "").strip()
    if not text:
        return None
    try:
        return jsontext.parse(text.encode(errors="surrogateescape"), msgspec.json.Decoder(kind))
    except InvalidError as error:
        raise SetupError(f"{name} must be {shape}: {error}") from None
