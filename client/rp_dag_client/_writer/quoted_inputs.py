"""The data that an error's message quotes, each value under its name.

A message may give the values apart from their names, so masking the text alone would miss them.
"""

import re
from itertools import cycle, islice
from typing import Any

from rp_dag_client._writer.objects import qualified_names

_MAX_INPUTS = 200
_MAX_STATEMENT_LENGTH = 20_000
_INSERT = re.compile(r"INSERT [^(]{1,200}\(([^()]*+)\)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"""(?:\b(\w++)["`\]]? ?(?:!?=|LIKE) ?)?(?:\?|%s|\$\d+)""")


def containers_in(arguments: object) -> list[Any]:
    """Of an exception's or a log record's `args`, those that may hold names."""
    given = arguments if type(arguments) is tuple else [arguments]
    return [each for each in given if type(each) in (dict, list, tuple)]


def quoted_inputs(error: Any) -> list[Any]:
    bases = qualified_names(type(error))
    if "pydantic_core.ValidationError" in bases and error.error_count() <= 10 * _MAX_INPUTS:
        faults = error.errors(include_url=False, include_context=False)[:_MAX_INPUTS]
        return [named for fault in faults for named in _under_its_names(fault)]
    if "sqlalchemy.StatementError" in bases and (params := error.params):
        is_many = type(params[0] if type(params) in (list, tuple) else None) in (list, tuple, dict)
        rows = [*params[:10], *params[-10:]] if is_many else [params]
        names = _placeholders((error.statement or "")[:_MAX_STATEMENT_LENGTH])
        return [
            {re.sub(r"_[_m]?\d+$", "", name): value}
            for row in rows
            for name, value in islice(
                row.items() if type(row) is dict else zip(cycle(names), row), _MAX_INPUTS
            )
        ]
    return containers_in(error.args)


def _under_its_names(fault: dict[str, Any]) -> list[dict[str, Any]]:
    # For a missing field, the input is the object that lacks it.
    names = () if fault["type"].startswith("missing") else fault["loc"][-2:]
    return [{str(name): fault["input"]} for name in names or ["input"]]


def _placeholders(statement: str) -> list[str]:
    """The column of each positional placeholder, where the statement shows it."""
    names = _PLACEHOLDER.findall(statement)
    if not (insert := _INSERT.match(statement.lstrip())):
        return names
    columns = [column.strip(' \n"`[]') for column in insert[1].split(",")]
    # A column that is given an expression, such as now(), takes no placeholder.
    first_row = statement[insert.end() :].split(", ", len(columns))
    bound = [c for c, given in zip(columns, first_row, strict=False) if _PLACEHOLDER.search(given)]
    fallback = cycle(bound or columns)
    return [name or next(fallback) for name in names]
