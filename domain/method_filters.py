"""The filters of the original's list methods: `{field: {operator: value}}`, with AND, OR and NOT.

The REST API does not use them. Its filters are query parameters.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from domain.errors import InvalidError, quoted

MAX_LEVELS = 5
MAX_CONDITIONS = 50
MAX_LIST_VALUES = 100


@dataclass(frozen=True)
class Field:
    title: str
    value_type: Literal["string", "enum", "boolean", "number"]

    @property
    def operators(self) -> tuple[str, ...]:
        return _OPERATORS[self.value_type]


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str
    value: Any


@dataclass(frozen=True)
class Group:
    joiner: Literal["AND", "OR", "NOT"]
    parts: tuple["Filter", ...]


Filter = Condition | Group
EVERYTHING = Group("AND", ())

_OPERATORS = {
    "string": ("eq", "in", "notEq", "notIn", "contains", "startsWith"),
    "enum": ("eq", "in", "notEq", "notIn"),
    "boolean": ("eq", "notEq"),
    "number": ("gt", "gte", "lt", "lte", "between"),
}
_VALUE_TYPES = {"string": (str,), "enum": (str,), "boolean": (bool,), "number": (int, float)}
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": lambda actual, wanted: actual == wanted,
    "notEq": lambda actual, wanted: actual != wanted,
    "in": lambda actual, wanted: actual in wanted,
    "notIn": lambda actual, wanted: actual not in wanted,
    "contains": lambda actual, wanted: wanted in actual,
    "startsWith": lambda actual, wanted: actual.startswith(wanted),
}

WORKFLOW_FIELDS = {
    "id": Field("ID", "string"),
    "name": Field("Name", "string"),
    "script": Field("Script", "string"),
}
TRIGGER_FIELDS = WORKFLOW_FIELDS | {
    "topic": Field("Topic", "string"),
    "enabled": Field("Enabled", "boolean"),
}
EXECUTION_FIELDS = {
    "id": Field("ID", "string"),
    "workflow": Field("Workflow", "string"),
    "status": Field("Status", "enum"),
    "startedAt": Field("Started", "number"),
}


def read_filter(document: object, fields: Mapping[str, Field]) -> Filter:
    return EVERYTHING if document is None else _Reader(fields).group(document, level=1)


def accepts(selection: Filter, item: object) -> bool:
    """Filter what is held in memory: workflows and triggers. Runs are filtered in SQL."""
    if isinstance(selection, Condition):
        return _TESTS[selection.operator](getattr(item, selection.field), selection.value)
    verdicts = (accepts(part, item) for part in selection.parts)
    if selection.joiner == "NOT":
        return not all(verdicts)
    return any(verdicts) if selection.joiner == "OR" else all(verdicts)


class _Reader:
    def __init__(self, fields: Mapping[str, Field]) -> None:
        self._fields = fields
        self._conditions = 0

    def group(self, document: object, level: int) -> Group:
        if not isinstance(document, dict):
            _refuse("a filter must be an object")
        if level > MAX_LEVELS:
            _refuse(f"it is nested more than {MAX_LEVELS} levels deep")
        parts: list[Filter] = []
        for key, value in document.items():
            if key not in ("AND", "OR", "NOT"):
                parts += self._field(key, value)
                continue
            if key != "NOT" and not (isinstance(value, list) and value):
                _refuse(f"{key} takes a non-empty array")
            branches = (
                self.group(item, level + 1) for item in ([value] if key == "NOT" else value)
            )
            if kept := tuple(branch for branch in branches if branch != EVERYTHING):
                parts.append(Group(key, kept))
        return Group("AND", tuple(parts))

    def _field(self, name: str, tests: object) -> list[Condition]:
        field = self._fields.get(name)
        if field is None:
            _refuse(f"unknown field {quoted(name)}; use {', '.join(self._fields)}")
        if not isinstance(tests, dict):
            _refuse(f'{name} takes an object such as {{"{field.operators[0]}": ...}}')
        self._conditions += len(tests)
        if self._conditions > MAX_CONDITIONS:
            _refuse(f"it has more than {MAX_CONDITIONS} conditions")
        return [_condition(name, field, operator, value) for operator, value in tests.items()]


def _condition(name: str, field: Field, operator: str, value: object) -> Condition:
    if operator not in field.operators:
        _refuse(f"{name} has no operator {quoted(operator)}; use {', '.join(field.operators)}")
    values = [value]
    if operator == "between":
        if not (isinstance(value, list) and len(value) == 2):
            _refuse(f"{name} between takes an array of two bounds")
        values = value
    elif operator in ("in", "notIn"):
        if not (isinstance(value, list) and 1 <= len(value) <= MAX_LIST_VALUES):
            _refuse(f"{name} {operator} takes an array of 1 to {MAX_LIST_VALUES} values")
        values = value
    if any(type(item) not in _VALUE_TYPES[field.value_type] for item in values):
        kind = "string" if field.value_type == "enum" else field.value_type
        _refuse(f"{name} {operator} compares with a {kind}")
    return Condition(name, operator, value)


def _refuse(fault: str) -> NoReturn:
    raise InvalidError(f"Invalid filter: {fault}", "filter")
