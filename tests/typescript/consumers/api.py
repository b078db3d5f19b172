"""Uses the package `generated`, which openapi-python-client wrote, on the service at argv[1]."""

import inspect
import json
import pkgutil
import sys
from importlib import import_module

import generated.api
from generated import Client
from generated.api.log import get_run_diff, get_tree
from generated.api.triggers import patch_trigger, post_trigger
from generated.models import NewTrigger, TriggerSettings

client = Client(sys.argv[1])

new = {"name": "Unpack", "topic": "file.*", "script": "workflows/a.js", "params": {"depth": 2}}
trigger = post_trigger.sync(client=client, body=NewTrigger.from_dict(new))
edited = patch_trigger.sync(trigger.id, client=client, body=TriggerSettings(enabled=False))
assert (edited.enabled, edited.params["depth"]) == (False, 2)
refused = patch_trigger.sync("absent", client=client, body=TriggerSettings(enabled=False))
assert refused.status == 404

assert get_tree.sync("bad", client=client).rows[0].derived.cancelled is True
steps = get_run_diff.sync("bad", client=client, with_="good").steps
assert {(step.run is None, step.other is None) for step in steps} == {(False, True), (True, False)}

# Every read must give a model that holds the whole answer.
given = {"topic": "file.a", "from_": "0", "workflow": "workflows/a.js", "seq": 1}
for found in pkgutil.walk_packages(generated.api.__path__, "generated.api."):
    module = import_module(found.name)
    if found.ispkg or not hasattr(module, "sync") or "console" in found.name:
        continue
    if '"method": "get"' in inspect.getsource(module):
        given["id"] = trigger.id if ".triggers." in found.name else "bad"
        parameters = inspect.signature(module.sync).parameters
        needed = [name for name, each in parameters.items() if each.default is each.empty]
        answer = module.sync_detailed(
            **{name: (given | {"client": client})[name] for name in needed}
        )
        assert answer.status_code == 200, (found.name, answer.content)
        if answer.headers["Content-Type"].partition(";")[0] == "application/json":
            assert answer.parsed.to_dict().keys() == json.loads(answer.content).keys(), found.name
            print(found.name.rpartition(".")[2])
