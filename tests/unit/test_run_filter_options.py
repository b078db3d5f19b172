"""The command line declares its own options, and this keeps them in step with the API."""

import re

from api.queries import parameters_of
from api.routes.executions import Executions
from rp_dag.cli.runs.listing import list_runs

# The command sets these itself, from its words, --in-nodes, its paging and the local zone.
SET_BY_THE_COMMAND = {"q", "in", "cursor", "payloads", "timezone"}


def test_runs_list_has_an_option_for_each_filter_with_the_same_choices():
    options = {flag: option for option in list_runs.params for flag in option.opts}
    for name, parameter in parameters_of(Executions.on_get).items():
        if name not in SET_BY_THE_COMMAND:
            option = options["--" + re.sub("([A-Z])", r"-\1", name).lower()]
            assert list(getattr(option.type, "choices", ())) == list(parameter.declared.choices)
            assert option.multiple == parameter.declared.repeatable, name
